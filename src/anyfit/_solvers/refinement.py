"""One round of iterative refinement for a small least-squares system.

QR errs by the rounding of X, times the residual, times the condition number squared. With a large
residual, that leaves few digits. The error is all in X'r, which is here summed almost exactly.
"""

from anyfit._backend import Array, Device, row_squares, solve_triangular
from anyfit._inputs.blocks import Block

#: With no more rows than this, sums of products of two 20-bit numbers are exact in float64.
MOST_ROWS = 4096


def refined(block: Block, mean: Array, centred: tuple[Array, Array], R: Array, B: Array) -> Array:
    """A better B for the triangular system (R, B) of a block with no weights."""
    device, xp = block.device, block.device.xp
    if not bool(xp.all(xp.linalg.diagonal(R) ** 2 > 1e-12 * row_squares(device, R.T))):
        return B
    X, y = centred
    residual = y - X @ solve_triangular(device, R, B)
    # Unlike the mean, a row is subtracted with no rounding from values that have few digits.
    first = device.float64(block.X[0, :])
    design = xp.concat([block.X - first, device.full((X.shape[0], 1), 1.0)], axis=1)
    (design_high, design_low), (high, low) = _split(device, design), _split(device, residual)
    sums = design_high.T @ high + (design_high.T @ low + design_low.T @ residual)
    gradient = sums[:-1, :] - (mean - first)[:, None] * sums[-1, :]
    return B + solve_triangular(device, R, gradient, transposed=True)


def _split(device: Device, values: Array) -> tuple[Array, Array]:
    """Each column as its first 20 bits, on one grid for the column, and the rest."""
    xp = device.xp
    lever = 2.0**34 * xp.max(xp.abs(values), axis=0)
    high = (values + lever) - lever
    return high, values - high
