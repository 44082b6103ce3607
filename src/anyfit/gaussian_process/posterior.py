"""A Gaussian process given its data, whether exact or through inducing points."""

from dataclasses import dataclass

from anyfit._backend import (
    Array,
    Device,
    cholesky,
    clip,
    plus_diagonal,
    row_squares,
    solve_triangular,
    to_host,
)
from anyfit.kernels import Kernel


@dataclass(frozen=True)
class Posterior:
    """With k the kernel between `points` and a query, and v = R^-T k:

    the mean is weights . k, and the variance k(x, x) - |v|^2 + |doubt^-T v|^2.
    """

    kernel: Kernel
    centre: Array
    #: Prepared rows: the training rows, or the inducing points.
    points: Array
    weights: Array
    R: Array
    #: What stays unknown about the inducing points; None for the exact process.
    doubt: Array
    log_likelihood: float

    def _projections(self, device: Device, cross: Array) -> list[tuple[float, Array]]:
        """Each matrix whose squares change the prior covariance, with its sign."""
        v = solve_triangular(device, self.R, cross, transposed=True)
        if self.doubt is None:
            return [(-1.0, v)]
        return [(-1.0, v), (1.0, solve_triangular(device, self.doubt, v, transposed=True))]

    def _cross(self, device: Device, X: Array) -> tuple[Array, Array]:
        queries = self.kernel.prepare(device, device.float64(X), self.centre)
        return queries, self.kernel.between(device, queries, self.points).T

    def mean(self, device: Device, X: Array) -> Array:
        return self.weights @ self._cross(device, X)[1]

    def mean_and_variance(self, device: Device, X: Array) -> tuple[Array, Array]:
        queries, cross = self._cross(device, X)
        variance = self.kernel.diagonal(device, queries)
        for sign, v in self._projections(device, cross):
            variance = variance + sign * row_squares(device, v.T)
        return self.weights @ cross, clip(device, variance, 0.0)

    def mean_and_covariance(self, device: Device, X: Array) -> tuple[Array, Array]:
        queries, cross = self._cross(device, X)
        covariance = self.kernel.between(device, queries, queries)
        for sign, v in self._projections(device, cross):
            covariance = covariance + sign * (v.T @ v)
        lack = clip(device, -device.xp.linalg.diagonal(covariance), 0.0)
        return self.weights @ cross, plus_diagonal(device, (covariance + covariance.T) / 2, lack)


def extent_of(device: Device, X: Array, centre: Array) -> Array:
    """How far each column strays from the centre, on the host."""
    return to_host(device.xp.max(device.xp.abs(X - centre), axis=0))


def jittered_factor(device: Device, K: Array, scale: float | None = None) -> Array:
    """The Cholesky factor of K, with the least jitter that it needs. K's diagonal is written to."""
    if (R := cholesky(device, K)) is not None:
        return R
    diagonal = device.xp.reshape(K, (-1,))[:: K.shape[0] + 1]
    scale = scale or float(device.xp.max(diagonal))
    for jitter in (1e-14, 1e-12, 1e-10, 1e-8, 1e-6):
        diagonal += jitter * scale
        if (R := cholesky(device, K)) is not None:
            return R
    raise ValueError(
        "The kernel's matrix is not positive definite, or overflows. Check the kernel."
    )
