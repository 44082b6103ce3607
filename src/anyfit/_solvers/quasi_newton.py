"""L-BFGS, started from an estimate of the inverse Hessian that is renewed as the fit moves."""

import math
from collections import deque

from anyfit._backend import Array
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.preconditioner import Inverse, Preconditioner
from anyfit._solvers.stopping import Solution, Stopping

_MEMORY = 20

# A move, the change of gradient that it made, and their product.
_Pair = tuple[Array, Array, float]


def minimise(
    objective: LinearObjective,
    preconditioner: Preconditioner,
    params: Array,
    stopping: Stopping,
) -> Solution:
    """Stop when the estimated gap to the optimum is within `tol` of the objective."""
    xp = objective.space.xp
    value, gradient = objective(params)
    initial = value
    tol = _working_tolerance(objective, stopping.tol)
    # Squared error may reach zero, where no gap is small in proportion.
    floor = tol * initial if objective.loss.quadratic else 0.0
    history: list[float] = []
    pairs: deque[_Pair] = deque(maxlen=_MEMORY)
    inverse = preconditioner.at(params, uniform=not bool(xp.any(params[:, :-1] != 0)))
    renewed, stalled = 0, False
    with stopping.steps() as steps:
        for step in steps:
            if stalled:
                history.append(value)
                continue
            wait = max(1, min(preconditioner.cost / 2, 3), min(25, 0.7 * renewed))
            if step >= renewed + wait and not objective.loss.quadratic:
                inverse, renewed = preconditioner.at(params), step
                if preconditioner.n_grams == objective.n_outputs == 1:  # now an exact Newton step
                    pairs.clear()
            direction = _direction(gradient, pairs, inverse, objective)
            descent = -float(xp.sum(gradient * direction))
            # Slow progress hides a large gap, so look further back the longer the fit has run.
            recent = history[-1 - step // 8] - value if history else math.inf
            gap = max(
                descent, math.sqrt(abs(descent * recent)) if preconditioner.n_grams else recent
            )
            if stopping.early and gap <= tol * (value + floor):
                return Solution(params, history)
            history.append(value)
            found = _line_search(objective, params, value, direction, descent)
            if found is None and descent / 2 > stopping.tol * (value + floor):
                # Before giving up, rule out stale curvature and float32's rounding.
                objective = objective.wide()
                inverse, renewed = preconditioner.at(params), step
                pairs.clear()
                value, gradient = objective(params)
                direction = -inverse(gradient)
                descent = -float(xp.sum(gradient * direction))
                found = _line_search(objective, params, value, direction, descent)
            if found is None:
                stalled = True
                if stopping.early:
                    close = descent / 2 <= max(stopping.tol, 1e-10) * (value + 1e-10 * initial)
                    return Solution(params, history, None if close else _STALLED)
                continue
            move, value, new_gradient = found
            change = new_gradient - gradient
            if (bend := float(xp.sum(move * change))) > 0:
                pairs.append((move, change, bend))
            params, gradient = params + move, new_gradient
            if objective.penalty == 0 and not objective.loss.quadratic and value < 1e-12 * initial:
                stalled = True
                if stopping.early:
                    return Solution(params, history, _SEPARABLE)
    return Solution(params, history, stopping.out_of_steps("Raise max_iter, or lower C"))


_STALLED = "stopped short of tol: rounding hides any further gain. Raise tol, or lower C."
_SEPARABLE = (
    "has no optimum: the classes are separable, so its weights would grow without end. "
    "Use a finite C."
)


def _working_tolerance(objective: LinearObjective, tol: float) -> float:
    """`tol` for a large problem, and down to `tol ** 3` for a small one, where digits are cheap."""
    rows = objective.rows
    values = rows.X.values.shape[0] if rows.is_sparse else rows.n_rows * rows.n_columns
    decades = math.log10(1 + values * objective.n_outputs)
    return min(tol, 1.0) ** min(3.0, max(1.0, (10 - decades) / 2))


def _direction(
    gradient: Array, pairs: deque[_Pair], inverse: Inverse, objective: LinearObjective
) -> Array:
    """The two-loop recursion."""
    total = objective.space.xp.sum
    shares = []
    direction = -gradient
    for move, change, bend in reversed(pairs):
        shares.append(total(move * direction) / bend)
        direction -= shares[-1] * change
    direction = inverse(direction)
    if pairs:
        _, change, bend = pairs[-1]
        direction *= bend / total(change * inverse(change))
    for move, change, bend in pairs:
        direction += (shares.pop() - total(change * direction) / bend) * move
    return direction


def _line_search(
    objective: LinearObjective, params: Array, value: float, direction: Array, descent: float
) -> tuple[Array, float, Array] | None:
    """A move that gains enough, with its value and gradient; None if no gain can be resolved."""
    resolution = float(objective.space.xp.finfo(objective.rows.dtype).eps) * value
    length = 1.0
    while resolution < length * descent < math.inf:
        move = length * direction
        new_value, gradient = objective(params + move)
        if new_value < value - 1e-4 * length * descent:
            return move, new_value, gradient
        # The minimum of the parabola through both ends, kept within reason.
        shrink = length * descent / (2 * (new_value - value + length * descent))
        length *= min(shrink, 0.5) if shrink > 0.1 else 0.1
    return None
