"""The primal problem of the linear SVMs, one output at a time.

Each round minimises a smooth objective on the rows near or inside the margin, and then checks all.
The hinge is smoothed over a width that shrinks, with each row's corner moved by its multiplier:
an augmented Lagrangian, which reaches the exact hinge while the width is still moderate.
"""

import math
from dataclasses import replace

from anyfit._backend import Array, Cost, clip, map_reduce, row_sums, to_host
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.lbfgs import STALLED, minimise, working_tolerance
from anyfit._solvers.losses import SmoothedHingeLoss, SquaredHingeLoss
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.preconditioner import Columns, Preconditioner
from anyfit._solvers.stopping import Solution, Stopping

# The columns of a row's state.
SIGN, MULTIPLIER, SHORTFALL, LEFT_OUT = range(4)
# Rows this far beyond the margin sit a round out.
_SPARE_MARGIN = 0.5
# With fewer values than this, leaving rows out saves nothing.
_SMALL_DATA = 200_000
# Rounds without a gain after which rounding must be in the way.
_PATIENCE = 8


def target_gap(objective: LinearObjective, stopping: Stopping) -> float:
    """`tol`, or less for a small problem."""
    if objective.rows.n_rows * objective.rows.n_columns > _SMALL_DATA:
        return stopping.tol
    return min(stopping.tol, max(working_tolerance(objective, stopping.tol), 1e-9))


def _is_launch_bound(objective: LinearObjective) -> bool:
    """Whether a smooth objective is quicker solved whole, since passes cost less than rounds."""
    rows, profile = objective.rows, objective.device.profile
    if objective.device.on_host or not isinstance(objective.loss, SquaredHingeLoss):
        return False
    values = rows.X.values.shape[0] if rows.is_sparse else rows.n_rows * rows.n_columns
    a_round = Cost(launches=400 * objective.n_outputs)
    return profile.seconds(Cost(bytes=8 * values)) < profile.seconds(a_round)


def solve_primal(objective: LinearObjective, columns: Columns, stopping: Stopping) -> Solution:
    """`objective` has the hinge or the squared hinge. A step of `stopping` is one round."""
    device, rows = objective.device, objective.rows
    params, initial = objective.zeros(), float(objective.n_outputs)
    large, tol = rows.n_rows * rows.n_columns > _SMALL_DATA, target_gap(objective, stopping)
    if large and stopping.early and _is_launch_bound(objective):
        whole = replace(stopping, tol=tol / 4)
        return minimise(objective, Preconditioner(objective, columns), params, whole)
    if large:
        # One rough fit of all outputs, sharing its passes, shows which rows are far out.
        rough = replace(objective, loss=SquaredHingeLoss())
        start = Stopping(stopping.name, 8, 0.03)
        params = minimise(rough, Preconditioner(rough, columns), params, start).params
    machines = [
        _Machine(objective, k, params[k : k + 1, :], columns, large)
        for k in range(objective.n_outputs)
    ]
    # Rows that are not in memory are read by one machine at a time, on all cores. Few rows leave
    # threads nothing to do but wait for the GIL.
    together = rows.resident and rows.n_rows * rows.n_columns > 5 * _SMALL_DATA
    history, value = [], initial
    with stopping.steps() as steps:
        for _ in steps:
            history.append(value)
            if busy := [machine for machine in machines if machine.is_busy(tol)]:
                map_reduce(device, lambda machine: machine.advance(tol), busy, parallel=together)
            value = sum(machine.best_value for machine in machines)
            if stopping.early and not any(machine.is_busy(tol) for machine in machines):
                break
    trouble = None
    if stopping.early and any(machine.gap > max(stopping.tol, 1e-9) for machine in machines):
        cut_short = stopping.out_of_steps("Raise max_iter or tol, or lower C")
        trouble = cut_short if len(history) == stopping.max_iter else STALLED
    return Solution(device.xp.concat([machine.best for machine in machines]), history, trouble)


