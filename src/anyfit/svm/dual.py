"""The dual problem of both classification and regression.

    minimise    beta' K beta / 2 - target . beta + epsilon |beta|_1
    subject to  sum(beta) = 0 and low <= beta <= high

The model is f(x) = sum(beta k(x_i, x)) + b. Each round solves a working set of the worst violators
on the host, and then updates every row's residual, target - K beta, from products on the device.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from anyfit._backend import HOST, Array, check_cancelled, map_reduce, read_only
from anyfit._inputs.arrays import require_in_range
from anyfit.svm.batches import working_set_size
from anyfit.svm.block import solve_block
from anyfit.svm.cache import KernelRows

# A working set is solved until its worst violation is this share of the overall worst.
_INNER_SHARE = 0.1
#: Problems with fewer rows than this in all do not repay a round of threads.
FEW_ROWS = 1000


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


def solve_duals(
    problems: Sequence[Problem],
    kernel: KernelRows,
    tol: float,
    max_iter: int,
    reports: Sequence[Callable[[float], None]],
) -> list[DualSolution]:
    """Stop each when no pair of rows violates optimality by over `tol`.

    The problems share each round's products and transfers. `reports` hear of their violations.
    """
    machines = [_Machine(problem, kernel, tol, max_iter) for problem in problems]
    busy, parallel = list(range(len(machines))), sum(len(p.rows) for p in problems) >= FEW_ROWS
    while True:
        check_cancelled()
        for number in busy:
            reports[number](machines[number].violation)
        if not (busy := [number for number in busy if not machines[number].finished]):
            return [machine.solution() for machine in machines]
        own = [machines[number] for number in busy]
        blocks = kernel.blocks(busy, [m.lacking() for m in own], [m.working for m in own])
        steps = list(zip(own, blocks, strict=True))
        changes = map_reduce(
            HOST, lambda step: [step[0].improve(step[1])], steps, parallel=parallel
        )
        if any(len(rows) for rows, _ in changes):
            sums = kernel.combine(busy, *zip(*changes, strict=True))
            for machine, fitted_change in zip(own, sums, strict=True):
                machine.update(fitted_change)


class _Machine:
    """One problem's state, all on the host."""

    def __init__(self, problem: Problem, kernel: KernelRows, tol: float, max_iter: int) -> None:
        self.problem, self.tol, n_rows = problem, tol, len(problem.rows)
        self.max_steps = max_iter if max_iter > 0 else max(500_000, 500 * n_rows)
        self.beta, self.residual = np.zeros(n_rows), problem.target.copy()
        self.n_steps, self.stalled, self.rounding = 0, False, 0.0
        #: The rows of the block K. A row keeps its place there for as long as it stays.
        self.working = np.arange(min(kernel.height, n_rows))
        self.K: Array = None
        #: The rows last chosen, and the places in K that wait for new rows.
        self.chosen = self.stale = np.arange(0)
        self.whole = n_rows <= kernel.height
        # K is written to, and on the host it could be an array that a user's kernel keeps.
        self.must_copy = kernel.device.on_host and not self.whole
        self._assess()

    @property
    def finished(self) -> bool:
        enough = not self.violation > max(self.tol, self.rounding)
        return enough or self.stalled or self.n_steps >= self.max_steps

    def _assess(self) -> None:
        """Find the violations, and the next working set."""
        problem = self.problem
        self.rise, self.fall = violations(
            self.beta, self.residual, problem.low, problem.high, problem.epsilon
        )
        self.violation = float(self.rise.max() - self.fall.min())
        if self.whole or self.finished:
            return
        from anyfit.svm.working_set import admit

        self.chosen = next_working_set(self.chosen, self.rise, self.fall, len(self.working))
        wanted, stale = np.zeros(len(self.beta), bool), np.empty_like(self.working)
        self.stale = stale[: admit(self.working, self.chosen, wanted, stale)]

    def lacking(self) -> Array:
        """The rows of the working set whose kernel the host does not have."""
        return self.working if self.K is None else self.working[self.stale]

    def improve(self, fresh: Array) -> tuple[Array, Array]:
        """Solve on the working set. Returns the moves that the residuals still lack."""
        if self.K is None:
            self.K = fresh.copy() if self.must_copy else np.require(fresh, requirements=["C", "W"])
        else:
            from anyfit.svm.working_set import replace_rows

            kept = np.ones(len(self.K), bool)
            kept[self.stale] = False
            replace_rows(self.K, self.stale, read_only(fresh), kept)
        if not self.whole:
            return self._solve_block(max(0.9 * self.tol, _INNER_SHARE * self.violation))
        while not self.finished:
            check_cancelled()
            self._solve_block(0.9 * self.tol)
            self.residual = self.problem.target - self.K @ self.beta
            self._assess()
        return np.arange(0), np.zeros(0)

    def _solve_block(self, tol: float) -> tuple[Array, Array]:
        problem, rows = self.problem, self.working
        beta, bounds = self.beta[rows], (problem.low[rows], problem.high[rows])
        steps_left = self.max_steps - self.n_steps
        self.n_steps += solve_block(
            self.K, self.residual[rows], beta, *bounds, problem.epsilon, tol, steps_left
        )
        change = beta - self.beta[rows]
        self.beta[rows], moved = beta, np.flatnonzero(change)
        self.stalled = not len(moved)
        # A residual sums terms of about these sizes, and says nothing below their rounding.
        rounding = 2.0**-53 * float(np.abs(beta * self.K.diagonal()).max())
        if not math.isfinite(rounding):
            require_in_range(HOST, self.K)
        self.rounding = rounding if self.whole else max(rounding, self.rounding)
        return rows[moved], change[moved]

    def update(self, fitted_change: Array) -> None:
        self.residual -= fitted_change
        self._assess()

    def solution(self) -> DualSolution:
        problem, support = self.problem, self.beta != 0
        return DualSolution(
            problem.rows[support],
            self.beta[support],
            intercept_of(self.rise, self.fall),
            self.n_steps,
            self.violation <= self.tol and self.rounding <= self.tol,
            float(np.ptp(problem.target - self.residual)),
        )


def violations(
    beta: Array, residual: Array, low: Array, high: Array, epsilon: float
) -> tuple[Array, Array]:
    """For each row, the intercept below which it would rise, and above which it would fall."""
    from anyfit.svm.smo import intercept_bounds  # so that `import anyfit` does not wait for Numba

    rise, fall = np.empty(len(beta)), np.empty(len(beta))
    intercept_bounds(beta, residual, low, high, epsilon, rise, fall)
    return rise, fall


def intercept_of(rise: Array, fall: Array) -> float:
    free = rise == fall
    return float(rise[free].mean() if free.any() else (rise.max() + fall.min()) / 2)


def next_working_set(last: Array, rise: Array, fall: Array, size: int = 0) -> Array:
    """Over half of the last set, its free and newer rows first, then the worst on either side."""
    from anyfit.svm.working_set import choose

    chosen = np.empty(size or working_set_size(HOST, len(rise), 1), np.int64)
    return chosen[: choose(last, rise, fall, rise.max(), fall.min(), np.empty(len(rise)), chosen)]
