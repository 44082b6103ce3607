"""The dual problem of both classification and regression.

    minimise    beta' K beta / 2 - target . beta + epsilon |beta|_1
    subject to  sum(beta) = 0 and low <= beta <= high

The model is f(x) = sum(beta k(x_i, x)) + b. Each round solves a working set of the worst violators
on the host, and then updates every row's residual, target - K beta, on the device.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from anyfit._backend import Array, check_cancelled
from anyfit.svm.block import solve_block
from anyfit.svm.cache import KernelRows

# A working set is solved until its worst violation is this share of the overall worst.
_INNER_SHARE = 0.25
# Up to this many rows, the working set is all of them.
_WHOLE = 1024


@dataclass(frozen=True)
class Problem:
    """Vectors on the host, for some of a model's rows."""

    rows: Array
    target: Array
    low: Array
    high: Array
    epsilon: float = 0.0

    def take(self, chosen: Array) -> "Problem":
        parts = (part[chosen] for part in (self.rows, self.target, self.low, self.high))
        return Problem(*parts, self.epsilon)  # type: ignore[call-arg]


@dataclass(frozen=True)
class DualSolution:
    #: The support vectors, as rows of the model, and their coefficients.
    rows: Array
    beta: Array
    intercept: float
    n_steps: int
    converged: bool
    #: The range of the fitted values.
    reach: float


def solve_dual(
    problem: Problem,
    kernel: KernelRows,
    tol: float,
    max_steps: int,
    report: Callable[[float], None],
) -> DualSolution:
    """Stop when no pair of rows violates optimality by over `tol`. `report` hears of each round."""
    n_rows, epsilon = len(problem.rows), problem.epsilon
    beta, residual = np.zeros(n_rows), problem.target.copy()
    working, n_steps, diagonal = np.arange(0), 0, np.zeros(n_rows)
    whole = kernel.block(np.arange(n_rows)) if n_rows <= _WHOLE else None
    while True:
        rise, fall = violations(beta, residual, problem.low, problem.high, epsilon)
        top, bottom = rise.max(), fall.min()
        check_cancelled()
        report(top - bottom)
        # A residual sums terms of about these sizes, and says nothing below their rounding.
        rounding = 2.0**-53 * np.abs(beta * diagonal).max()
        if top - bottom <= max(tol, rounding) or n_steps >= max_steps:
            break
        if whole is None:
            working = next_working_set(working, rise, fall)
            K, inner_tol = kernel.block(working), max(0.9 * tol, _INNER_SHARE * (top - bottom))
        else:
            working, K, inner_tol = np.arange(n_rows), whole, 0.9 * tol
        part, bounds = beta[working], (problem.low[working], problem.high[working])
        n_steps += solve_block(
            K, residual[working], part, *bounds, epsilon, inner_tol, max_steps - n_steps
        )
        change = part - beta[working]
        if not (moved := change != 0).any():
            break
        beta[working], diagonal[working] = part, K.diagonal()
        if whole is None:
            residual -= kernel.combine(working[moved], change[moved])
        else:
            residual = problem.target - whole @ beta
    support = beta != 0
    converged = bool(max(top - bottom, rounding) <= tol)
    reach = float(np.ptp(problem.target - residual))
    rows = problem.rows[support]
    return DualSolution(rows, beta[support], intercept_of(rise, fall), n_steps, converged, reach)


def violations(
    beta: Array, residual: Array, low: Array, high: Array, epsilon: float
) -> tuple[Array, Array]:
    """For each row, the intercept below which it would rise, and above which it would fall."""
    rise = np.where(beta < high, residual - np.where(beta < 0, -epsilon, epsilon), -np.inf)
    fall = np.where(beta > low, residual + np.where(beta > 0, -epsilon, epsilon), np.inf)
    return rise, fall


def intercept_of(rise: Array, fall: Array) -> float:
    free = rise == fall
    return float(rise[free].mean() if free.any() else (rise.max() + fall.min()) / 2)


def next_working_set(last: Array, rise: Array, fall: Array) -> Array:
    """Half of the last set, its free and newer rows first, and then the worst on either side."""
    size = 512 if len(rise) < 20_000 else 1024
    free = rise[last] == fall[last]
    kept = last[np.argsort(free, kind="stable")[-size // 2 :]]
    chosen, count = [kept], (size - len(kept)) // 2
    for badness in (rise.copy(), -fall):
        badness[np.concatenate(chosen)] = -np.inf
        worst = np.argpartition(badness, -count)[-count:]
        chosen.append(worst[badness[worst] > -np.inf])
    return np.concatenate(chosen)
