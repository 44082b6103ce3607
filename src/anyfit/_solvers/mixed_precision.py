"""Least squares where float64 is slow: a float32 Gram matrix, and one step of refinement.

The residuals are taken in float64, which costs only bandwidth. The size of the step that they ask
for is the first solution's error, and the error that is left is about its square.
"""

from dataclasses import replace

from anyfit._backend import (
    Array,
    Cost,
    combine_rows,
    plus_diagonal,
    row_sums,
    times_rows,
)
from anyfit._inputs.blocks import Block, add_parts
from anyfit._inputs.rows import Rows
from anyfit._solvers.factors import trusted_factor
from anyfit._solvers.scatter import Means, deviations, float32_scatter_of, gram_height

_MOST_INFLATION = 1e4
# The system is kept, and serves other penalties and later rows with up to this relative error.
_MOST_ERROR = 1e-4


def saves_time(rows: Rows) -> bool:
    if rows.dtype != rows.device.xp.float32 or not (profile := rows.device.profile).slow_float64:
        return False
    size, width, n_targets = rows.n_rows * rows.n_columns, rows.n_columns, rows.y.shape[1]
    mixed = Cost(
        40, 16 * size, 2 * size * (width + n_targets) ** 2 / width, 4 * size * n_targets, waits=1
    )
    direct = Cost(float64_flops=size * (1.25 * width + 2 * n_targets))
    return not profile.float32_operand_error and profile.seconds(mixed) < profile.seconds(direct)


def refined_system(rows: Rows) -> tuple[Means, Array, Array] | None:
    """The means, A and B of `Summary`; None where float32 cannot tell the columns apart."""
    device, xp, scatter = rows.device, rows.device.xp, float32_scatter_of(rows)
    means, squares = scatter.means, xp.linalg.diagonal(scatter.gram)
    constant = squares == 0
    gram = plus_diagonal(device, scatter.gram, device.float64(constant))
    if (factor := trusted_factor(device, gram, _MOST_INFLATION)) is None:
        return None
    B = factor.inverse.T @ scatter.cross
    w = factor.inverse @ B

    def sums(block: Block) -> tuple[Array, Array]:
        X, y = deviations(block, means)
        residuals = y.T - times_rows(device, w.T, X)
        weighted = residuals if block.weight is None else residuals * xp.sqrt(block.weight)
        return combine_rows(device, residuals, X), row_sums(device, weighted)

    gradient, misses = rows.reduce(sums, add_parts, gram_height(rows, copies=2))
    correction = factor.inverse.T @ gradient.T
    step = factor.inverse @ correction
    small = squares @ (step**2 - (_MOST_ERROR * w) ** 2) <= 0
    # A column whose squares underflowed looks constant, but has a gradient.
    if not bool(xp.all(small) & ~xp.any(constant & (gradient != 0))):
        return None
    means = replace(means, y=means.y + misses / means.weight)
    return means, xp.where(constant, 0.0, factor.R), B + correction
