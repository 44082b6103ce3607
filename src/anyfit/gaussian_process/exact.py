"""The exact process: log p(y) = -(y' K^-1 y + log det K + n log 2 pi) / 2."""

import math

import numpy as np

from anyfit._backend import (
    Array,
    Cost,
    Device,
    cholesky_inverse,
    invert_triangular,
    map_reduce,
    solve_triangular,
    to_floats,
    to_host_together,
)
from anyfit._inputs.blocks import add_parts, equal_spans
from anyfit._inputs.rows import Rows
from anyfit.gaussian_process.posterior import Posterior, extent_of, jittered_factor
from anyfit.kernels import Kernel
from anyfit.kernels.stationary import within


def _tiles(device: Device, n_rows: int) -> list[tuple[slice, slice]]:
    """Square tiles on and above the diagonal, small enough for a kernel's temporaries."""
    spans = equal_spans(n_rows, math.isqrt(device.block_bytes() // (32 if device.on_host else 16)))
    return [(a, b) for i, a in enumerate(spans) for b in spans[i:]]


class Exact:
    """`rows.y` has two columns: the targets, and the noise variance that each is known to have."""

    def __init__(self, rows: Rows, centre: Array) -> None:
        self.device, self.centre, self.n_rows = rows.device, centre, rows.n_rows
        self.X = rows.in_float64().block().X
        self.extent = extent_of(self.device, self.X, centre)
        self.y, self.known = (self.device.copy(y) for y in (rows.y[:, :1], rows.y[:, 1]))
        self.tiles = _tiles(self.device, self.n_rows)

    def posterior(self, kernel: Kernel, noise: float) -> Posterior:
        points = self.device.copy(kernel.prepare(self.device, self.X, self.centre))
        R, weights, misfit = self._solve(self._matrix(within(kernel, self.extent), points), noise)
        value = self._value(*to_floats(self.device, *misfit))
        return Posterior(kernel, self.centre, points, weights, R, None, value)

    def value_and_gradient(self, kernel: Kernel, noise: float) -> tuple[float, Array]:
        """By the kernel's log parameters and the log noise: each is sum(W * dK) / 2, with one W."""
        device, xp, X, centre = self.device, self.device.xp, self.X, self.centre
        kernel, pullback = within(kernel, self.extent), None
        if len(self.tiles) == 1:
            K, pullback = kernel.vjp(device, X, X, centre)
            K = device.copy(K)
        else:
            K = self._matrix(kernel, kernel.prepare(device, X, centre))
        R, weights, misfit = self._solve(K, noise)
        del K
        inverse = _inverse(device, R)

        def of_tile(tile: tuple[slice, slice]) -> tuple[Array, ...]:
            a, b = tile
            W = weights[a][:, None] * weights[b] - inverse[a, b]
            if a == b:
                # The upper triangle stands for both, and the diagonal for itself alone.
                W = xp.reshape(xp.triu(W), (-1,))
                diagonal = W[:: a.stop - a.start + 1]
                diagonal /= 2
                W, trace = xp.reshape(W, (a.stop - a.start, -1)), xp.sum(diagonal)
            else:
                trace = device.full((), 0.0)
            parts = (
                pullback(W) if pullback else kernel.gradients(device, X[a, :], X[b, :], centre, W)
            )
            return (*parts, trace)

        parts = (*map_reduce(device, of_tile, self.tiles, add_parts), *misfit)
        *by_kernel, trace, squares, log_det = to_host_together(device, *parts)
        return self._value(squares, log_det), np.hstack([*by_kernel, noise * trace])

    def _matrix(self, kernel: Kernel, points: Array) -> Array:
        device = self.device
        K = device.empty((self.n_rows, self.n_rows), device.xp.float64)

        def fill(tile: tuple[slice, slice]) -> int:
            a, b = tile
            K[a, b] = values = kernel.between(device, points[a, :], points[b, :])
            if a != b:
                K[b, a] = values.T
            return 0

        map_reduce(device, fill, self.tiles)
        return K

    def _solve(self, K: Array, noise: float) -> tuple[Array, Array, list[Array]]:
        """With the noise added to K: its factor R and K^-1 y; then y' K^-1 y and log det R."""
        device, xp = self.device, self.device.xp
        diagonal = xp.reshape(K, (-1,))[:: self.n_rows + 1]
        diagonal += noise + self.known
        R = jittered_factor(device, K)
        whitened = solve_triangular(device, R, self.y, transposed=True)
        misfit = [whitened[:, 0] @ whitened[:, 0], xp.sum(xp.log(xp.linalg.diagonal(R)))]
        return R, solve_triangular(device, R, whitened)[:, 0], misfit

    def _value(self, squares: float, log_det: float) -> float:
        return -float(squares + 2 * log_det + self.n_rows * math.log(2 * math.pi)) / 2


def _inverse(device: Device, R: Array) -> Array:
    """The inverse of R'R. On the host only its upper triangle is right."""
    if device.on_host:
        return cholesky_inverse(device, R)
    n_rows, seconds = R.shape[0], device.profile.seconds
    # A split costs a dozen launches, and smaller products run at a lower rate.
    if seconds(Cost(float64_flops=2 * n_rows**3)) < seconds(Cost(launches=512)):
        T = invert_triangular(device, R)
        return T @ T.T
    # By halves, which spends no products on the zeros: a quarter of the arithmetic in the limit.
    a, b = slice(0, n_rows // 2), slice(n_rows // 2, n_rows)
    inverse = device.empty(R.shape, R.dtype)
    inverse[b, b] = _inverse(device, R[b, b])
    Y = solve_triangular(device, R[a, a], -R[a, b])
    inverse[a, b] = corner = Y @ inverse[b, b]
    inverse[b, a] = corner.T
    top = _inverse(device, R[a, a])
    top += corner @ Y.T
    inverse[a, a] = top
    return inverse
