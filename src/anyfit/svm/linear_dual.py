"""The linear SVMs on few rows, through the dual problem of the kernel machines.

The squared hinge is a hard margin, on a kernel with 1 / (2 C) added to its diagonal.
"""

import math
from dataclasses import replace

import numpy as np

from anyfit._backend import Array, to_host
from anyfit._inputs.chunked import ChunkedRows
from anyfit._solvers.losses import SquaredHingeLoss
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.row_space import FEWEST_WIDE_VALUES, RowSpace, is_wide
from anyfit._solvers.stopping import Solution, Stopping
from anyfit.svm.block import MOST_ROWS, solve_block
from anyfit.svm.dual import intercept_of, violations
from anyfit.svm.primal import target_gap

# Up to this many rows, the dual is the quicker whatever their width.
_FEW_ROWS = 300
# A problem that takes more rounds is better left to the primal.
_MOST_ROUNDS = 30


def solve_in_dual(objective: LinearObjective, stopping: Stopping) -> Solution | None:
    """The solution, with its duality gap within `tol`; None where the primal should find it."""
    rows, space = objective.rows, objective.space
    few = rows.n_rows <= _FEW_ROWS and rows.n_rows * rows.n_columns <= FEWEST_WIDE_VALUES
    few = few and not isinstance(rows, ChunkedRows)
    if not (stopping.early and (few or (is_wide(rows) and rows.n_rows < MOST_ROWS))):
        return None
    if few:
        rows = replace(rows, X=rows.dense().block().X, convert=None)
    wide, codes = RowSpace(rows), to_host(rows.y)
    scale = objective.penalty * rows.total_weight
    costs = (np.ones(rows.n_rows) if rows.weight is None else to_host(rows.weight)) / scale
    squared = isinstance(objective.loss, SquaredHingeLoss)
    K = _matrix(to_host(wide.products(space.xp.float64)), costs, squared, objective.fit_intercept)
    winners = np.arange(objective.n_outputs) + (objective.n_outputs == 1)
    machines = [_Machine(K, np.where(codes == k, 1.0, -1.0), costs, squared) for k in winners]
    tol, history = target_gap(objective, stopping), []
    with stopping.steps() as steps:
        for step in steps:
            history.append(objective.penalty * sum(machine.value for machine in machines))
            for machine in machines:
                machine.advance(tol)
            if step >= _MOST_ROUNDS or all(machine.gap <= tol for machine in machines):
                break
    if not all(machine.gap <= tol for machine in machines):
        return None
    W = wide.combine(space.put(np.stack([machine.beta[: rows.n_rows] for machine in machines])))
    b = space.put(np.array([[machine.intercept] for machine in machines]))
    return Solution(space.xp.concat([W, b], axis=1), history)


def _matrix(products: Array, costs: Array, squared: bool, fit_intercept: bool) -> Array:
    """With no intercept, a last row of zeros takes up whatever the others sum to."""
    K = np.zeros((len(costs) + (not fit_intercept),) * 2)
    K[: len(costs), : len(costs)] = products
    K[np.diag_indices(len(costs))] += squared / (2 * costs)
    return K


class _Machine:
    """One class against the rest."""

    def __init__(self, K: Array, signs: Array, costs: Array, squared: bool) -> None:
        self.K, self.signs, self.costs, self.squared = K, signs, costs, squared
        self.spare = len(K) - len(signs)
        bounds, free = signs * (np.inf if squared else costs), [np.inf] * self.spare
        self.low = np.append(np.minimum(bounds, 0), np.negative(free))
        self.high = np.append(np.maximum(bounds, 0), free)
        self.target, self.beta = np.append(signs, [0.0] * self.spare), np.zeros(len(K))
        self.residual, self.intercept = self.target.copy(), 0.0
        #: The primal objective, the duality gap as a share of it, and SMO's tolerance.
        self.value, self.gap, self.accuracy = float(costs.sum()), math.inf, 1e-3

    def advance(self, tol: float) -> None:
        if self.gap <= tol:
            return
        K, beta, n_rows = self.K, self.beta, len(self.signs)
        solve_block(K, self.residual, beta, self.low, self.high, 0.0, self.accuracy, 2**62)
        self.accuracy = max(min(self.accuracy / 100, tol), 1e-13)
        self.residual = self.target - K @ beta
        if not self.spare:
            self.intercept = intercept_of(*violations(beta, self.residual, self.low, self.high, 0))
        own, power = beta[:n_rows], 1 + self.squared
        residual = self.residual[:n_rows] + self.squared * own / (2 * self.costs)
        norm = own @ (self.signs - residual)
        shortfalls = np.maximum(self.signs * (residual - self.intercept), 0)
        self.value = float(norm / 2 + self.costs @ shortfalls**power)
        dual = beta @ (self.target + self.residual) / 2
        # Where the products' rounding exceeds the gap, the gap proves nothing.
        rounding = 2.0**-52 * (np.abs(beta) @ np.sqrt(K.diagonal())) ** 2 / n_rows
        self.gap = float((self.value - dual + rounding) / self.value)
