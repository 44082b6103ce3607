"""Curvature-weighted Gram matrices of centred rows, and their inverses."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from anyfit._backend import (
    Array,
    Device,
    cholesky,
    design_matrix,
    gram_matrix,
    invert_triangular,
    map_reduce,
)
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.factors import plus_diagonal
from anyfit._solvers.least_squares import whitening
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.scales import Scales
from anyfit._solvers.scatter import gram_height
from anyfit._solvers.summary import summarise

# A sample may miss a rare direction, along which the step would then be unbounded. So this much
# of the Gram matrix of all rows is mixed in.
_OVERALL_SHARE = 0.02
_POOL_A_SAMPLE = 8

# The total curvature of some rows, their Gram matrix over that, and whether it was sampled.
_Sums = tuple[float, Array, bool]


def _merge_sums(first: list[_Sums], second: list[_Sums]) -> list[_Sums]:
    merged = []
    for (a, A, sampled), (b, B, also) in zip(first, second, strict=True):
        share = b / (a + b) if b else 0.0
        merged.append((a + b, (1 - share) * A + share * B, sampled or also))
    return merged


def mean_curvature(objective: LinearObjective, params: Array) -> float:
    xp, rows = objective.device.xp, objective.rows
    total = rows.by_part(lambda part: float(xp.sum(objective.curvatures(part, params, False))))
    return max(total / rows.total_weight or 1.0, 1e-30)


def _pool(
    objective: LinearObjective, rows: Rows, params: Array, each_output: bool, n_samples: int
) -> tuple[Rows, Array]:
    """Rows to sample from, with their curvatures: a few stand for all if enough of them curve."""
    xp, size = rows.device.xp, _POOL_A_SAMPLE * n_samples
    if rows.n_rows > 4 * size and rows.weight is None:
        pool = rows.sample(size)
        curvatures = objective.curvatures(pool, params, each_output) * (rows.n_rows / size)
        if bool(xp.all(xp.sum(curvatures, axis=0) > 1.5 * n_samples * xp.max(curvatures))):
            return pool, curvatures
    return rows, objective.curvatures(rows, params, each_output)


class GramCurvature:
    """The work is done as cheaply as the columns allow, and moves up for good when it must:
    standardised in float32, standardised in float64, or whitened by a rank-revealing factor.
    """

    def __init__(
        self, objective: LinearObjective, scales: Scales, n_samples: int, phase: float
    ) -> None:
        self.objective, self.centre = objective, scales.centre
        self.n_samples, self.phase = n_samples, phase
        device, xp = objective.device, objective.device.xp
        rows = objective.rows.dense()
        self.rows = rows if scales.wild is None else rows.in_float64()
        # A constant column gets the unit zero, and so its coefficient never moves.
        units = xp.where(scales.variance > 0, 1 / xp.sqrt(scales.variance + objective.penalty), 0.0)
        #: From the columns and a one to the Gram matrix's coordinates: a diagonal, or a matrix.
        self.basis = xp.concat([units, device.full(1, float(objective.fit_intercept))])
        noise = 4 * (rows.column_rounding() * units) ** 2 * (scales.variance + scales.centre**2)
        #: A pivot below this may be the input's rounding.
        self.noise = xp.concat([noise, device.full(1, 0.0)])
        self.overall: Array = None
        #: The arguments of `_roots` for the last estimate, if there has been one.
        self.last: Any = None

    def inverse(self, params: Array, each_output: bool, uniform: bool) -> Callable[[Array], Array]:
        """One inverse for each output, or one for all. `uniform` rows all curve alike."""
        device, xp = self.objective.device, self.objective.device.xp

        def roots(jitter: float, least: float) -> Array | None:
            self.last = self._hessians(params, each_output, uniform), jitter, least
            return self._roots(*self.last)

        narrow = self.rows.dtype == xp.float32
        R = roots(1e-7, 1e-4 + 30 * device.profile.float32_operand_error) if narrow else None
        if narrow and R is None:
            self.rows, self.overall = self.rows.in_float64(), None
        if R is None and self.basis.ndim == 1 and (R := roots(1e-14, 1e-10)) is None:
            self.basis, self.overall = self._whitening(), None
        for jitter in (1e-10, 1.0):
            R = roots(jitter, 0.0) if R is None else R
        return partial(_solve, device, self.basis, R)

    def refactored(self) -> Callable[[Array], Array] | None:
        """The inverse from the last estimate, under the objective's present penalty."""
        R = self.last and self._roots(*self.last)
        return None if R is None else partial(_solve, self.objective.device, self.basis, R)

    def _hessians(
        self, params: Array, each_output: bool, uniform: bool
    ) -> list[tuple[float, Array]]:
        """For each output, the mean curvature and the Gram matrix of rows in proportion to it."""
        objective, whole = self.objective, self.rows.total_weight
        if uniform:
            return [(mean_curvature(objective, params), self._overall())]

        def of_part(part: Rows) -> list[_Sums]:
            n_samples = -(-self.n_samples * part.n_rows // self.rows.n_rows)
            pool, curvatures = _pool(objective, part, params, each_output, n_samples)
            rows = replace(pool.dense(), y=None, dtype=self.rows.dtype)
            return self._for_each(
                lambda k: self._sums(rows, curvatures[:, k], n_samples), curvatures.shape[1]
            )

        hessians = []
        for total, gram, sampled in objective.rows.by_part(of_part, _merge_sums):
            if total > 0 and sampled:
                gram += _OVERALL_SHARE * self._overall()
            # Where no row curves, any unit step is as good a guess as another.
            hessians.append(
                (max(total / whole, 1e-30), gram) if total > 0 else (1.0, self._overall())
            )
        return hessians

    def _overall(self) -> Array:
        if self.overall is None:
            self.overall = self._gram(self.rows, self.rows.total_weight)
        return self.overall

    def _for_each(self, function: Callable[[int], Any], count: int) -> list[Any]:
        if self.n_samples * self.rows.n_columns < 100_000:
            return [function(k) for k in range(count)]
        return map_reduce(self.objective.device, lambda k: [function(k)], range(count))

    def _roots(
        self, hessians: list[tuple[float, Array]], jitter: float, least: float
    ) -> Array | None:
        """For each output, R with R R' its inverse Hessian; None if a pivot is below `least`."""
        device, xp = self.objective.device, self.objective.device.xp

        def root(k: int) -> Array | None:
            total, gram = hessians[k]
            diagonal = device.float64(xp.linalg.diagonal(gram))
            R = cholesky(device, self._penalised(gram, total, jitter * (diagonal + 1)))
            floor = least * diagonal + (self.noise if least else 0.0)
            if R is None or bool(xp.any(xp.linalg.diagonal(R) ** 2 < floor)):
                return None
            return invert_triangular(device, R) / total**0.5

        roots = self._for_each(root, len(hessians))
        return None if any(R is None for R in roots) else xp.stack(roots)

    def _penalised(self, gram: Array, total: float, jitter: Array) -> Array:
        device, basis, penalty = self.objective.device, self.basis, self.objective.penalty / total
        if basis.ndim == 2:
            return plus_diagonal(device, gram + penalty * (basis[:-1, :].T @ basis[:-1, :]), jitter)
        extra = penalty * basis**2
        extra[-1] = 0.0
        extra = device.xp.where(basis > 0, extra + jitter, 1.0)
        return plus_diagonal(device, gram, device.cast(extra, gram.dtype))

    def _whitening(self) -> Array:
        objective, device = self.objective, self.objective.device
        summary = summarise(
            self.rows.each_part(lambda part: replace(part, y=device.full((part.n_rows, 1), 0.0)))
        )
        T = whitening(summary, objective.fit_intercept, objective.penalty)
        basis = device.full((T.shape[0] + 1, T.shape[1] + 1), 0.0)
        basis[:-1, :-1], basis[-1, -1] = T, float(objective.fit_intercept)
        return basis

    def _sums(self, rows: Rows, curvature: Array, n_samples: int) -> _Sums:
        """Of one part of the rows, which has its share of the samples."""
        device, xp = rows.device, rows.device.xp
        total, curved = float(xp.sum(curvature)), xp.nonzero(curvature)[0]
        if not total > 1e-200:
            return 0.0, 0.0, False
        if curved.shape[0] <= 1.5 * n_samples:
            rows = replace(rows, weight=curvature)
            return (
                total,
                self._gram(rows if curved.shape[0] == rows.n_rows else rows.take(curved), total),
                False,
            )
        # Rows at equal steps of cumulative curvature, weighted by how often each was hit.
        marks = (device.float64(device.arange(n_samples)) + self.phase) * (total / n_samples)
        drawn = xp.searchsorted(xp.cumulative_sum(curvature), marks, side="right")
        drawn, counts = xp.unique_counts(xp.minimum(drawn, rows.n_rows - 1))
        return (
            total,
            self._gram(replace(rows.take(drawn), weight=device.float64(counts)), n_samples),
            True,
        )

    def _gram(self, rows: Rows, total: float) -> Array:
        device, xp = rows.device, rows.device.xp
        centre, basis = device.cast(self.centre, rows.dtype), device.cast(self.basis, rows.dtype)

        factor = basis[:-1] if basis.ndim == 1 else xp.ones_like(centre)

        def of_block(block: Block) -> Array:
            weight = None if block.weight is None else block.weight * (rows.n_rows / total)
            Z = design_matrix(device, block.X, centre, factor, weight)
            if not self.objective.fit_intercept:
                Z[:, -1] = 0.0
            return gram_matrix(device, Z if basis.ndim == 1 else Z @ basis)

        return rows.reduce(of_block, height=gram_height(rows)) / rows.n_rows


def _solve(device: Device, basis: Array, R: Array, gradient: Array) -> Array:
    inner = device.cast(gradient * basis if basis.ndim == 1 else gradient @ basis, R.dtype)
    if R.shape[0] == 1:
        inner = inner @ R[0, ...] @ R[0, ...].T
    else:
        inner = (inner[:, None, :] @ R @ R.mT)[:, 0, :]
    return inner * basis if basis.ndim == 1 else device.float64(inner) @ basis.T
