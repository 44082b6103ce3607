"""What only a GPU can show. That results stay on it, `backend.get` checks in every test."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier

import anyfit
from tests.cases import OTHERS, SUPERVISED, clusters, each, is_tree, richest_answer, task

ALL = SUPERVISED + OTHERS


def large_task(model):
    X, labels = clusters(per_class=10_000)
    X = np.tile(X, 5) + np.random.default_rng(0).random((len(X), 20))
    return X.astype("f4"), labels if is_classifier(model) else X.sum(axis=1).astype("f4")


@each(ALL)
def test_the_rows_are_never_copied_to_the_host(backend, model, monkeypatch):
    X, y = large_task(model)
    kind, copied = type(backend.device), []
    to_host = kind.to_host

    def counting(device, array):
        result = to_host(device, array)
        copied.append(result.size)
        return result

    # Trees are grown on the host, so only their predictions are watched.
    fitted = backend.fit(clone(model), X, y) if is_tree(model) else None
    monkeypatch.setattr(kind, "to_host", counting)
    answer = richest_answer(fitted or backend.fit(clone(model), X, y))(backend.put(X))
    assert backend.owns(answer)
    # Labels and column-by-column factors do travel.
    assert sum(copied) < X.size / 4


def peak_bytes(backend, work):
    if backend.library == "cupy":
        import cupy

        pool = cupy.cuda.MemoryPool()
        with cupy.cuda.using_allocator(pool.malloc):
            work()
        return pool.total_bytes()
    import torch

    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    work()
    return torch.cuda.max_memory_allocated() - before


@each(
    [anyfit.KNeighborsClassifier(), anyfit.GaussianNB(), anyfit.Ridge(), anyfit.SoftmaxRegression()]
)
def test_memory_follows_what_is_free(backend, model, monkeypatch):
    rng = np.random.default_rng(0)
    X, y = backend.put(rng.random((400_000, 64), "f4")), rng.integers(0, 5, 400_000)
    monkeypatch.setattr(type(backend.device), "free_bytes", lambda _: 2**30)
    peak = peak_bytes(backend, lambda: clone(model).fit(X, y).predict(X[:20_000]))
    # The model's own copy, one more, and the tile budget. All distances at once would be 32 GB.
    assert peak < 2 * 400_000 * 64 * 4 + 2**28


@contextlib.contextmanager
def side_stream(backend):
    if backend.library == "cupy":
        import cupy

        with cupy.cuda.Stream(non_blocking=True) as stream:
            yield
    else:
        import torch

        with torch.cuda.stream(stream := torch.cuda.Stream()):
            yield
    stream.synchronize()


@each(ALL)
def test_work_follows_the_current_stream(backend, model):
    model, X, y = task(model)
    with side_stream(backend):
        # A long product is queued first: work on another stream would overtake it and read zeros.
        late, busy = backend.put(0 * X), backend.put(np.ones((4096, 4096), "f4"))
        values = backend.put(X)
        late += values * (busy @ busy @ busy)[0, 0] / 4096**2
        answer = richest_answer(model.fit(late, y))(late)
    assert_allclose(backend.get(answer), richest_answer(clone(model).fit(X, y))(X), 1e-6, 1e-8)


@each(ALL)
def test_a_model_moves_between_the_gpu_libraries(backend, model):
    other = "cupy" if backend.library == "torch" else "torch"
    pytest.importorskip(other)
    model, X, y = task(model)
    expected = backend.call(richest_answer(backend.fit(model, X, y)), X)
    moved = model.to(other, "cuda:0")
    assert_allclose(backend.call(richest_answer(moved), X), expected, 1e-9, 1e-12)
