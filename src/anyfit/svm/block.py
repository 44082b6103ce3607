"""Solving the dual on a working set."""

import numpy as np

from anyfit._backend import HOST, Array, cholesky, solve_triangular

#: The low bits of a score are traded for its position, so a block has at most this many rows.
MOST_ROWS = 4096
# SMO steps for each row of the block, before Newton's method is tried.
_STEPS_A_ROW = 16
# The most operations that Newton's method may spend at a time.
_NEWTON_WORK = 2e9


def solve_block(
    K: Array,
    residual: Array,
    beta: Array,
    low: Array,
    high: Array,
    epsilon: float,
    tol: float,
    max_steps: int,
) -> int:
    """Improve `beta` in place, as far as `tol` or a fixed effort. Returns the steps of SMO."""
    from anyfit.svm.smo import smo  # so that `import anyfit` does not wait for Numba

    most = min(max_steps, _STEPS_A_ROW * len(beta))
    n_steps = smo(K, residual, beta, low, high, epsilon, tol, most)
    if n_steps == most < max_steps:
        _newton(K, residual, beta, low, high, epsilon)
    return n_steps


def _newton(
    K: Array, residual: Array, beta: Array, low: Array, high: Array, epsilon: float
) -> None:
    """Move all free coefficients at once, and drop each that meets a bound.

    Pairs of rows zigzag for millions of steps where the kernel is of low rank and C is large.
    """
    free = np.flatnonzero((low < beta) & (beta < high) & (beta != 0))
    block = K[np.ix_(free, free)].astype(np.float64)
    pull = residual[free] - epsilon * np.sign(beta[free])
    jitter = 16 * float(np.finfo(K.dtype).eps) * np.trace(block) + 1e-300
    work = 0.0
    while len(free) > 1 and work < _NEWTON_WORK:
        work += len(free) ** 3 + 1e6
        if (R := cholesky(HOST, block + jitter * np.eye(len(free)))) is None:
            return
        pull -= pull.mean()
        sides = np.stack([pull, np.ones(len(free))], axis=1)
        wanted, even = solve_triangular(HOST, R, solve_triangular(HOST, R, sides, True)).T
        direction = wanted - even * (wanted.sum() / even.sum())
        direction -= direction.mean()
        image, gain = block @ direction, pull @ direction
        if not gain > 0:
            return
        now = beta[free]
        bounds = np.where(
            (direction > 0) != (now > 0), 0.0, np.where(now > 0, high[free], low[free])
        )
        room = np.where(direction != 0, np.abs((bounds - now) / direction), np.inf)
        first, curvature = room.argmin(), direction @ image
        length = min(room[first], gain / curvature if curvature > 0 else np.inf)
        beta[free] = np.clip(now + length * direction, low[free], high[free])
        if length < room[first]:
            return
        beta[free[first]] = bounds[first]
        rest = np.delete(np.arange(len(free)), first)
        free, pull, block = free[rest], (pull - length * image)[rest], block[np.ix_(rest, rest)]
