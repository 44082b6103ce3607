"""The primal problem of the linear SVMs, one output at a time.

Each round minimises a smooth objective on the rows near or inside the margin, and then checks all.
The hinge is smoothed over a width that shrinks, with each row's corner moved by its multiplier:
an augmented Lagrangian, which reaches the exact hinge while the width is still moderate.
"""

import math
from dataclasses import replace

from anyfit._backend import Array
from anyfit._solvers.losses import SmoothedHingeLoss, SquaredHingeLoss
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.preconditioner import Preconditioner
from anyfit._solvers.quasi_newton import minimise, working_tolerance
from anyfit._solvers.stopping import Solution, Stopping

# Rows this far beyond the margin sit a round out.
_SPARE_MARGIN = 0.5
# With fewer values than this, leaving rows out saves nothing.
_SMALL_DATA = 200_000
# Rounds without a gain after which rounding must be in the way.
_PATIENCE = 8


def solve_primal(
    objective: LinearObjective, mean: Array, variance: Array, stopping: Stopping, phase: float
) -> Solution:
    """`objective` has the hinge or the squared hinge. A step of `stopping` is one round."""
    space, rows = objective.space, objective.rows
    params, initial = objective.zeros(), float(objective.n_outputs)
    large = rows.n_rows * rows.n_columns > _SMALL_DATA
    tol = stopping.tol
    if not large:
        tol = min(tol, max(working_tolerance(objective, tol), 1e-9))
    else:
        # One rough fit of all outputs, sharing its passes, shows which rows are far out.
        rough = replace(objective, loss=SquaredHingeLoss())
        start = Stopping(stopping.name, 8, 0.03)
        params = minimise(
            rough, Preconditioner(rough, mean, variance, phase), params, start, False
        ).params
    machines = [
        _Machine(objective, k, params[k : k + 1, :], (mean, variance, phase), large)
        for k in range(objective.n_outputs)
    ]
    history, value = [], initial
    with stopping.steps() as steps:
        for _ in steps:
            history.append(value)
            if busy := [machine for machine in machines if machine.is_busy(tol)]:
                space.fold(lambda machine: machine.advance(tol), busy)
            value = sum(machine.best_value for machine in machines)
            if stopping.early and not any(machine.is_busy(tol) for machine in machines):
                break
    trouble = None
    if stopping.early and any(machine.gap > max(stopping.tol, 1e-9) for machine in machines):
        trouble = f"did not converge in {len(history)} rounds. Raise max_iter or tol, or lower C."
    return Solution(space.xp.concat([machine.best for machine in machines]), history, trouble)


class _Machine:
    """One class against the rest."""

    def __init__(
        self,
        objective: LinearObjective,
        output: int,
        params: Array,
        scales: tuple[Array, Array, float],
        large: bool,
    ) -> None:
        space, rows = objective.space, objective.rows
        self.objective, self.scales, self.large = replace(objective, n_outputs=1), scales, large
        self.squared = isinstance(objective.loss, SquaredHingeLoss)
        self.signs = 2 * space.wide(rows.y == output + (objective.n_outputs == 1)) - 1
        self.shares = space.full(rows.n_rows, 1.0) if rows.weight is None else rows.weight
        self.shares = self.shares / rows.total_weight
        self.params = self.best = params
        self.multipliers, self.width = 0 * self.signs, 1.0
        self.near = self._shortfalls() > -_SPARE_MARGIN
        #: The estimated distance from the optimum, as a share of the objective.
        self.gap, self.best_value, self.idle = math.inf, math.inf, 0

    def is_busy(self, tol: float) -> bool:
        return self.gap > tol and self.idle < _PATIENCE

    def _shortfalls(self) -> Array:
        rows, W = self.objective.rows, self.params[:, :-1]
        z = rows.space.wide(rows.map(lambda block: block.times(W)[0, :]))
        return 1 - self.signs * (z + self.params[0, -1])

    def _round_objective(self) -> tuple[LinearObjective, Array]:
        """The smooth objective on the near rows, and a mask of the rows that it leaves out."""
        whole, xp = self.objective, self.objective.space.xp
        if self.squared:
            objective = replace(
                whole, rows=replace(whole.rows, y=whole.space.cast(self.signs > 0, xp.int64))
            )
        else:
            y = xp.stack([self.signs, self.width * self.multipliers], axis=1)
            objective = replace(
                whole, rows=replace(whole.rows, y=y), loss=SmoothedHingeLoss(self.width)
            )
        chosen = xp.nonzero(self.near)[0]
        if not (self.large and 0 < chosen.shape[0] < whole.rows.n_rows / 2):
            return objective, xp.zeros_like(self.near)
        rows = objective.rows.take(chosen)
        penalty = whole.penalty * whole.rows.total_weight / rows.total_weight
        return replace(objective, rows=rows, penalty=penalty), ~self.near

    def advance(self, tol: float) -> int:
        """One round."""
        whole, xp = self.objective, self.objective.space.xp
        objective, left_out = self._round_objective()
        preconditioner = Preconditioner(objective, *self.scales)
        inner = max(tol / 4, min(self.gap, 0.1) * (0.01 if self.squared else 0.2))
        solution = minimise(objective, preconditioner, self.params, Stopping("", 500, inner), False)
        self.params = solution.params

        u = self._shortfalls()
        losses = xp.maximum(u, 0.0) ** (2 if self.squared else 1)
        value = float(self.shares @ losses + whole.penalty * xp.sum(self.params[:, :-1] ** 2) / 2)
        # The duality gap is what the smooth objective misses, plus its own gap.
        missed = xp.where(left_out, losses, 0.0)
        if not self.squared:
            pulls = xp.minimum(xp.maximum(self.multipliers + u / self.width, 0.0), 1.0)
            self.multipliers = xp.where(left_out, 0.0, pulls)
            missed = losses - self.multipliers * u
        unsolved = inner if solution.trouble is None else self.gap
        gap = float(self.shares @ missed) / value + unsolved
        # A narrower corner takes fewer rounds, but each is harder.
        if solution.trouble is None and (
            gap > self.gap / 2 or (preconditioner.n_grams and self.width > 0.03)
        ):
            self.width = max(0.3 * self.width, 1e-4)
        gained = gap < 0.9 * self.gap or value < self.best_value * (1 - tol)
        self.gap, self.idle = min(gap, self.gap), 0 if gained else self.idle + 1
        if value <= self.best_value:
            self.best, self.best_value = self.params, value
        # While rows that were left out prove to matter, none is dropped.
        near = (u > -_SPARE_MARGIN) | (self.multipliers > 0)
        self.near = near | self.near if bool(xp.any(left_out & (u > 0))) else near
        return 0
