import numpy as np
import pytest
import sklearn.gaussian_process.kernels as reference
from numpy.testing import assert_allclose

from anyfit._backend import to_host
from anyfit.kernels import RBF, Constant, Linear, Matern, Periodic, Polynomial, RationalQuadratic

rng = np.random.default_rng(0)
A, B = rng.normal(size=(12, 3)), rng.normal(size=(7, 3))
B[0] = A[3]
SCALES = [0.5, 1.0, 3.0]


def periodic(A, B):
    each = (reference.ExpSineSquared(s, 2.5)(A[:, [j]], B[:, [j]]) for j, s in enumerate(SCALES))
    return np.prod(list(each), axis=0)


PAIRS = [
    (RBF(0.7), reference.RBF(0.7)),
    (RBF(SCALES), reference.RBF(SCALES)),
    *((Matern(SCALES, nu), reference.Matern(SCALES, nu=nu)) for nu in (0.5, 1.5, 2.5)),
    (RationalQuadratic(0.7, alpha=2), reference.RationalQuadratic(0.7, alpha=2)),
    (Periodic(SCALES, period=2.5), periodic),
    (Linear(), reference.DotProduct(0)),
    (Polynomial(3, gamma=0.25, coef0=2), (0.25 * reference.DotProduct(8**0.5)) ** 3),
    (
        (2 * RBF(2.0) + 0.5) * (Linear() + Periodic(SCALES, period=2.5)) + Constant(3) * 2,
        lambda A, B: (2 * reference.RBF(2)(A, B) + 0.5) * (A @ B.T + periodic(A, B)) + 6,
    ),
]


@pytest.mark.parametrize(("kernel", "expected"), PAIRS, ids=[str(k) for k, _ in PAIRS])
def test_values_match_scikit_learn(backend, kernel, expected):
    assert_allclose(backend.get(kernel(backend.put(A), B)), expected(A, B), atol=1e-12)
    assert backend.call(kernel, A.astype("f4")).dtype == "f4"


@pytest.mark.parametrize("kernel", [kernel for kernel, _ in PAIRS], ids=str)
@pytest.mark.parametrize("far", [0, 1e4])
def test_gradients_match_finite_differences(backend, kernel, far):
    device, W = backend.device.compute_device, np.random.default_rng(1).normal(size=(12, 7))
    stationary = (
        isinstance(kernel, RBF | Matern | RationalQuadratic) and type(kernel) is not Periodic
    )
    centre, logs = np.full(3, far * stationary, "f8"), kernel.log_parameters()
    with device.active():
        gradients = kernel.gradients(device, *map(device.put, (A, B, centre, W)))

    def total(logs):
        return np.sum(W * kernel.with_log_parameters(logs)(A, B))

    expected = [
        (total(logs + step) - total(logs - step)) / 2e-5 for step in 1e-5 * np.eye(len(logs))
    ]
    assert_allclose(np.hstack([[], *map(to_host, gradients)]), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("kernel", [RBF(), Matern(nu=0.5), RationalQuadratic()], ids=str)
def test_close_rows_in_distant_clusters_keep_their_distance(backend, kernel):
    times = np.array([[0.0], [1], [1.7e9], [1.7e9 + 1]])
    assert_allclose(backend.call(kernel, times)[2:, 2:], kernel(times[:2]), rtol=1e-12)


def test_bad_kernels_are_refused():
    for make in (lambda: RBF(0), lambda: RBF([[1]]), lambda: -1 * RBF(), lambda: Matern(nu=2)):
        with pytest.raises(ValueError, match="must be"):
            make()
    with pytest.raises(ValueError, match="2 values for 3 columns"):
        RBF([1, 2])(A)
