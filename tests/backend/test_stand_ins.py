"""Every library's own routine, and every kernel, against the portable definition."""

import os
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from anyfit._backend import HOST, Space, as_sparse, threads, to_host

rng = np.random.default_rng(0)
TALL = rng.normal(size=(2501, 67))
SQUARE = TALL.T @ TALL
UPPER = np.linalg.cholesky(SQUARE).T
GROUPS = rng.integers(0, 4, len(TALL))
CALLS = [
    ("column_sums", TALL),
    ("row_squares", TALL),
    ("centred", TALL.astype("f4"), TALL[0]),
    ("standardised", TALL.astype("f4"), TALL[0], TALL[1]),
    ("design", TALL.astype("f4"), TALL[0], TALL[1], TALL[:, 0] ** 2),
    ("design", np.asfortranarray(TALL), TALL[0], TALL[1], None),
    ("rectified", TALL, TALL[0]),
    ("gated", TALL, TALL[::-1]),
    ("gram", TALL[:, :9].copy()),
    ("column_argmax", TALL.T.round().copy()),
    ("logistic_loss", 30 * TALL.T[:1], GROUPS % 2),
    ("softmax_loss", 30 * TALL.T[:4], GROUPS),
    ("take_rows", np.asfortranarray(TALL), GROUPS),
    ("group_moments", (TALL + 1e4).astype("f4"), GROUPS, 5, rng.random(len(TALL))),
    ("group_moments", TALL, None, 1, None),
    ("all_distances", TALL[:7], TALL, 1.0),
    ("all_distances", TALL[:7], TALL, np.inf),
    ("times_rows", TALL[:5], TALL),
    ("combine_rows", TALL.T[:5].copy(), TALL),
    ("combine_chosen", TALL[0, :50], TALL, GROUPS[:50]),
    ("cholesky", SQUARE),
    ("solve_triangular", UPPER, SQUARE[:, :3], False),
    ("solve_triangular", UPPER, SQUARE[:, :3], True),
    ("invert_triangular", UPPER),
]


def on_host(result):
    return [to_host(part) for part in (result if isinstance(result, tuple) else [result])]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0])
