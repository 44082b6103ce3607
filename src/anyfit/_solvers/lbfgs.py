"""L-BFGS, started from an estimate of the inverse Hessian that is renewed as the fit moves."""

import math

from anyfit._backend import Array, check_cancelled, dot, to_floats
from anyfit._solvers.lbfgs_history import History
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.preconditioner import Preconditioner, newton_decrement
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
    descent = math.inf
    renewed, next_check, finished, trouble = 0, 0.0, False, None

    def renewal_due(step: int) -> bool:
        # Where the next step may well be the last, an estimate waits for that to fail.
        nearly_there = descent <= 30 * tol * search.value
        wait = max(1, patience, min(25, 0.7 * renewed)) + nearly_there
        return not quadratic and step >= renewed + wait

    with stopping.steps() as steps:
        for step in steps:
            check_cancelled()
            value = search.value
            if not finished:
                if renewal_due(step):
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
                        hidden, renewed = max(hidden, search.newton_gap(renewed < step)), step
                        direction, descent = search.direction()
                        next_check = step + preconditioner.cost
                if stopping.early and arrived and hidden <= promised * value:
                    return Solution(search.params, history)
                enough = promised * (value + 1e-10 * initial) + rounding
                if not search.advance(direction, descent, renewal_due(step + 1)):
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
        self.device = device = objective.device
        self.objective = objective if preconditioner.bulk.wild is None else objective.in_float64()
        self.preconditioner, self.params = preconditioner, params
        self.inherited = preconditioner.inherited
        terms, self.gradient = self.objective.evaluate(params)
        loss, squares, moved = to_floats(device, *terms, device.xp.any(params[:, :-1] != 0))
        self.value = self.objective.value(loss, squares)
        #: The first length that the next line search tries.
        self.length = 1.0
        self.history = History(device, math.prod(params.shape))
        self.inverse = preconditioner.at(params, uniform=not moved)
        #: Where reading a number costs a wait, the next direction is found along with each value.
        self.looks_ahead = device.profile.wait > 0
        self.next: tuple[Array, float] | None = None
        #: Whether a fresh estimate gives Newton's own step, which the history could only spoil.
        self.newton = preconditioner.n_grams == objective.n_outputs == 1

    def renew(self) -> None:
        self.inverse, self.next = self.preconditioner.at(self.params), None
        if self.newton:
            self.history.clear()

    def newton_gap(self, stale: bool) -> float:
        if stale:
            self.renew()
        return newton_decrement(self.device, self.inverse, self.gradient) / 2

    def direction(self) -> tuple[Array, float]:
        """What to subtract from the parameters, and how fast the objective falls along it."""
        if self.next is None:
            direction = self.history.solve(self.inverse, self.gradient)
            self.next = direction, float(dot(self.device, self.gradient, direction))
        return self.next

    def advance(self, direction: Array, descent: float, renewal_next: bool = False) -> bool:
        """Take a step that gains enough. False if no gain can be told from rounding."""
        device, history, length = self.device, self.history, self.length
        resolution = float(device.xp.finfo(self.objective.rows.dtype).eps) * self.value
        remembers = not (renewal_next and self.newton)
        looks_ahead = self.looks_ahead and not renewal_next
        while resolution < length * descent < math.inf:
            step = direction if length == 1 else length * direction
            params = self.params - step
            terms, gradient = self.objective.evaluate(params)
            # Both are negated, which leaves the pair's meaning as it is.
            change = self.gradient - gradient
            wanted = [history.add(step, change) if remembers else dot(device, step, change)]
            if looks_ahead:
                ahead = history.solve(self.inverse, gradient)
                wanted.append(dot(device, gradient, ahead))
            loss, squares, curvature, *descent_ahead = to_floats(device, *terms, *wanted)
            value = self.objective.value(loss, squares)
            if value < self.value - 1e-4 * length * descent:
                self.params, self.value, self.gradient, self.next = params, value, gradient, None
                # Far from the optimum, one Newton step falls about as short as the last one did.
                best = length**2 * descent / curvature if curvature > 0 else 1.0
                self.length = min(best, 2.0) if best > 1.15 and not remembers else 1.0
                if not (remembers and curvature > 0):
                    history.clear()
                elif looks_ahead:
                    self.next = ahead, descent_ahead[0]
                return True
            if remembers:
                history.retract()
            # The minimum of the parabola through both ends, kept within reason.
            shrink = length * descent / (2 * (value - self.value + length * descent))
            length *= min(shrink, 0.5) if shrink > 0.1 else 0.1
        history.clear()
        self.length = 1.0
        return False

    def retry(self) -> tuple[bool, float]:
        """Rule out stale curvature and float32's rounding. Returns `advance` and the descent."""
        self.objective = self.objective.in_float64()
        self.value, self.gradient = self.objective(self.params)
        self.renew()
        direction, descent = self.direction()
        return self.advance(direction, descent), descent
