"""The exact process: log p(y) = -(y' K^-1 y + log det K + n log 2 pi) / 2."""

import math

import numpy as np

from anyfit._backend import Array, Space, to_host
from anyfit._inputs.blocks import equal_spans
from anyfit._inputs.rows import Rows
from anyfit.gaussian_process.posterior import Posterior, jittered_factor
from anyfit.kernels import Kernel


def _tiles(space: Space, n_rows: int) -> list[tuple[slice, slice]]:
    """Square tiles on and above the diagonal, small enough for a kernel's temporaries."""
    spans = equal_spans(n_rows, math.isqrt(space.block_bytes() // (32 if space.on_host else 16)))
    return [(a, b) for i, a in enumerate(spans) for b in spans[i:]]


class Exact:
    """`rows.y` has two columns: the targets, and the noise variance that each is known to have."""

    def __init__(self, rows: Rows, centre: Array) -> None:
        self.space, self.centre, self.n_rows = rows.space, centre, rows.n_rows
        self.X, self.y = rows.wide().block().X, rows.y

    def posterior(self, kernel: Kernel, noise: float) -> Posterior:
        space, xp, n_rows = self.space, self.space.xp, self.n_rows
        points = space.copy(kernel.prepare(space, self.X, self.centre))
        K = space.empty((n_rows, n_rows), xp.float64)

        def fill(tile: tuple[slice, slice]) -> int:
            a, b = tile
            values = kernel.between(space, points[a, :], points[b, :])
            K[a, b], K[b, a] = values, values.T
            return 0

        space.fold(fill, _tiles(space, n_rows))
        xp.reshape(K, (-1,))[:: n_rows + 1] += noise + self.y[:, 1]
        R = jittered_factor(space, K)
        whitened = space.solve_triangular(R, self.y[:, :1], transposed=True)
        fit = float(xp.sum(whitened**2) + 2 * xp.sum(xp.log(xp.linalg.diagonal(R))))
        weights = space.solve_triangular(R, whitened)[:, 0]
        value = -(fit + n_rows * math.log(2 * math.pi)) / 2
        return Posterior(kernel, self.centre, points, weights, R, None, value)

    def gradient(self, posterior: Posterior, noise: float) -> Array:
        """By the kernel's log parameters and the log noise: each is sum(W * dK) / 2, with one W."""
        space, xp, weights = self.space, self.space.xp, posterior.weights
        inverse = space.inverse_from_factor(posterior.R)

        def of_tile(tile: tuple[slice, slice]) -> Array:
            a, b = tile
            W = weights[a][:, None] * weights[b] - inverse[a, b]
            if a == b:
                W = xp.triu(W) - space.diagonal_matrix(xp.linalg.diagonal(W) / 2)
            return posterior.kernel.gradient_vector(
                space, self.X[a, :], self.X[b, :], self.centre, W
            )

        by_noise = noise * float(xp.sum(weights**2 - xp.linalg.diagonal(inverse))) / 2
        return np.append(to_host(space.fold(of_tile, _tiles(space, self.n_rows))), by_noise)
