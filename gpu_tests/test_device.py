"""What only a GPU can show. That results stay on it, `backend.get` checks in every test."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier

import anyfit
import simulators
from simulators.data import classes, line
from tests.backends import real_gpu
from tests.cases import OTHERS, SUPERVISED, each, is_tree, richest_answer, task, without

ALL = SUPERVISED + OTHERS
#: Memory grows as the square of the rows in a GP, and of the columns in a polynomial.
SMALLER = {
    anyfit.GaussianProcessRegressor: {"rows": 1500},
    anyfit.PolynomialRegression: {"columns": 16},
    anyfit.PolynomialFeatures: {"columns": 16},
}


def large_task(model, rows=6000, columns=128):
    return (classes if is_classifier(model) else line)(rows, columns, 3)


def bytes_down(backend, work):
    if not backend.simulated:
        pytest.skip("only a simulated GPU counts bytes")
    with simulators.installed[backend.name].counting() as counts:
        work()
    return counts.bytes_down


def fits_on_the_host(model):
    """What is sequential runs in a compiled loop."""
    return is_tree(model) or isinstance(model, anyfit.Perceptron | anyfit.SGDRegressor)


@pytest.mark.filterwarnings("ignore:Perceptron")
@each(without(ALL, "SVC", "SVR"))
def test_the_rows_are_never_copied_to_the_host(backend, model):
    model = clone(model)
    if isinstance(model, anyfit.MLPClassifier | anyfit.MLPRegressor):
        model.set_params(n_iter_no_change=1, batch_size=1000)
    if isinstance(model, anyfit.Perceptron):
        model.set_params(max_iter=1)
    X, y = large_task(model, **SMALLER.get(type(model), {}))
    X = X - X.min() if isinstance(model, anyfit.MultinomialNB) else X
    A, b = backend.put(X), backend.put(y)
    # Labels and column-by-column factors do travel. The rows of a fit on the host travel once.
    limit = X.nbytes / 4 + fits_on_the_host(model) * (X.nbytes + y.nbytes)
    assert bytes_down(backend, lambda: model.fit(A, b)) < limit
    queries = A[:3000]
    assert bytes_down(backend, lambda: richest_answer(model)(queries)) < queries.nbytes / 8


@each([anyfit.SVC(gamma=0.1), anyfit.SVR(gamma=0.1)])
def test_a_kernel_machine_sends_blocks_that_do_not_grow_with_the_columns(backend, model):
    model, (X, y) = clone(model), large_task(model, columns=8)
    # Columns of zeros change no kernel value, so the solver has the same problem.
    narrow, wide, b = map(backend.put, (X, np.pad(X, ((0, 0), (0, 1000))), y))
    before = bytes_down(backend, lambda: model.fit(narrow, b))
    assert before < 4 * len(X) ** 2 / 2  # half of the kernel matrix
    assert bytes_down(backend, lambda: model.fit(wide, b)) < before + wide.nbytes / 4
    assert bytes_down(backend, lambda: richest_answer(model)(wide)) < wide.nbytes / 100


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
    peak = peak_bytes(backend, lambda: clone(model).fit(X, y).predict(X[:2000]))
    # The model's own copy, one more, and the tile budget. All distances at once would be 3.2 GB.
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
    size = 64 if backend.simulated else 4096  # nothing overtakes anything in a simulator
    with side_stream(backend):
        # A long product is queued first: work on another stream would overtake it and read zeros.
        late, busy = backend.put(0 * X), backend.put(np.ones((size, size), "f4"))
        values = backend.put(X)
        late += values * (busy @ busy @ busy)[0, 0] / size**2
        answer = richest_answer(model.fit(late, y))(late)
    assert_allclose(backend.get(answer), richest_answer(clone(model).fit(X, y))(X), 1e-6, 1e-8)


@each(ALL)
def test_a_model_moves_between_the_gpu_libraries(backend, model):
    other = "cupy" if backend.library == "torch" else "torch"
    name = {"cupy": "cupy", "torch": "torch-cuda"}[other]
    if not (name in simulators.installed or real_gpu(name)):
        pytest.skip(f"needs {other} on the GPU too")
    model, X, y = task(model)
    expected = backend.call(richest_answer(backend.fit(model, X, y)), X)
    moved = model.to(other, "cuda:0")
    assert_allclose(backend.call(richest_answer(moved), X), expected, 1e-9, 1e-12)
