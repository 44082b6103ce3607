"""Every library's own routine, and every kernel, against the portable definition."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from anyfit import _backend
from anyfit._backend import (
    HOST,
    all_distances,
    as_sparse,
    cholesky,
    cholesky_inverse,
    k_smallest,
    pair_sums,
    qr_reduce,
    reductions,
    to_host,
)
from anyfit._solvers.log_loss import logistic_loss, softmax_loss
from anyfit.neural.operations import adam_update, affine, relu_backward, relu_layer, softmax

rng = np.random.default_rng(0)
TALL = rng.normal(size=(2501, 67))
SQUARE = TALL.T @ TALL
UPPER = np.linalg.cholesky(SQUARE).T
GROUPS = rng.integers(0, 4, len(TALL))
CALLS = [
    (_backend.column_sums, TALL),
    (_backend.row_squares, TALL),
    (_backend.centre_columns, TALL.astype("f4"), TALL[0]),
    (_backend.standardise_columns, TALL.astype("f4"), TALL[0], TALL[1]),
    (_backend.design_matrix, TALL.astype("f4"), TALL[0], TALL[1], TALL[:, 0] ** 2),
    (_backend.design_matrix, np.asfortranarray(TALL), TALL[0], TALL[1], None),
    (relu_layer, TALL, UPPER, TALL[0]),
    (affine, TALL, UPPER, TALL[:, :1]),
    (softmax, 30 * TALL.T[:4]),
    (relu_backward, TALL, TALL[::-1]),
    (_backend.gram_matrix, TALL[:, :9].copy()),
    (_backend.column_argmax, TALL.T.round().copy()),
    (logistic_loss, 30 * TALL.T[:1], GROUPS % 2),
    (softmax_loss, 30 * TALL.T[:4], GROUPS),
    (_backend.clip, TALL, -0.5, 1.0),
    (_backend.sum_all, TALL),
    (_backend.dot, TALL, TALL[::-1]),
    (_backend.sum_all, TALL[:, :5]),
    (_backend.row_sums, TALL.T[:3].astype("f4")),
    (_backend.row_squares, np.tile(TALL.T, 2)),
    (_backend.bincount, GROUPS, None, 6),
    (_backend.bincount, GROUPS, TALL[:, 0] ** 2, 6),
    (_backend.softplus, 300 * TALL),
    (_backend.sigmoid, 300 * TALL),
    (_backend.log_softmax, 300 * TALL.T[:5]),
    (_backend.design_matrix, TALL, TALL[0], None, None),
    (_backend.factor_and_inverse, SQUARE),
    (reductions.mean_and_variance, TALL[:2500].reshape(10, 250, -1)),
    (_backend.group_moments, (TALL + 1e4).astype("f4"), GROUPS, 5, rng.random(len(TALL))),
    (_backend.group_moments, TALL, None, 1, None),
    (_backend.all_distances, TALL[:7], TALL, 1.0),
    (_backend.all_distances, TALL[:7], TALL, np.inf),
    (_backend.times_rows, TALL[:5], TALL),
    (_backend.combine_rows, TALL.T[:5].copy(), TALL),
    (_backend.combine_chosen, TALL[:2, :50], TALL, GROUPS[:100].reshape(2, 50)),
    (_backend.cholesky, SQUARE),
    (_backend.solve_triangular, UPPER, SQUARE[:, :3], False),
    (_backend.solve_triangular, UPPER, SQUARE[:, :3], True),
    (_backend.invert_triangular, UPPER),
]


def on_host(result):
    return [to_host(part) for part in (result if isinstance(result, tuple) else [result])]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call[0].__name__)
def test_stand_in_matches_the_definition(backend, call):
    operation, *arguments = call
    device = backend.device.compute_device
    given = [device.put(a.copy("K")) if isinstance(a, np.ndarray) else a for a in arguments]
    with device.active():
        defined, result = operation.portable(HOST, *arguments), operation(device, *given)
    for ours, theirs in zip(on_host(result), on_host(defined), strict=True):
        assert_allclose(ours, theirs, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize(("p", "name"), [(1, "cityblock"), (np.inf, "chebyshev"), (3, "minkowski")])
def test_all_distances_match_scipy(backend, p, name):
    device = backend.device.compute_device
    distances = all_distances(device, device.put(TALL[:9]), device.put(TALL), p)
    assert_allclose(to_host(distances), cdist(TALL[:9], TALL, name, **{"p": 3} if p == 3 else {}))


@pytest.mark.parametrize("term", ["square", "absolute", "product", "largest"])
@pytest.mark.parametrize("width", [1, 2, 7, 67])
def test_pair_sums_have_the_same_bits_everywhere(backend, term, width):
    device = backend.device.compute_device
    A, B = TALL[:, :width].copy(), TALL[::-1, :width].astype("f4")
    a, b = np.random.default_rng(1).integers(0, len(TALL), (2, 20_000))
    sums = to_host(pair_sums(device, *map(device.put, (A, B, a, b)), term))
    assert_array_equal(sums, pair_sums.portable(HOST, A, B, a, b, term))
    gaps = np.abs(A[a] - B[b])
    terms = {"square": gaps**2, "absolute": gaps, "product": A[a] * B[b]}
    assert_allclose(sums, terms[term].sum(1) if term in terms else gaps.max(1), atol=1e-12)


def test_selection_factorisation_and_failure(backend):
    device = backend.device.compute_device
    smallest = to_host(k_smallest(device, device.put(TALL), 5))
    assert_array_equal(np.sort(smallest), np.sort(TALL.argsort()[:, :5]))
    R, rotated = on_host(qr_reduce(device, device.put(TALL), device.put(TALL[:, :2] ** 2)))
    assert_allclose(R.T @ R, SQUARE, atol=1e-9)
    assert_allclose(R.T @ rotated, TALL.T @ TALL[:, :2] ** 2, atol=1e-9)
    inverse = to_host(cholesky_inverse(device, device.put(UPPER)))
    assert_allclose(np.triu(inverse), np.triu(np.linalg.inv(SQUARE)), atol=1e-14)
    assert cholesky(device, device.put(-SQUARE)) is None
    holed = SQUARE.copy()
    holed[3, 9] = holed[9, 3] = np.nan
    assert cholesky(device, device.put(holed)) is None
    assert not np.isfinite(float(_backend.sum_all(device, device.put(np.array([[1.0, np.inf]])))))


def test_a_stack_of_inverse_factors_marks_the_one_that_fails(backend):
    device = backend.device.compute_device
    matrices, diagonals = [device.put(A) for A in (SQUARE, -SQUARE, 2 * SQUARE)], TALL[:3] ** 2
    with device.active():
        R = to_host(_backend.inverse_factors(device, matrices, device.put(diagonals)))
        failed = _backend.factor_and_inverse(device, matrices[1])
    assert_allclose(R[2] @ R[2].T, np.linalg.inv(2 * SQUARE + np.diag(diagonals[2])), atol=1e-14)
    assert np.isfinite(R[0]).all()
    assert np.isnan(R[1].diagonal()).any()
    assert failed is None or all(np.isnan(part).any() for part in on_host(failed))


def test_adam_update_matches_the_definition(backend):
    device, states = backend.device.compute_device, []
    for where, update in ((device, adam_update), (HOST, adam_update.portable)):
        params, gradient, decay, first, second = (where.put(row.copy()) for row in TALL[:5] ** 2)
        update(where, params, gradient, decay, first, second, where.full(1, 0.1), 0.9, 0.99)
        states.append(on_host((params, first, second)))
    assert_allclose(*states, rtol=1e-12, atol=1e-15)


def test_arrays_travel_together_unchanged(backend):
    device = backend.device.compute_device
    arrays = TALL[:3].astype("f4"), GROUPS, GROUPS > 1, TALL[:0], TALL.T[:2]
    moved = _backend.put_together(device, *arrays)
    for array, there, back in zip(
        arrays, moved, _backend.to_host_together(device, *moved), strict=True
    ):
        assert_array_equal(to_host(there), array, strict=True)
        assert_array_equal(back, array, strict=True)
    assert _backend.to_floats(device, moved[1][7], moved[4][0, 1]) == [GROUPS[7], TALL[1, 0]]


def test_sparse_operations(backend):
    device, dense = backend.device.compute_device, TALL[:30] * (TALL[:30] > 1)
    dense[4] = 0
    matrix = as_sparse(scipy.sparse.csr_array(dense)).float64_on(device)
    W, R, rows = TALL[:3], TALL[:3, :30], np.array([4, 9, 9, 2, 4])
    assert_allclose(to_host(matrix.times_rows(device.put(W))), W @ dense.T, atol=1e-12)
    assert_allclose(to_host(matrix.combine_rows(device.put(R))), R @ dense, atol=1e-12)
    assert_array_equal(to_host(matrix.row_span(3, 8).dense()), dense[3:8])
    assert_array_equal(to_host(matrix.take_rows(device.put(rows)).dense()), dense[rows])


@pytest.mark.parametrize("n_outputs", [1, 2, 4, 7])
def test_large_sparse_products(backend, n_outputs):
    device, dense = backend.device.compute_device, TALL * (TALL > 0)
    matrix = as_sparse(scipy.sparse.csr_array(dense)).float64_on(device)
    W, R = TALL[:n_outputs], dense.T[:n_outputs]
    assert_allclose(to_host(matrix.times_rows(device.put(W))), W @ dense.T, atol=1e-12)
    assert_allclose(to_host(matrix.combine_rows(device.put(R))), R @ dense)


TRITON_CHECK = """
import torch
from anyfit._backend.triton_kernels import all_distances
for dtype in (torch.float32, torch.float64):
    A, B = torch.randn(70, 9, dtype=dtype), torch.randn(131, 9, dtype=dtype)
    torch.testing.assert_close(all_distances(A, B, False), torch.cdist(A, B, 1))
    torch.testing.assert_close(all_distances(A, B, True), torch.cdist(A, B, torch.inf))
"""


def test_the_triton_kernel_under_its_interpreter(backend):
    if backend.name != "torch":
        pytest.skip("runs once, with PyTorch on the CPU")
    pytest.importorskip("triton")
    environment = {**os.environ, "TRITON_INTERPRET": "1"}
    result = subprocess.run([sys.executable, "-c", TRITON_CHECK], env=environment, check=False)
    assert result.returncode == 0
