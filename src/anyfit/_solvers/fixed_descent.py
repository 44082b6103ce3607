"""Minimising a linear objective as the textbook does: by a fixed step, on the data as given."""

from dataclasses import replace

from anyfit._backend import Array
from anyfit._solvers.descent import descend
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.preconditioner import Columns, Preconditioner, newton_decrement
from anyfit._solvers.scales import column_scales
from anyfit._solvers.stopping import Solution, Stopping


class NewtonGap:
    """How far an objective on the data as given is above its optimum, by a Newton step."""

    def __init__(self, objective: LinearObjective, phase: float = 0.5) -> None:
        self.objective, self.phase = objective, phase
        self.preconditioner: Preconditioner | None = None
        self.inverse: Array = None

    def __call__(self, params: Array, gradient: Array) -> float:
        if self.preconditioner is None:
            columns = Columns.of(self.objective, column_scales(self.objective.rows), self.phase)
            self.preconditioner = Preconditioner(self.objective, columns)
        if self.inverse is None or not self.objective.loss.quadratic:
            self.inverse = self.preconditioner.at(params)
        return newton_decrement(self.objective.device, self.inverse, gradient) / 2


def descend_fixed(
    objective: LinearObjective,
    learning_rate: float,
    stopping: Stopping,
    *,
    evaluate: Array = None,
    floor: float = 0.0,
    phase: float = 0.5,
) -> Solution:
    """Full-batch steps of one size, from zero. `evaluate` is a quicker form of the objective."""
    rows = objective.rows
    objective = replace(objective, rows=rows.in_float64() if rows.is_sparse else rows)
    return descend(
        evaluate or replace(objective, rows=objective.rows.settled()),
        lambda params, _, gradient: params - learning_rate * gradient,
        NewtonGap(objective, phase),
        objective.zeros(),
        stopping,
        floor=floor,
    )
