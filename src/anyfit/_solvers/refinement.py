"""One round of iterative refinement for a small least-squares system.

QR errs by the rounding of X, times the residual, times the condition number squared. With a large
residual, that leaves few digits. The error is all in X'r, which is here summed almost exactly.
"""

from anyfit._backend import Array, Space
from anyfit._inputs.blocks import Block

#: With no more rows than this, sums of products of two 20-bit numbers are exact in float64.
MOST_ROWS = 4096


def refined(block: Block, mean: Array, centred: tuple[Array, Array], R: Array, B: Array) -> Array:
    """A better B for the triangular system (R, B) of a block with no weights."""
    space, xp = block.space, block.space.xp
    if not bool(xp.all(xp.linalg.diagonal(R) ** 2 > 1e-12 * space.row_squares(R.T))):
        return B
    X, y = centred
    residual = y - X @ space.solve_triangular(R, B)
    # Unlike the mean, a row is subtracted with no rounding from values that have few digits.
    first = space.wide(block.X[0, :])
    design = xp.concat([block.X - first, space.full((X.shape[0], 1), 1.0)], axis=1)
    (design_high, design_low), (high, low) = _split(space, design), _split(space, residual)
    sums = design_high.T @ high + (design_high.T @ low + design_low.T @ residual)
    gradient = sums[:-1, :] - (mean - first)[:, None] * sums[-1, :]
    return B + space.solve_triangular(R, gradient, transposed=True)


def _split(space: Space, values: Array) -> tuple[Array, Array]:
    """Each column as its first 20 bits, on one grid for the column, and the rest."""
    xp = space.xp
    lever = 2.0**34 * xp.max(xp.abs(values), axis=0)
    high = (values + lever) - lever
    return high, values - high
