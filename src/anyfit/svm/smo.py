"""The small inner problem of the kernel SVM, on the host: second-order SMO. See `dual`."""

import numpy as np

from anyfit._backend import Array
from anyfit._backend.jit import jit
from anyfit.svm.block import MOST_ROWS


@jit(inner=True)
def _argmax(bits: Array) -> int:
    """Of floats, viewed as integers: that maximum is vectorised, and the floats' own is not."""
    best = -(2**63) + 1
    for i in range(len(bits)):
        ordered = bits[i] ^ (bits[i] >> 63 & 2**63 - 1)
        best = max(best, ordered & -MOST_ROWS | MOST_ROWS - 1 - i)
    return MOST_ROWS - 1 - (best & MOST_ROWS - 1)


@jit(inner=True)
def _tolls(beta: float, low: float, high: float, epsilon: float) -> tuple[float, float]:
    """What is added to a row's residual to score raising it, and lowering it."""
    rise = -np.inf if beta >= high else -epsilon if beta >= 0 else epsilon
    fall = np.inf if beta <= low else epsilon if beta <= 0 else -epsilon
    return rise, fall


@jit(inner=False)
def intercept_bounds(
    beta: Array, residual: Array, low: Array, high: Array, epsilon: float, rise: Array, fall: Array
) -> None:
    """Fill `rise` and `fall`: see `dual.violations`."""
    for k in range(len(beta)):
        up, down = _tolls(beta[k], low[k], high[k], epsilon)
        rise[k], fall[k] = residual[k] + up, residual[k] + down


@jit()
def smo(
    K: Array,
    residual: Array,
    beta: Array,
    low: Array,
    high: Array,
    epsilon: float,
    tol: float,
    most: int,
) -> int:
    """Move weight between pairs of rows, in place, until within `tol`. Returns the steps taken."""
    n = len(beta)
    rise, fall, diagonal, scores = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    bits, flat = scores.view(np.int64), 1e-300
    for k in range(n):
        rise[k], fall[k] = _tolls(beta[k], low[k], high[k], epsilon)
        diagonal[k] = K[k, k]
        flat = max(flat, 1e-14 * abs(K[k, k]))
    for step in range(most):
        for k in range(n):
            scores[k] = residual[k] + rise[k]
        i = _argmax(bits)
        top, n_violators = scores[i], 0
        for k in range(n):
            gap = top - residual[k] - fall[k]
            n_violators += gap > tol
            curvature = max(diagonal[i] + diagonal[k] - 2 * K[i, k], flat)
            scores[k] = gap / curvature * gap if gap > 0 else -1.0
        if n_violators == 0:
            return step
        j = _argmax(bits)
        # A coefficient stops at zero, where the toll changes.
        ceiling = min(high[i], 0.0) if beta[i] < 0 else high[i]
        floor = max(low[j], 0.0) if beta[j] > 0 else low[j]
        curvature = max(diagonal[i] + diagonal[j] - 2 * K[i, j], flat)
        move = min((top - residual[j] - fall[j]) / curvature, ceiling - beta[i], beta[j] - floor)
        beta[i] = ceiling if move == ceiling - beta[i] else beta[i] + move
        beta[j] = floor if move == beta[j] - floor else beta[j] - move
        rise[i], fall[i] = _tolls(beta[i], low[i], high[i], epsilon)
        rise[j], fall[j] = _tolls(beta[j], low[j], high[j], epsilon)
        for k in range(n):
            residual[k] -= move * (np.float64(K[i, k]) - np.float64(K[j, k]))
    return most