def test_stand_in_matches_the_definition(backend, call):
    name, *arguments = call
    space = backend.space.worker
    given = [space.put(a.copy("K")) if isinstance(a, np.ndarray) else a for a in arguments]
    defined = getattr(Space("array_api_compat.numpy", "cpu"), name)(*arguments)
    for ours, theirs in zip(on_host(getattr(space, name)(*given)), on_host(defined), strict=True):
        assert_allclose(ours, theirs, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize(("p", "name"), [(1, "cityblock"), (np.inf, "chebyshev"), (3, "minkowski")])
def test_all_distances_match_scipy(backend, p, name):
    space = backend.space.worker
    distances = space.all_distances(space.put(TALL[:9]), space.put(TALL), p)
    assert_allclose(to_host(distances), cdist(TALL[:9], TALL, name, **{"p": 3} if p == 3 else {}))


@pytest.mark.parametrize("term", ["square", "absolute", "product", "largest"])
@pytest.mark.parametrize("width", [1, 2, 7, 67])
def test_pair_sums_have_the_same_bits_everywhere(backend, term, width):
    space = backend.space.worker
    A, B = TALL[:, :width].copy(), TALL[::-1, :width].astype("f4")
    a, b = np.random.default_rng(1).integers(0, len(TALL), (2, 20_000))
    sums = to_host(space.pair_sums(*map(space.put, (A, B, a, b)), term))
    assert_array_equal(sums, Space.pair_sums(HOST, A, B, a, b, term))
    gaps = np.abs(A[a] - B[b])
    terms = {"square": gaps**2, "absolute": gaps, "product": A[a] * B[b]}
    assert_allclose(sums, terms[term].sum(1) if term in terms else gaps.max(1), atol=1e-12)


def test_selection_factorisation_and_failure(backend):
    space = backend.space.worker
    smallest = to_host(space.smallest(space.put(TALL), 5))
    assert_array_equal(np.sort(smallest), np.sort(TALL.argsort()[:, :5]))
    R, rotated = on_host(space.qr_reduce(space.put(TALL), space.put(TALL[:, :2] ** 2)))
    assert_allclose(R.T @ R, SQUARE, atol=1e-9)
    assert_allclose(R.T @ rotated, TALL.T @ TALL[:, :2] ** 2, atol=1e-9)
    inverse = to_host(space.inverse_from_factor(space.put(UPPER)))
    assert_allclose(np.triu(inverse), np.triu(np.linalg.inv(SQUARE)), atol=1e-14)
    assert space.cholesky(space.put(-SQUARE)) is None
    assert not np.isfinite(float(space.probe_finite(space.put(np.array([[1.0, np.inf]])))))


def test_adam_update_matches_the_definition(backend):
    space, states = backend.space.worker, []
    for where, update in ((space, space.adam_update), (HOST, partial(Space.adam_update, HOST))):
        params, gradient, decay, first, second = (where.put(row.copy()) for row in TALL[:5] ** 2)
        update(params, gradient, decay, first, second, where.full(1, 0.1), 0.9, 0.99)
        states.append(on_host((params, first, second)))
    assert_allclose(*states, rtol=1e-12, atol=1e-15)


def test_sparse_operations(backend):
    space, dense = backend.space.worker, TALL[:30] * (TALL[:30] > 1)
    dense[4] = 0
    matrix = as_sparse(scipy.sparse.csr_array(dense)).widened_in(space)
    W, R, rows = TALL[:3], TALL[:3, :30], np.array([4, 9, 9, 2, 4])
    assert_allclose(to_host(matrix.times_rows(space.put(W))), W @ dense.T, atol=1e-12)
    assert_allclose(to_host(matrix.combine_rows(space.put(R))), R @ dense, atol=1e-12)
    assert_array_equal(to_host(matrix.row_span(3, 8).dense()), dense[3:8])
    assert_array_equal(to_host(matrix.take_rows(space.put(rows)).dense()), dense[rows])


@pytest.mark.parametrize("n_outputs", [1, 2, 4, 7])
def test_large_sparse_products(backend, n_outputs):
    space, dense = backend.space.worker, TALL * (TALL > 0)
    matrix = as_sparse(scipy.sparse.csr_array(dense)).widened_in(space)
    W, R = TALL[:n_outputs], dense.T[:n_outputs]
    assert_allclose(to_host(matrix.times_rows(space.put(W))), W @ dense.T, atol=1e-12)
    assert_allclose(to_host(matrix.combine_rows(space.put(R))), R @ dense)


def test_an_error_in_one_thread_stops_the_other():
    done, failed = [], threading.Event()

    def work(item):
        if item == 500:
            failed.set()
            raise ValueError("stop")
        failed.wait(5)
        threading.Event().wait(0.01)
        done.append(item)
        return 0

    with pytest.raises(ValueError, match="stop"):
        threads.fold(work, range(1000), max, workers=2)
    assert len(done) < 100


BLAS_CHECK = """
import threading, numpy, scipy.linalg, threadpoolctl
from anyfit._backend.threads import CORES
entered, joined = threading.Event(), threading.Event()

def first():
    with CORES.borrowed():
        entered.set()
        joined.wait()
    left.set()
    finished.wait()

left, finished, before = threading.Event(), threading.Event(), threadpoolctl.threadpool_info()
threading.Thread(target=first, daemon=True).start()
entered.wait()
with CORES.borrowed():
    joined.set()
    left.wait()
assert threadpoolctl.threadpool_info() == before
"""


def test_blas_is_restored_after_loans_that_overlap():
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "2"}
    result = subprocess.run([sys.executable, "-c", BLAS_CHECK], env=environment, check=False)
    assert result.returncode == 0


TRITON_CHECK = """
import torch
from anyfit._backend.triton_kernels import all_distances
for dtype in (torch.float32, torch.float64):
    A, B = torch.randn(70, 9, dtype=dtype), torch.randn(131, 9, dtype=dtype)
    torch.testing.assert_close(all_distances(A, B, False), torch.cdist(A, B, 1))
    torch.testing.assert_close(all_distances(A, B, True), torch.cdist(A, B, torch.inf))
"""


def test_the_triton_kernel_under_its_interpreter(backend):
    if backend.name != "torch-native":
        pytest.skip("runs once, with PyTorch on the CPU")
    pytest.importorskip("triton")
    environment = {**os.environ, "TRITON_INTERPRET": "1"}
    result = subprocess.run([sys.executable, "-c", TRITON_CHECK], env=environment, check=False)
    assert result.returncode == 0
