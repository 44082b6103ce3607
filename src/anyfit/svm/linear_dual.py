"""The linear SVMs through the dual of the kernel machines, where support vectors must be few.

The squared hinge is a hard margin, on a kernel with 1 / (2 C) added to its diagonal.
"""

import math
from dataclasses import replace

import numpy as np

from anyfit._backend import Array, Device, gram_matrix, map_reduce, row_squares, to_host
from anyfit._base.classifier import class_totals
from anyfit._inputs.chunked import ChunkedRows
from anyfit._solvers.losses import SquaredHingeLoss
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.row_space import RowSpace, is_wide
from anyfit._solvers.stopping import Solution, Stopping
from anyfit.svm.block import MOST_ROWS, solve_block
from anyfit.svm.dual import intercept_of, next_working_set, violations
from anyfit.svm.primal import target_gap

# With up to this many support vectors, the dual is the quicker whatever the width.
_FEW = 300
# The most values of which a float64 copy is made.
_MOST_VALUES = 2**22
# A problem that takes more rounds is better left to the primal.
_MOST_ROUNDS = 40


class _WholeKernel:
    """All products of rows. With no intercept, a last row of zeros takes up the others' sum."""

    def __init__(self, products: Array, extra: Array, fit_intercept: bool) -> None:
        self.K = np.zeros((len(extra) + (not fit_intercept),) * 2)
        self.K[: len(extra), : len(extra)] = products
        self.K[np.diag_indices(len(extra))] += extra
        self.lengths = np.sqrt(self.K.diagonal())

    def working_set(self, last: Array, rise: Array, fall: Array) -> tuple[Array, Array]:
        return np.arange(len(self.K)), self.K

    def times(self, beta: Array) -> Array:
        return self.K @ beta


class _PartialKernel:
    """The products of a working set of rows, made as they are needed."""

    def __init__(self, device: Device, X: Array) -> None:
        self.device, self.X = device, X
        self.lengths = np.sqrt(to_host(row_squares(device, X)))

    def working_set(self, last: Array, rise: Array, fall: Array) -> tuple[Array, Array]:
        working = next_working_set(last, rise, fall)
        K = gram_matrix(self.device, self.device.take_rows(self.X, self.device.put(working)).T)
        return working, np.require(to_host(K), requirements=["C", "W"])

    def times(self, beta: Array) -> Array:
        device, support = self.device, np.flatnonzero(beta)
        w = device.put(beta[support]) @ device.take_rows(self.X, device.put(support))
        return to_host(self.X @ w)


def solve_in_dual(objective: LinearObjective, stopping: Stopping) -> Solution | None:
    """The solution, with its duality gap within `tol`; None where the primal should find it."""
    rows, device = objective.rows, objective.device
    squared = isinstance(objective.loss, SquaredHingeLoss)
    if isinstance(rows, ChunkedRows) or not stopping.early:
        return None
    whole = rows.n_rows <= _FEW or (is_wide(rows) and rows.n_rows < MOST_ROWS)
    small = rows.n_rows * rows.n_columns <= _MOST_VALUES
    if small and (whole or (objective.fit_intercept and not squared and _all_rare(objective))):
        rows = replace(rows, X=rows.dense().in_float64().block().X, convert=None).in_float64()
    elif not (whole and is_wide(rows)):
        return None
    wide, codes = RowSpace(rows), to_host(rows.y)
    costs = np.ones(rows.n_rows) if rows.weight is None else to_host(rows.weight)
    costs = costs / (objective.penalty * rows.total_weight)
    kernel: _WholeKernel | _PartialKernel
    if whole:
        products = to_host(wide.products(device.xp.float64))
        kernel = _WholeKernel(products, squared / (2 * costs), objective.fit_intercept)
    else:
        kernel = _PartialKernel(device, rows.X)
    winners = np.arange(objective.n_outputs) + (objective.n_outputs == 1)
    machines = [_Machine(kernel, np.where(codes == k, 1.0, -1.0), costs, squared) for k in winners]
    tol, history, busy = target_gap(objective, stopping), [], machines
    with stopping.steps() as steps:
        for step in steps:
            history.append(objective.penalty * sum(machine.value for machine in machines))
            map_reduce(
                device, lambda machine: machine.advance(tol), busy, parallel=rows.n_rows > _FEW
            )
            if not (busy := [m for m in busy if not m.gap <= tol]) or step >= _MOST_ROUNDS:
                break
    if busy:
        return None
    W = wide.combine(device.put(np.stack([machine.beta[: rows.n_rows] for machine in machines])))
    b = device.put(np.array([[machine.intercept] for machine in machines]))
    stretches = device.put(np.array([[machine.stretch] for machine in machines]))
    return Solution(stretches * device.xp.concat([W, b], axis=1), history)


