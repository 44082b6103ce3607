"""L-BFGS, started from an estimate of the inverse Hessian that is renewed as the fit moves."""

import math
from collections import deque

from anyfit._backend import Array
from anyfit._backend.threads import checkpoint
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.preconditioner import Preconditioner
from anyfit._solvers.stopping import Solution, Stopping

_MEMORY = 20

# A move, the change of gradient that it made, and their product.
_Pair = tuple[Array, Array, float]


def minimise(
    objective: LinearObjective,
    preconditioner: Preconditioner,
    params: Array,
    stopping: Stopping,
    polish: bool = True,
) -> Solution:
    """Stop when the estimated gap to the optimum is within `tol` of the objective.

    With `polish`, a small problem is solved beyond that.
    """
    # Far from the optimum curvature changes fast. Near it, an estimate is kept until it has paid.
    patience = (
        preconditioner.cost / 2 if preconditioner.inherited else min(preconditioner.cost / 2, 3)
    )
    search = _Search(objective, preconditioner, params)
    quadratic, initial = objective.loss.quadratic, search.value
    tol = working_tolerance(objective, stopping.tol) if polish else stopping.tol
    promised = max(stopping.tol, 1e-10)
    # Squared error may reach zero, where no gap is small in proportion.
    floor = tol * initial if quadratic else 0.0
    history: list[float] = []
    renewed, next_check, finished, trouble = 0, 0.0, False, None
    with stopping.steps() as steps:
        for step in steps:
            checkpoint()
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
                arrived = max(descent, recent) <= tol * (value + floor)
                if arrived and objective.loss.flat_in_parts and preconditioner.n_grams:
                    # Steps cut short by corners make the recursion timid, so ask Newton himself.
                    arrived = step >= next_check
                    if arrived:
                        hidden, renewed = max(hidden, search.newton_gap()), step
                        direction, descent = search.direction()
                        next_check = step + preconditioner.cost
                if stopping.early and arrived and hidden <= promised * value:
                    return Solution(search.params, history)
                enough = promised * (value + 1e-10 * initial)
                if not search.advance(direction, descent):
                    finished = True
                    if max(descent / 2, hidden) > enough:
                        moved, descent = search.retry()
                        finished = not moved
                        trouble = (
                            _STALLED if finished and max(descent / 2, hidden) > enough else None
                        )
                elif objective.penalty == 0 and not quadratic and search.value < 1e-12 * initial:
                    finished, trouble = True, _SEPARABLE
            history.append(value)
            if finished and stopping.early:
                return Solution(search.params, history, trouble)
    return Solution(search.params, history, stopping.out_of_steps("Raise max_iter, or lower C"))


_STALLED = (
    "stopped short of tol: rounding hides any further gain. Look for extreme values in X, "
    "raise tol, or lower C."
)
_SEPARABLE = (
    "has no optimum: the classes are separable, so its weights would grow without end. "
    "Use a finite C."
)


def working_tolerance(objective: LinearObjective, tol: float) -> float:
    """`tol` for a large problem, and down to `tol ** 3` for a small one, where digits are cheap."""
    rows = objective.rows
    values = rows.X.values.shape[0] if rows.is_sparse else rows.n_rows * rows.n_columns
    decades = math.log10(1 + values * objective.n_outputs)
    return min(tol, 1.0) ** min(3.0, max(1.0, (10 - decades) / 2))


class _Search:
    """The point reached, and what has been learned of the curvature on the way."""

    def __init__(
        self, objective: LinearObjective, preconditioner: Preconditioner, params: Array
    ) -> None:
        self.xp = objective.space.xp
        self.objective = objective if preconditioner.bulk.wild is None else objective.wide()
        self.preconditioner, self.params = preconditioner, params
        self.value, self.gradient = self.objective(params)
        self.pairs: deque[_Pair] = deque(maxlen=_MEMORY)
        self.inverse = preconditioner.at(params, uniform=not bool(self.xp.any(params[:, :-1] != 0)))

    def renew(self) -> None:
        self.inverse = self.preconditioner.at(self.params)
        if self.preconditioner.n_grams == self.objective.n_outputs == 1:
            self.pairs.clear()  # the next step is Newton's own

    def newton_gap(self) -> float:
        self.renew()
        return float(self.xp.sum(self.gradient * self.inverse(self.gradient))) / 2

    def direction(self) -> tuple[Array, float]:
        """The two-loop recursion's direction, and how fast the objective falls along it."""
        total, shares = self.xp.sum, []
        direction = -self.gradient
        for move, change, bend in reversed(self.pairs):
            shares.append(total(move * direction) / bend)
            direction -= shares[-1] * change
        direction = self.inverse(direction)
        if self.pairs:
            _, change, bend = self.pairs[-1]
            direction *= bend / total(change * self.inverse(change))
        for move, change, bend in self.pairs:
            direction += (shares.pop() - total(change * direction) / bend) * move
        return direction, -float(total(self.gradient * direction))

    def advance(self, direction: Array, descent: float) -> bool:
        """Take a step that gains enough. False if no gain can be told from rounding."""
        resolution = float(self.xp.finfo(self.objective.rows.dtype).eps) * self.value
        length = 1.0
        while resolution < length * descent < math.inf:
            move = length * direction
            value, gradient = self.objective(self.params + move)
            if value < self.value - 1e-4 * length * descent:
                change = gradient - self.gradient
                if (bend := float(self.xp.sum(move * change))) > 0:
                    self.pairs.append((move, change, bend))
                self.params, self.value, self.gradient = self.params + move, value, gradient
                return True
            # The minimum of the parabola through both ends, kept within reason.
            shrink = length * descent / (2 * (value - self.value + length * descent))
            length *= min(shrink, 0.5) if shrink > 0.1 else 0.1
        return False

    def retry(self) -> tuple[bool, float]:
        """Rule out stale curvature and float32's rounding. Returns `advance` and the descent."""
        self.objective = self.objective.wide()
        self.value, self.gradient = self.objective(self.params)
        self.pairs.clear()
        self.renew()
        direction, descent = self.direction()
        return self.advance(direction, descent), descent
