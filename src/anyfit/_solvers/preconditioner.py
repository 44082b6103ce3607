"""Cheap inverses of a linear objective's Hessian, which make its solver blind to units.

In standardised columns, the Hessian of output k is the Gram matrix of the rows weighted by their
curvature. As the size of the problem allows, each output gets its own such matrix, all share one,
or only the diagonal is kept.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from anyfit._backend import Array, Device, dot
from anyfit._solvers.curvature import GramCurvature, mean_curvature
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.scales import Scales, bulk_scales

#: Applies to several gradients at once, stacked as outputs by gradients by parameters.
Inverse = Callable[[Array], Array]

_SAMPLES_A_COLUMN = 4
_FEWEST_SAMPLES = 4096
# The most that one estimate may cost, in passes over the data.
_MOST_PASSES = 40


def newton_decrement(device: Device, inverse: Inverse, gradient: Array) -> float:
    """g' H^-1 g, which is twice the gain that a Newton step promises."""
    return float(dot(device, gradient, inverse(gradient[:, None, :])))


class Columns(NamedTuple):
    """What the preconditioners of some rows share."""

    plain: Scales
    bulk: Scales
    #: In [0, 1). It decides which rows are sampled.
    phase: float

    @classmethod
    def of(cls, objective: LinearObjective, plain: Scales, phase: float) -> "Columns":
        rows = objective.rows
        # Squared error gives an extreme row its full say, so its plain moments are right.
        if objective.loss.quadratic or (rows.is_sparse and rows.n_columns > 4096):
            return cls(plain, plain, phase)
        return cls(plain, bulk_scales(rows, plain), phase)


class Preconditioner:
    def __init__(self, objective: LinearObjective, columns: Columns) -> None:
        self.objective, self.inherited = objective, False
        rows = objective.rows
        plain, bulk, phase = columns
        self.bulk = self._about_the_origin(bulk)

        n_samples = max(_SAMPLES_A_COLUMN * (rows.n_columns + 1), _FEWEST_SAMPLES)
        if rows.n_rows <= 1.5 * n_samples or bulk.wild is not None:
            n_samples = rows.n_rows
        #: How many Gram matrices an estimate has, and its cost in passes.
        self.n_grams, self.cost = _affordable(objective, n_samples)
        scales = self.bulk if self.n_grams else self._about_the_origin(plain)
        self.centre, self.variance = scales.centre, scales.variance
        self.grams = GramCurvature(objective, scales, n_samples, phase) if self.n_grams else None

    def _about_the_origin(self, scales: Scales) -> Scales:
        """With no intercept, nothing may be centred."""
        if self.objective.fit_intercept:
            return scales
        return Scales(0 * scales.centre, scales.variance + scales.centre**2, scales.wild)

    def change_penalty(self, penalty: float) -> None:
        """The next estimate may then reuse the last one's pass over the rows."""
        self.objective = replace(self.objective, penalty=penalty)
        if self.grams:
            self.grams.objective, self.inherited = self.objective, True

    def at(self, params: Array, uniform: bool = False) -> Inverse:
        """The inverse Hessian near `params`. `uniform` says that all rows curve alike there."""
        objective = self.objective
        each_output = self.n_grams > 1 and not uniform
        if self.grams is None:
            solve = self._diagonal(params, uniform)
        else:
            earlier = self.grams.refactored() if self.inherited else None
            solve, self.inherited = (
                earlier or self.grams.inverse(params, each_output, uniform),
                False,
            )

        if not objective.loss.shift_invariant:
            return solve

        def inverse(gradients: Array) -> Array:
            # Softmax is flat along a shift of all classes, which the blocks do not know.
            steps = solve(gradients)
            return steps - objective.device.xp.mean(steps, axis=0)

        return inverse

    def _diagonal(self, params: Array, uniform: bool) -> Inverse:
        objective, device, xp = self.objective, self.objective.device, self.objective.device.xp
        total = mean_curvature(objective, params, uniform)
        slopes = xp.where(self.variance > 0, 1 / (total * self.variance + objective.penalty), 0.0)
        diagonal = xp.concat([slopes, device.full(1, objective.fit_intercept / total)])
        centre = xp.concat([self.centre, device.full(1, 0.0)])

        def inverse(gradients: Array) -> Array:
            steps = (gradients - gradients[..., -1:] * centre) * diagonal
            intercepts = steps[..., -1]
            intercepts -= steps @ centre
            return steps

        return inverse

    def hidden_gap(self, gradient: Array) -> float:
        """A gap to the optimum that a step's promised gain does not show."""
        objective, bulk, xp = self.objective, self.bulk, self.objective.device.xp
        unseen_flats = objective.loss.flat_in_parts and not self.n_grams
        if bulk.wild is None and not unseen_flats:
            return 0.0
        squares = (gradient[:, :-1] - gradient[:, -1:] * bulk.centre) ** 2 / 2
        if unseen_flats:
            # A diagonal cannot see the directions along which only the penalty curves.
            return float(xp.sum(xp.where(self.variance > 0, squares, 0.0))) / objective.penalty
        # An extreme row lends the Hessian a curvature that vanishes after a few steps, and until
        # then makes a large gradient look harmless. So it is judged by the bulk of the rows.
        gains = squares / (bulk.variance / 4 + objective.penalty)
        return float(xp.sum(xp.where(bulk.wild, gains, 0.0)))


def _affordable(objective: LinearObjective, n_samples: int) -> tuple[int, float]:
    """Costs are in operations of a large matrix product. A pass is bound by memory or by Python."""
    rows, n_outputs = objective.rows, objective.n_outputs
    n_rows, size = rows.n_rows, rows.n_columns + 1
    values = 30 * rows.X.values.shape[0] if rows.is_sparse else n_rows * size
    one_pass = values * max(60, 6 * n_outputs) + 1500 * n_rows * n_outputs + 2e7
    one_gram = n_samples * size * (size + 200) + 3 * size**3 + 2e7
    budget = min(_MOST_PASSES * one_pass / one_gram, objective.device.tile_bytes() / 16 / size**2)
    if budget < 1 or n_rows * size**2 > 3 * _MOST_PASSES * one_pass:
        return 0, 0.5
    n_grams = n_outputs if n_outputs <= min(budget, 32) else 1
    return n_grams, 0.5 + n_grams * one_gram / one_pass
