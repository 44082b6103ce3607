"""Cheap inverses of a linear objective's Hessian, which make its solver blind to units.

In standardised columns, the Hessian of output k is the Gram matrix of the rows weighted by their
curvature. As the size of the problem allows, each output gets its own such matrix, all share one,
or only the diagonal is kept.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from anyfit._backend import Array, DType
from anyfit._inputs.rows import Block
from anyfit._solvers.factors import plus_diagonal
from anyfit._solvers.objective import LinearObjective

Inverse = Callable[[Array], Array]

import os
_SAMPLES_A_COLUMN = float(os.environ.get("SPC",4))
_FEWEST_SAMPLES = 4096
# The most that one estimate may cost, in passes over the data.
_MOST_PASSES = 40
FLOOR=float(os.environ.get("FLOOR",0.05))


class Preconditioner:
    def __init__(
        self, objective: LinearObjective, mean: Array, variance: Array, phase: float = 0.5
    ) -> None:
        """`phase`, in [0, 1), decides which rows are sampled."""
        self.objective, self.phase = objective, phase
        rows, xp = objective.rows, objective.space.xp
        if not objective.fit_intercept:
            mean, variance = xp.zeros_like(mean), variance + mean**2
        self.mean = mean
        # A constant column gets the unit zero, and so its coefficient never moves.
        units = xp.where(variance > 0, 1 / xp.sqrt(variance + objective.penalty), 0.0)
        last = objective.space.full(1, float(objective.fit_intercept))
        self.units = xp.concat([units, last])
        self.variance = xp.concat([variance * units**2, last])
        self.penalty = xp.concat([objective.penalty * units**2, 0 * last])

        n_rows, size, n_outputs = rows.n_rows, rows.n_columns + 1, objective.n_outputs
        self.n_samples = max(int(_SAMPLES_A_COLUMN * size), _FEWEST_SAMPLES)
        if n_rows <= 1.5 * self.n_samples:
            self.n_samples = n_rows
        # Costs in operations of a large matrix product. A pass is bound by memory or by Python.
        values = 30 * rows.X.values.shape[0] if rows.is_sparse else n_rows * size
        one_pass = values * max(60, 6 * n_outputs) + 1500 * n_rows * n_outputs + 2e7
        one_gram = self.n_samples * size * (size + 200) + 3 * size**3 + 2e7
        budget = min(_MOST_PASSES * one_pass / one_gram, objective.space.tile_bytes() / 16 / size**2)
        self.n_grams = n_outputs if budget >= n_outputs and n_outputs <= 32 else int(budget >= 1)
        #: The cost of one estimate, in passes.
        self.cost = 0.5 + self.n_grams * one_gram / one_pass

    def at(self, params: Array, uniform: bool = False) -> Inverse:
        """The inverse Hessian near `params`. `uniform` says that all rows curve alike there."""
        objective, xp = self.objective, self.objective.space.xp
        curvatures = objective.curvatures(params, each_output=self.n_grams > 1 and not uniform)
        solve = self._by_gram(curvatures) if self.n_grams else self._by_diagonal(curvatures)

        def centred(values: Array) -> Array:
            # Softmax is flat along a shift of all classes, which the blocks do not know.
            return values - xp.mean(values, axis=0) if objective.loss.shift_invariant else values

        mean = xp.concat([self.mean, xp.zeros_like(self.mean[:1])])

        def inverse(gradient: Array) -> Array:
            gradient = centred(gradient)
            step = solve((gradient - gradient[:, -1:] * mean) * self.units) * self.units
            step[:, -1] -= step @ mean
            return centred(step)

        return inverse

    def _by_diagonal(self, curvatures: Array) -> Inverse:
        xp = self.objective.space.xp
        diagonal = xp.sum(curvatures) * self.variance + self.penalty
        diagonal = xp.where(diagonal > 0, diagonal, 1.0)
        return lambda gradient: gradient / diagonal

    def _by_gram(self, curvatures: Array) -> Inverse:
        space, xp = self.objective.space, self.objective.space.xp

        def root(k: int) -> list[Array]:
            return [self._inverse_root(curvatures[:, k])]

        outputs = range(curvatures.shape[1])
        small = self.n_samples * self.units.shape[0] < 100_000
        roots = [root(k)[0] for k in outputs] if small else space.fold(root, outputs)
        dtype = xp.result_type(*(R.dtype for R in roots))
        if len(roots) == 1:
            R = roots[0]
            return lambda gradient: space.wide(space.cast(gradient, dtype) @ R @ R.T)
        R = xp.stack([space.cast(R, dtype) for R in roots])
        return lambda g: space.wide(space.cast(g, dtype)[:, None, :] @ R @ R.mT)[:, 0, :]

    def _inverse_root(self, curvature: Array) -> Array:
        """A matrix R with `R @ R.T` the inverse of one output's Hessian."""
        space, xp = self.objective.space, self.objective.space.xp
        rows = replace(self.objective.rows.dense(), y=None, weight=curvature)
        total = max(float(xp.sum(curvature)), 1e-30)
        sampled = self.n_samples < rows.n_rows
        if sampled:
            marks = (space.wide(space.arange(self.n_samples)) + self.phase) / self.n_samples
            drawn = xp.searchsorted(xp.cumulative_sum(curvature), marks * total, side="right")
            drawn, counts = xp.unique_counts(xp.minimum(drawn, rows.n_rows - 1))
            rows = replace(rows.take(drawn), weight=space.wide(counts) * (total / self.n_samples))

        def factor(dtype: DType, jitter: float, least_pivot: float) -> Array | None:
            gram = rows.reduce(
                lambda block: self._gram(block, total, dtype),
                height=rows.block_height(rows.n_columns, 8 * rows.n_columns),
            )
            diagonal = space.wide(xp.linalg.diagonal(gram))
            extra = self.penalty / total + jitter * (diagonal + self.variance)
            if sampled:
                # The sample may have missed a rare column, whose step would then be unbounded.
                extra = extra + xp.maximum(FLOOR * self.variance - diagonal, 0.0)
            extra = xp.where(self.units > 0, extra, 1.0)
            R = space.cholesky(plus_diagonal(space, gram, space.cast(extra, dtype)))
            if R is None or bool(xp.any(xp.linalg.diagonal(R) ** 2 < least_pivot * diagonal)):
                return None
            return space.invert_triangular(R) / total**0.5

        R: Any = None
        if rows.dtype == xp.float32:
            R = factor(xp.float32, 1e-7, 1e-4 + 30 * space.float32_operand_error)
        for jitter in (1e-13, 1e-8, 1.0):
            R = factor(xp.float64, jitter, 0.0) if R is None else R
        return R

    def _gram(self, block: Block, total: float, dtype: DType) -> Array:
        space, xp = block.space, block.space.xp
        Z = space.empty((block.X.shape[0], self.units.shape[0]), dtype)
        Z[:, :-1] = block.X
        Z[:, -1] = 1.0
        Z -= space.cast(xp.concat([self.mean, xp.zeros_like(self.mean[:1])]), dtype)
        Z *= space.cast(self.units, dtype)
        Z *= space.cast(xp.sqrt(block.weight / total), dtype)[:, None]
        return Z.T @ Z
