"""Titsias's variational bound, from sums over blocks of rows.

With Kuu = R'R, V = R^-T Kuf, D the noise variances and B = I + V D^-1 V', the bound is
log Normal(y; 0, V'V + D) - sum((k(x, x) - |v|^2) / D) / 2.
"""

import math

import numpy as np

from anyfit._backend import (
    Array,
    Device,
    invert_triangular,
    plus_diagonal,
    row_squares,
    solve_triangular,
    to_host,
)
from anyfit._inputs.blocks import Block, add_parts
from anyfit._inputs.rows import Rows
from anyfit.gaussian_process.posterior import Posterior, extent_of, jittered_factor
from anyfit.kernels import Kernel
from anyfit.kernels.stationary import within


def choose_points(
    device: Device, kernel: Kernel, X: Array, centre: Array, count: int, rng: np.random.Generator
) -> Array:
    """Draw rows one at a time, each in proportion to the variance that the earlier ones leave.

    Fewer come back if they already explain all rows to within rounding.
    """
    xp, n_rows = device.xp, X.shape[0]
    prepared = kernel.prepare(device, X, centre)
    kernel = kernel.checked(device, prepared)
    left = kernel.diagonal(device, prepared)
    negligible, zero = 1e-9 * float(xp.max(left)), device.full((), 0.0)
    factor, chosen = device.empty((min(count, n_rows), n_rows), xp.float64), []
    for step, draw in enumerate(rng.random(min(count, n_rows))):
        totals = xp.cumulative_sum(xp.where(left > negligible, left, zero))
        if (row := int(xp.count_nonzero(totals <= float(draw) * totals[-1]))) == n_rows:
            break
        column = kernel.between(device, prepared[row : row + 1, :], prepared)[0, :]
        factor[step, :] = (column - factor[:step, row] @ factor[:step, :]) / xp.sqrt(left[row])
        left = left - factor[step, :] ** 2
        chosen.append(row)
    return device.take_rows(X, device.put(np.array(chosen or [0])))


class Inducing:
    """`rows.y` is as for `Exact`."""

    def __init__(self, rows: Rows, centre: Array, points: Array) -> None:
        self.rows, self.device, self.centre, self.Z = rows.in_float64(), rows.device, centre, points
        self.n_rows, self.extent = rows.n_rows, extent_of(rows.device, points, centre)
        self.height = self.rows.block_height(8 * points.shape[0], at_least=2 * points.shape[0])

    def _whitened(
        self, kernel: Kernel, points: Array, T: Array, block: Block
    ) -> tuple[Array, Array]:
        """V' for a block, and the variance that the inducing points leave each row."""
        prepared = kernel.prepare(self.device, block.X, self.centre)
        V = within(kernel, self.extent).between(self.device, prepared, points) @ T
        return V, kernel.diagonal(self.device, prepared) - row_squares(self.device, V)

    def posterior(self, kernel: Kernel, noise: float) -> Posterior:
        device, xp = self.device, self.device.xp
        points = kernel.prepare(device, self.Z, self.centre)
        Kuu = within(kernel, self.extent).between(device, points, points)
        R = jittered_factor(device, plus_diagonal(device, Kuu, 1e-10 * xp.linalg.diagonal(Kuu)))
        T = invert_triangular(device, R)

        def sums(block: Block) -> tuple[Array, Array, Array]:
            V, unexplained = self._whitened(kernel, points, T, block)
            y, D = block.y[:, 0], noise + block.y[:, 1]
            V /= xp.sqrt(D)[:, None]
            return V.T @ V, y / xp.sqrt(D) @ V, xp.sum((y**2 + unexplained) / D + xp.log(D))

        gram, pull, cost = self.rows.reduce(sums, add_parts, self.height)
        doubt = jittered_factor(device, plus_diagonal(device, gram, 1.0))
        whitened = solve_triangular(device, doubt, pull[:, None], transposed=True)
        cost = cost - xp.sum(whitened**2) + 2 * xp.sum(xp.log(xp.linalg.diagonal(doubt)))
        weights = (T @ solve_triangular(device, doubt, whitened))[:, 0]
        value = -(float(cost) + self.n_rows * math.log(2 * math.pi)) / 2
        return Posterior(kernel, self.centre, points, weights, R, doubt, value)

    def value_and_gradient(self, kernel: Kernel, noise: float) -> tuple[float, Array]:
        """By the kernel's log parameters and the log noise."""
        device, xp, centre = self.device, self.device.xp, self.centre
        posterior, near = self.posterior(kernel, noise), within(kernel, self.extent)
        T, root = (invert_triangular(device, R) for R in (posterior.R, posterior.doubt))
        c = posterior.R @ posterior.weights
        known = plus_diagonal(device, -(root @ root.T), 1.0)  # I - B^-1

        def sums(block: Block) -> tuple[Array, Array]:
            V, unexplained = self._whitened(kernel, posterior.points, T, block)
            errors, D = block.y[:, 0] - V @ c, noise + block.y[:, 1]
            shrunk = V @ known
            by_cross = (shrunk + errors[:, None] * c) / D[:, None] @ T.T
            by_kernel = near.gradient_vector(device, block.X, self.Z, centre, by_cross)
            by_kernel = by_kernel + kernel.diagonal_gradient(device, block.X, centre, -0.5 / D)
            expected = errors**2 + unexplained + xp.sum(V * (V - shrunk), axis=1)
            return by_kernel, xp.sum((expected / D - 1) / D) * (noise / 2)

        by_kernel, by_noise = self.rows.reduce(sums, add_parts, self.height)
        B = posterior.doubt.T @ posterior.doubt
        by_Kuu = T @ (plus_diagonal(device, B, -1.0) - known + c[:, None] * c) @ T.T / -2
        by_Kuu = plus_diagonal(device, by_Kuu, 1e-10 * xp.linalg.diagonal(by_Kuu))
        by_kernel = by_kernel + near.gradient_vector(device, self.Z, self.Z, centre, by_Kuu)
        return posterior.log_likelihood, to_host(xp.concat([by_kernel, by_noise[None]]))
