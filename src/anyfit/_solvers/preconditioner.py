"""Cheap inverses of a linear objective's Hessian, which make its solver blind to units.

In standardised columns, the Hessian of output k is the Gram matrix of the rows weighted by their
curvature. As the size of the problem allows, each output gets its own such matrix, all share one,
or only the diagonal is kept.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from anyfit._backend import Array, Space
from anyfit._inputs.rows import Block, Rows
from anyfit._solvers.factors import plus_diagonal
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.scatter import gram_height

Inverse = Callable[[Array], Array]

_SAMPLES_A_COLUMN = 4
_FEWEST_SAMPLES = 4096
# The most that one estimate may cost, in passes over the data.
_MOST_PASSES = 40
_OVERALL_SHARE = 0.02


class Preconditioner:
    def __init__(
        self, objective: LinearObjective, mean: Array, variance: Array, phase: float = 0.5
    ) -> None:
        """`phase`, in [0, 1), decides which rows are sampled."""
        self.objective, self.phase = objective, phase
        rows, xp = objective.rows, objective.space.xp
        if not objective.fit_intercept:
            mean, variance = xp.zeros_like(mean), variance + mean**2
        self.mean = xp.concat([mean, xp.zeros_like(mean[:1])])
        self.rows = replace(rows.dense(), y=None)
        #: The Gram matrix of all rows, whatever their curvature.
        self.overall: Array = None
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
        budget = min(
            _MOST_PASSES * one_pass / one_gram, objective.space.tile_bytes() / 16 / size**2
        )
        if n_rows * size**2 > 3 * _MOST_PASSES * one_pass:
            budget = 0
        self.n_grams = n_outputs if budget >= n_outputs and n_outputs <= 32 else int(budget >= 1)
        #: The cost of one estimate, in passes.
        self.cost = 0.5 + self.n_grams * one_gram / one_pass

    def at(self, params: Array, uniform: bool = False) -> Inverse:
        """The inverse Hessian near `params`. `uniform` says that all rows curve alike there."""
        objective, xp = self.objective, self.objective.space.xp
        curvatures = objective.curvatures(params, each_output=self.n_grams > 1 and not uniform)
        solve = (
            self._by_gram(curvatures, uniform) if self.n_grams else self._by_diagonal(curvatures)
        )

        def centred(values: Array) -> Array:
            # Softmax is flat along a shift of all classes, which the blocks do not know.
            return values - xp.mean(values, axis=0) if objective.loss.shift_invariant else values

        def inverse(gradient: Array) -> Array:
            gradient = centred(gradient)
            step = solve((gradient - gradient[:, -1:] * self.mean) * self.units) * self.units
            step[:, -1] -= step @ self.mean
            return centred(step)

        return inverse

    def _by_diagonal(self, curvatures: Array) -> Inverse:
        xp = self.objective.space.xp
        diagonal = xp.sum(curvatures) * self.variance + self.penalty
        diagonal = xp.where(diagonal > 0, diagonal, 1.0)
        return lambda gradient: gradient / diagonal

    def _by_gram(self, curvatures: Array, uniform: bool) -> Inverse:
        space, xp = self.objective.space, self.objective.space.xp

        def roots(jitter: float, least_pivot: float) -> list[Array | None]:
            def root(k: int) -> list[Array | None]:
                return [self._inverse_root(curvatures[:, k], uniform, jitter, least_pivot)]

            if self.overall is None and (uniform or self.n_samples < self.rows.n_rows):
                self.overall = self._gram(self.rows, self.rows.total_weight)
            small = self.n_samples * self.units.shape[0] < 100_000
            fold = partial(Space.fold, space) if small else space.fold
            return fold(root, range(curvatures.shape[1]))

        found: list[Array | None] = [None]
        if self.rows.dtype == xp.float32:
            found = roots(1e-7, 1e-4 + 30 * space.float32_operand_error)
            if any(R is None for R in found):
                # The columns are too nearly dependent for float32, and will stay so.
                self.rows, self.overall = self.rows.wide(), None
        # Along dependent columns, too little jitter would blow the gradient's rounding up.
        for jitter, least_pivot in ((1e-14, 1e-12), (1e-7, 0.0), (1.0, 0.0)):
            found = roots(jitter, least_pivot) if any(R is None for R in found) else found
        R = xp.stack(found)
        if len(found) == 1:
            R = R[0, ...]
            return lambda gradient: space.wide(space.cast(gradient, R.dtype) @ R @ R.T)
        return lambda g: space.wide(space.cast(g, R.dtype)[:, None, :] @ R @ R.mT)[:, 0, :]

    def _inverse_root(
        self, curvature: Array, uniform: bool, jitter: float, least_pivot: float
    ) -> Array | None:
        """A matrix R with `R @ R.T` the inverse of one output's Hessian, if it can be trusted."""
        space, xp = self.objective.space, self.objective.space.xp
        total = max(float(xp.sum(curvature)), 1e-30)
        if uniform:
            gram = self.overall
        elif self.n_samples == self.rows.n_rows:
            gram = self._gram(replace(self.rows, weight=curvature), total)
        else:
            # A sample may miss a rare direction, along which the step would then be unbounded.
            gram = self._gram(self._drawn(curvature, total), self.n_samples)
            gram += _OVERALL_SHARE * self.overall
        diagonal = space.wide(xp.linalg.diagonal(gram))
        extra = self.penalty / total + jitter * (diagonal + self.variance)
        extra = xp.where(self.units > 0, extra, 1.0)
        R = space.cholesky(plus_diagonal(space, gram, space.cast(extra, gram.dtype)))
        if R is None or bool(xp.any(xp.linalg.diagonal(R) ** 2 < least_pivot * diagonal)):
            return None
        return space.invert_triangular(R) / total**0.5

    def _drawn(self, curvature: Array, total: float) -> Rows:
        """Rows at equal steps of cumulative curvature, weighted by how often each was hit."""
        space, xp = self.objective.space, self.objective.space.xp
        marks = (space.wide(space.arange(self.n_samples)) + self.phase) * (total / self.n_samples)
        drawn = xp.searchsorted(xp.cumulative_sum(curvature), marks, side="right")
        drawn, counts = xp.unique_counts(xp.minimum(drawn, self.rows.n_rows - 1))
        return replace(self.rows.take(drawn), weight=space.wide(counts))

    def _gram(self, rows: Rows, total: float) -> Array:
        """The weighted Gram matrix of the standardised rows and a column of ones, over `total`."""
        space, xp = rows.space, rows.space.xp
        mean = space.cast(self.mean[:-1], rows.dtype)
        units = space.cast(self.units, rows.dtype)

        def of_block(block: Block) -> Array:
            Z = space.empty((block.X.shape[0], units.shape[0]), rows.dtype)
            Z[:, :-1] = block.X - mean
            Z[:, -1] = 1.0
            Z *= units
            if block.weight is not None:
                Z *= space.cast(xp.sqrt(block.weight * (rows.n_rows / total)), Z.dtype)[:, None]
            return Z.T @ Z

        return rows.reduce(of_block, height=gram_height(rows)) / rows.n_rows
