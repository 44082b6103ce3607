"""Minimising a linear objective by our own choice of origin, precision and steps."""

from dataclasses import replace

import numpy as np

from anyfit._backend import Array, times_rows, to_host
from anyfit._solvers.lbfgs import FULL_POLISH, minimise
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.preconditioner import Columns, Preconditioner
from anyfit._solvers.row_space import RowSpace
from anyfit._solvers.scales import Scales, column_scales, origin_for
from anyfit._solvers.stopping import Solution, Stopping

# Up to this many values, float64 costs no time worth saving.
_SMALL_DATA = 200_000


def well_posed(
    objective: LinearObjective, phase: float = 0.5
) -> tuple[LinearObjective, Columns, Array | None]:
    """The objective on rows that lose no digits, with their columns' scales and new origin."""
    rows, xp = objective.rows, objective.device.xp
    scales = column_scales(rows)
    mean, variance, origin = scales.centre, scales.variance, origin_for(rows, scales)
    movable = objective.fit_intercept and not rows.is_sparse
    small = rows.n_rows * rows.n_columns <= _SMALL_DATA
    if small or rows.is_sparse or (origin is not None and not movable):
        rows = rows.in_float64()
    if origin is not None and movable:
        # Shifting shrinks the values, but not the errors that they came with.
        growth = to_host(xp.hypot(xp.sqrt(variance), mean) / xp.sqrt(variance))
        rounding = np.fmin(rows.rounding * growth, 1.0)
        rows, mean = replace(rows.converted(lambda X: X - origin), rounding=rounding), mean - origin
    else:
        origin = None
    if (unit := rows.n_rows / rows.total_weight) != 1:
        # Weights in any unit, with a mean of one, are safe in float32.
        rows = rows.each_part(lambda part: replace(part, weight=unit * part.weight))
    posed = replace(objective, rows=rows.settled())
    return posed, Columns.of(posed, Scales(mean, variance), phase), origin


class FreeDescent:
    """Minimising by our own choice of steps, on the same rows under one penalty after another.

    Each solve starts from the last one's solution and curvature, and the first from zero weights.
    """

    def __init__(self, objective: LinearObjective, intercepts: Array, phase: float = 0.5) -> None:
        posed, columns, self.origin = well_posed(objective, phase)
        self.preconditioner = Preconditioner(posed, columns)
        self.params = posed.zeros()
        self.params[:, -1] = float(objective.fit_intercept) * intercepts

    def solve(self, penalty: float, stopping: Stopping, polish: int = FULL_POLISH) -> Solution:
        """The solution is for rows measured from `origin`."""
        preconditioner = self.preconditioner
        if penalty != preconditioner.objective.penalty:
            preconditioner.change_penalty(penalty)
        solution = minimise(preconditioner.objective, preconditioner, self.params, stopping, polish)
        self.params = solution.params
        return solution


class WideDescent(FreeDescent):
    """For wide rows. Most steps are taken in the rows' own span, where they cost far less."""

    def __init__(self, objective: LinearObjective, intercepts: Array, phase: float = 0.5) -> None:
        super().__init__(objective, intercepts, phase)
        posed = self.preconditioner.objective
        self.wide, xp = RowSpace(posed.rows), posed.device.xp
        # The jitter lets rows repeat. The last steps, on the rows themselves, undo it.
        squares = xp.linalg.diagonal(self.wide.products(self.wide.dtype))
        self.factor = self.wide.factor(1e-6 * (squares + xp.mean(squares)))
        if self.factor:
            X = posed.device.copy(self.factor.R.T)
            rows = replace(posed.rows, X=X, dtype=X.dtype, n_columns=X.shape[1], rounding=0.0)
            self.inner = FreeDescent(replace(posed, rows=rows), intercepts, phase)

    def solve(self, penalty: float, stopping: Stopping, polish: int = FULL_POLISH) -> Solution:
        if not self.factor:
            return super().solve(penalty, stopping, polish)
        first = self.inner.solve(penalty, replace(stopping, tol=stopping.tol / 100), 0)
        V, level = first.params[:, :-1], first.params[:, -1:]
        if self.inner.origin is not None:
            level = level - V @ self.wide.device.float64(self.inner.origin)[:, None]
        W = self.wide.combine(
            times_rows(self.wide.device, V, self.wide.device.float64(self.factor.inverse))
        )
        self.params = self.wide.device.xp.concat([W, level], axis=1)
        if len(first.history) == stopping.max_iter:
            return replace(first, params=self.params)
        left = replace(stopping, max_iter=stopping.max_iter - len(first.history), verbose=False)
        last = super().solve(penalty, left, polish)
        return replace(last, history=first.history + last.history)
