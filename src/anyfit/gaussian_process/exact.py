"""The exact process: log p(y) = -(y' K^-1 y + log det K + n log 2 pi) / 2."""

import math

import numpy as np

from anyfit._backend import (
    Array,
    Device,
    cholesky_inverse,
    diagonal_matrix,
    map_reduce,
    solve_triangular,
    to_host,
)
from anyfit._inputs.blocks import equal_spans
from anyfit._inputs.rows import Rows
from anyfit.gaussian_process.posterior import Posterior, jittered_factor
from anyfit.kernels import Kernel


def _tiles(device: Device, n_rows: int) -> list[tuple[slice, slice]]:
    """Square tiles on and above the diagonal, small enough for a kernel's temporaries."""
    spans = equal_spans(n_rows, math.isqrt(device.block_bytes() // (32 if device.on_host else 16)))
    return [(a, b) for i, a in enumerate(spans) for b in spans[i:]]


class Exact:
    """`rows.y` has two columns: the targets, and the noise variance that each is known to have."""

    def __init__(self, rows: Rows, centre: Array) -> None:
        self.device, self.centre, self.n_rows = rows.device, centre, rows.n_rows
        self.X, self.y = rows.in_float64().block().X, rows.y

    def posterior(self, kernel: Kernel, noise: float) -> Posterior:
        device, xp, n_rows = self.device, self.device.xp, self.n_rows
        points = device.copy(kernel.prepare(device, self.X, self.centre))
        K = device.empty((n_rows, n_rows), xp.float64)

        def fill(tile: tuple[slice, slice]) -> int:
            a, b = tile
            values = kernel.between(device, points[a, :], points[b, :])
            K[a, b], K[b, a] = values, values.T
            return 0

        map_reduce(device, fill, _tiles(device, n_rows))
        xp.reshape(K, (-1,))[:: n_rows + 1] += noise + self.y[:, 1]
        R = jittered_factor(device, K)
        whitened = solve_triangular(device, R, self.y[:, :1], transposed=True)
        fit = float(xp.sum(whitened**2) + 2 * xp.sum(xp.log(xp.linalg.diagonal(R))))
        weights = solve_triangular(device, R, whitened)[:, 0]
        value = -(fit + n_rows * math.log(2 * math.pi)) / 2
        return Posterior(kernel, self.centre, points, weights, R, None, value)

    def gradient(self, posterior: Posterior, noise: float) -> Array:
        """By the kernel's log parameters and the log noise: each is sum(W * dK) / 2, with one W."""
        device, xp, weights = self.device, self.device.xp, posterior.weights
        inverse = cholesky_inverse(device, posterior.R)

        def of_tile(tile: tuple[slice, slice]) -> Array:
            a, b = tile
            W = weights[a][:, None] * weights[b] - inverse[a, b]
            if a == b:
                W = xp.triu(W) - diagonal_matrix(device, xp.linalg.diagonal(W) / 2)
            return posterior.kernel.gradient_vector(
                device, self.X[a, :], self.X[b, :], self.centre, W
            )

        by_noise = noise * float(xp.sum(weights**2 - xp.linalg.diagonal(inverse))) / 2
        return np.append(
            to_host(map_reduce(device, of_tile, _tiles(device, self.n_rows))), by_noise
        )