def _all_rare(objective: LinearObjective) -> bool:
    """The hinge has about two support vectors for each row of the smaller side."""
    rows = replace(objective.rows, weight=None)
    sizes = to_host(class_totals(rows, max(2, objective.n_outputs)))
    return 2 * np.minimum(sizes, rows.n_rows - sizes).mean() + rows.n_columns <= _FEW


class _Machine:
    """One class against the rest."""

    def __init__(
        self, kernel: _WholeKernel | _PartialKernel, signs: Array, costs: Array, squared: bool
    ) -> None:
        self.kernel, self.signs, self.costs, self.squared = kernel, signs, costs, squared
        self.spare = len(kernel.lengths) - len(signs)
        bounds, free = signs * (np.inf if squared else costs), [np.inf] * self.spare
        self.low = np.append(np.minimum(bounds, 0), np.negative(free))
        self.high = np.append(np.maximum(bounds, 0), free)
        self.target = np.append(signs, [0.0] * self.spare)
        self.beta, self.residual = np.zeros(len(self.target)), self.target
        self.violations = violations(self.beta, self.residual, self.low, self.high, 0.0)
        self.working, self.intercept, self.stretch = np.arange(0), 0.0, 1.0
        #: The primal objective, and the duality gap as a share of it.
        self.value, self.gap = float(costs.sum()), math.inf

    def advance(self, tol: float) -> int:
        """One round."""
        beta, (rise, fall) = self.beta, self.violations
        working, K = self.kernel.working_set(self.working, rise, fall)
        share = 0.1 if len(working) < len(beta) else 1e-3 if self.gap == math.inf else tol
        part, bounds = beta[working], (self.low[working], self.high[working])
        accuracy = max(share * (rise.max() - fall.min()), 1e-13)
        solve_block(K, self.residual[working], part, *bounds, 0.0, accuracy, 2**62)
        beta[working], self.working = part, working
        self.residual = self.target - self.kernel.times(beta)
        self.violations = violations(beta, self.residual, self.low, self.high, 0.0)
        self.intercept = 0.0 if self.spare else intercept_of(*self.violations)
        self._measure_gap()
        return 0

    def _measure_gap(self) -> None:
        n_rows = len(self.signs)
        beta = self.beta[:n_rows]
        residual = self.residual[:n_rows] + self.squared * beta / (2 * self.costs)
        margins = 1 - self.signs * (residual - self.intercept)
        penalty, least = float(beta @ (self.signs - residual)) / 2, float(margins.min())
        losses = float(self.costs @ np.maximum(1 - margins, 0) ** (1 + self.squared))
        self.value, self.stretch = penalty + losses, 1.0
        if least > 0 and penalty < self.value * least**2:
            # Stretched until no row falls short, a separating plane serves any large C.
            self.value, self.stretch = penalty / least**2, 1 / least
        dual = self.beta @ (self.target + self.residual) / 2
        # A gap below the rounding of the products proves nothing.
        rounding = 2.0**-52 * (np.abs(self.beta) @ self.kernel.lengths) ** 2 / n_rows
        self.gap = float((abs(self.value - dual) + rounding) / abs(self.value))