class _Machine:
    """One class against the rest. What it knows of each row is kept as that row's y."""

    def __init__(
        self,
        objective: LinearObjective,
        output: int,
        params: Array,
        columns: Columns,
        large: bool,
    ) -> None:
        device, winner = objective.device, output + (objective.n_outputs == 1)
        self.objective, self.columns = replace(objective, n_outputs=1), columns
        self.squared = isinstance(objective.loss, SquaredHingeLoss)
        self.params = self.best = params
        self.width = 1.0
        #: The estimated distance from the optimum, as a share of the objective.
        self.gap, self.best_value, self.idle = math.inf, math.inf, 0

        def first_state(block: Block) -> Array:
            signs = 2 * device.float64(block.y == winner) - 1
            return device.xp.stack(
                [signs, 0 * signs, _shortfalls(block, signs, params), 0 * signs], axis=1
            )

        self.rows = objective.rows.rewritten(first_state)
        #: The rows for the next round; None where no copy of them is to be made.
        self.near = (
            self.rows.y[:, SHORTFALL] > -_SPARE_MARGIN if large and self.rows.resident else None
        )

    def is_busy(self, tol: float) -> bool:
        return self.gap > tol and self.idle < _PATIENCE

    def _round_objective(self) -> LinearObjective:
        """The smooth objective on the near rows. Notes which rows it leaves out."""
        whole, device, rows = self.objective, self.objective.device, self.rows
        if self.near is not None:
            chosen = device.xp.nonzero(self.near)[0]
            few = 0 < chosen.shape[0] < rows.n_rows / 2
            rows.y[:, LEFT_OUT] = device.float64(~self.near) * float(few)
            rows = rows.take(chosen) if few else rows
        penalty = whole.penalty * whole.rows.total_weight / rows.total_weight
        if self.squared:
            rows = rows.each_part(
                lambda part: replace(part, y=device.cast(part.y[:, SIGN] > 0, device.xp.int64))
            )
        loss = whole.loss if self.squared else SmoothedHingeLoss(self.width)
        return replace(whole, rows=rows, penalty=penalty, loss=loss)

    def _check_all_rows(self) -> tuple[float, float]:
        """Update the multipliers. Returns the mean loss, and how much of it the round missed."""
        xp, params, width, squared = self.objective.device.xp, self.params, self.width, self.squared

        def next_state(block: Block) -> Array:
            signs, multipliers, _, left_out = xp.unstack(block.y, axis=1)
            u = _shortfalls(block, signs, params)
            pulls = clip(block.device, multipliers + u / width, 0.0, 1.0)
            return xp.stack(
                [signs, pulls * (1 - left_out) * float(not squared), u, left_out], axis=1
            )

        def sums(part: Rows) -> Array:
            _, multipliers, u, left_out = xp.unstack(part.y, axis=1)
            losses = clip(part.device, u, 0.0) ** (2 if squared else 1)
            both = xp.stack([losses, losses * left_out if squared else losses - multipliers * u])
            return row_sums(part.device, both if part.weight is None else both * part.weight)

        self.rows = self.rows.rewritten(next_state)
        loss, missed = to_host(self.rows.by_part(sums)) / self.objective.rows.total_weight
        return float(loss), float(missed)

    def advance(self, tol: float) -> int:
        """One round."""
        xp, objective = self.objective.device.xp, self._round_objective()
        preconditioner = Preconditioner(objective, self.columns)
        inner = max(tol / 4, min(self.gap, 0.1) * (0.01 if self.squared else 0.2))
        solution = minimise(objective, preconditioner, self.params, Stopping("", 500, inner))
        self.params = solution.params

        loss, missed = self._check_all_rows()
        value = loss + self.objective.penalty * float(xp.sum(self.params[:, :-1] ** 2)) / 2
        # The duality gap is what the smooth objective misses, plus its own gap.
        gap = missed / value + (inner if solution.trouble is None else self.gap)
        # A narrower corner takes fewer rounds, but each is harder.
        affordable = preconditioner.n_grams and self.width > 0.03
        if solution.trouble is None and (gap > self.gap / 2 or affordable):
            self.width = max(0.3 * self.width, 1e-4)
        gained = gap < 0.9 * self.gap or value < self.best_value * (1 - tol)
        self.gap, self.idle = min(gap, self.gap), 0 if gained else self.idle + 1
        if value <= self.best_value:
            self.best, self.best_value = self.params, value
        if self.near is not None:
            _, multipliers, u, left_out = xp.unstack(self.rows.y, axis=1)
            near = (u > -_SPARE_MARGIN) | (multipliers > 0)
            # While rows that were left out prove to matter, none is dropped.
            self.near = near | self.near if bool(xp.any(left_out * u > 0)) else near
        return 0


def _shortfalls(block: Block, signs: Array, params: Array) -> Array:
    return 1 - signs * (block.device.float64(block.times(params[:, :-1])[0, :]) + params[0, -1])
