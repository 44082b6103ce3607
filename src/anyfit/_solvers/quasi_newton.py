"""L-BFGS, started from an estimate of the inverse Hessian that is renewed as the fit moves."""

import math

from anyfit._backend import Array, check_cancelled
from anyfit._solvers.memory import Memory
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.preconditioner import Preconditioner
from anyfit._solvers.stopping import Solution, Stopping

FULL_POLISH = 2


def minimise(
    objective: LinearObjective,
    preconditioner: Preconditioner,
    params: Array,
    stopping: Stopping,
    polish: int = 0,
) -> Solution:
    """Stop when the estimated gap to the optimum is within `tol` of the objective.

    A small problem is solved beyond that, by up to `polish` more powers of `tol`.
    """
    tol = working_tolerance(objective, stopping.tol, polish)
    return _iterate(_Search(objective, preconditioner, params), stopping, tol)


def _iterate(search: "_Search", stopping: Stopping, tol: float) -> Solution:
    objective, preconditioner = search.objective, search.preconditioner
    # Far from the optimum curvature changes fast. Near it, an estimate is kept until it has paid.
    patience = 1.5 * preconditioner.cost if search.inherited else min(preconditioner.cost / 2, 3)
    quadratic, initial = objective.loss.quadratic, search.value
    promised = max(stopping.tol, 1e-10)
    # Squared error may reach zero, where no gap is small in proportion.
    floor = tol * initial if quadratic else 0.0
    # An exact fit goes on finding gains in its own rounding.
    rounding = 1e-14 * initial if quadratic else 0.0
    history: list[float] = []
    renewed, next_check, finished, trouble = 0, 0.0, False, None
    with stopping.steps() as steps:
        for step in steps:
            check_cancelled()
            value = search.value
            if not finished:
                wait = max(1, patience, min(25, 0.7 * renewed))
                if step >= renewed + wait and not quadratic:
                    search.renew()
                    renewed = step
                direction, descent = search.direction()
                # Slow progress hides a large gap, so look further back the longer the fit has run.
                recent = history[-1 - step // 8] - value if history else math.inf
                if preconditioner.n_grams:
                    recent = math.sqrt(abs(descent * recent))
                hidden = preconditioner.hidden_gap(search.gradient)
                arrived = max(descent, recent) <= tol * (value + floor) + rounding * (step >= 8)
                if arrived and objective.loss.flat_in_parts and preconditioner.n_grams:
                    # Steps cut short by corners make the recursion timid, so ask Newton himself.
                    arrived = step >= next_check
                    if arrived:
                        hidden, renewed = max(hidden, search.newton_gap()), step
                        direction, descent = search.direction()
                        next_check = step + preconditioner.cost
                if stopping.early and arrived and hidden <= promised * value:
                    return Solution(search.params, history)
                enough = promised * (value + 1e-10 * initial) + rounding
                if not search.advance(direction, descent):
                    finished = True
                    if max(descent / 2, hidden) > enough:
                        moved, descent = search.retry()
                        finished = not moved
                        trouble = (
                            STALLED if finished and max(descent / 2, hidden) > enough else None
                        )
                elif objective.penalty == 0 and not quadratic and search.value < 1e-12 * initial:
                    finished, trouble = True, _SEPARABLE
            history.append(value)
            if finished and stopping.early:
                return Solution(search.params, history, trouble)
    return Solution(search.params, history, stopping.out_of_steps("Raise max_iter, or lower C"))


STALLED = (
    "stopped short of tol: rounding hides any further gain. Look for extreme values in X, "
    "raise tol, or lower C."
)
_SEPARABLE = (
    "has no optimum: the classes are separable, so its weights would grow without end. "
    "Use a finite C."
)


def working_tolerance(objective: LinearObjective, tol: float, polish: int = FULL_POLISH) -> float:
    """`tol` for a large problem, and a higher power for a small one, where digits are cheap."""
    rows = objective.rows
    values = rows.X.values.shape[0] if rows.is_sparse else rows.n_rows * rows.n_columns
    decades = math.log10(1 + values * objective.n_outputs)
    return min(tol, 1.0) ** max(1.0, min(1.0, 3 - decades / 2) + polish)


class _Search:
    """The point reached, and what has been learned of the curvature on the way."""

    def __init__(
        self, objective: LinearObjective, preconditioner: Preconditioner, params: Array
    ) -> None:
        self.xp = objective.device.xp
        self.objective = objective if preconditioner.bulk.wild is None else objective.in_float64()
        self.preconditioner, self.params = preconditioner, params
        self.inherited = preconditioner.inherited
        self.value, self.gradient = self.objective(params)
        self.memory = Memory(objective.device, math.prod(params.shape))
        self.inverse = preconditioner.at(params, uniform=not bool(self.xp.any(params[:, :-1] != 0)))

    def renew(self) -> None:
        self.inverse = self.preconditioner.at(self.params)
        if self.preconditioner.n_grams == self.objective.n_outputs == 1:
            self.memory.clear()  # the next step is Newton's own

    def newton_gap(self) -> float:
        self.renew()
        return float(self.xp.sum(self.gradient * self.inverse(self.gradient))) / 2

    def direction(self) -> tuple[Array, float]:
        """The next step, and how fast the objective falls along it."""
        step = self.memory.solve(self.inverse, self.gradient)
        return -step, float(self.xp.sum(self.gradient * step))

    def advance(self, direction: Array, descent: float) -> bool:
        """Take a step that gains enough. False if no gain can be told from rounding."""
        resolution = float(self.xp.finfo(self.objective.rows.dtype).eps) * self.value
        length = 1.0
        while resolution < length * descent < math.inf:
            move = length * direction
            value, gradient = self.objective(self.params + move)
            if value < self.value - 1e-4 * length * descent:
                self.memory.add(move, gradient - self.gradient)
                self.params, self.value, self.gradient = self.params + move, value, gradient
                return True
            # The minimum of the parabola through both ends, kept within reason.
            shrink = length * descent / (2 * (value - self.value + length * descent))
            length *= min(shrink, 0.5) if shrink > 0.1 else 0.1
        return False

    def retry(self) -> tuple[bool, float]:
        """Rule out stale curvature and float32's rounding. Returns `advance` and the descent."""
        self.objective = self.objective.in_float64()
        self.value, self.gradient = self.objective(self.params)
        self.memory.clear()
        self.renew()
        direction, descent = self.direction()
        return self.advance(direction, descent), descent
