"""Curvature-weighted Gram matrices of centred rows, and their inverses."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from anyfit._backend import (
    Array,
    Device,
    DType,
    column_sums,
    design_matrix,
    gram_matrix,
    inverse_factors,
    map_reduce,
    matmul,
    row_sums,
    sum_all,
    to_host_together,
)
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.least_squares import whitening
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.scales import Scales
from anyfit._solvers.scatter import gram_height
from anyfit._solvers.summary import summarise

# A sample may miss a rare direction, along which the step would then be unbounded. So this much
# of the Gram matrix of all rows is mixed in.
_OVERALL_SHARE = 0.02
_SUBSET_A_SAMPLE = 8

# The total curvature of some rows, their Gram matrix over that, and whether it was sampled.
_Sums = tuple[float, Array, bool]


def _merge_sums(first: list[_Sums], second: list[_Sums]) -> list[_Sums]:
    merged = []
    for (a, A, sampled), (b, B, also) in zip(first, second, strict=True):
        share = b / (a + b) if b else 0.0
        merged.append((a + b, (1 - share) * A + share * B, sampled or also))
    return merged


def mean_curvature(objective: LinearObjective, params: Array, uniform: bool) -> float:
    def of_part(part: Rows) -> float:
        return float(sum_all(part.device, objective.curvatures(part, params, False, uniform)))

    return max(objective.rows.by_part(of_part) / objective.rows.total_weight or 1.0, 1e-30)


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
        #: What a unit of penalty adds to the diagonal.
        self.penalised = self.basis**2
        self.penalised[-1] = 0.0
        #: One on the diagonal for each parameter that never moves.
        self.unused = device.float64(self.basis == 0)
        #: A pivot below this may be the input's rounding.
        self.noise = 4 * self.penalised
        by_column = self.noise[:-1]
        by_column *= rows.column_rounding() ** 2 * (scales.variance + scales.centre**2)
        self.variance = scales.variance
        self.overall: Array = None
        self.designs: dict[Any, Callable[[Array, Array | None], Array]] = {}
        #: A share of many rows, which stands for all of them until it is found wanting.
        self.subset, size = None, min(_SUBSET_A_SAMPLE * n_samples, rows.n_rows // 4)
        # Squared error is solved in one step by the Gram matrix of all rows.
        plain = rows.weight is None and rows.resident and not objective.loss.quadratic
        if size >= 3 * n_samples and plain:
            self.subset = objective.rows.sample(size)
        self.overall_from_subset = self.subset is not None and scales.wild is None
        #: The arguments of `_roots` for the last estimate, if there has been one.
        self.last: Any = None

    def inverse(self, params: Array, each_output: bool, uniform: bool) -> Callable[[Array], Array]:
        """One inverse for each output, or one for all. `uniform` rows all curve alike."""
        device, xp = self.objective.device, self.objective.device.xp

        def roots(jitter: float, least: float) -> Array | None:
            self.last = self._hessians(params, each_output, uniform), jitter, least
            if (R := self._roots(*self.last)) is None and self.overall_from_subset:
                self.overall_from_subset, self.overall = False, None
                self.last = self._hessians(params, each_output, uniform), jitter, least
                return self._roots(*self.last)
            return R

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
            return [(mean_curvature(objective, params, uniform), self._overall())]

        def of_part(part: Rows) -> list[_Sums]:
            n_samples = -(-self.n_samples * part.n_rows // self.rows.n_rows)
            return self._sums(part, params, each_output, n_samples)

        hessians, mixed = [], None
        for total, gram, sampled in objective.rows.by_part(of_part, _merge_sums):
            if total > 0 and sampled:
                mixed = _OVERALL_SHARE * self._overall() if mixed is None else mixed
                gram += mixed
            # Where no row curves, any unit step is as good a guess as another.
            hessians.append(
                (max(total / whole, 1e-30), gram) if total > 0 else (1.0, self._overall())
            )
        return hessians

    def _overall(self) -> Array:
        if self.overall is None:
            rows = self.rows
            if self.subset is not None and self.overall_from_subset:
                subset = replace(self.subset.dense(), dtype=rows.dtype)
                self.overall_from_subset = self._is_typical(subset)
                rows = subset if self.overall_from_subset else rows
            self.overall = self._gram(rows, rows.total_weight)
        return self.overall

    def _is_typical(self, subset: Rows) -> bool:
        """Whether each column spreads about as widely in the subset as in all rows."""
        device, xp, design = subset.device, subset.device.xp, self._design(subset.dtype)

        def squares(block: Block) -> Array:
            Z = design(block.X, None)
            Z *= Z
            return column_sums(device, Z)

        spread = subset.reduce(squares)[:-1] / subset.n_rows
        expected = self.variance * self.penalised[:-1]
        return bool(xp.all(xp.abs(spread - expected) <= expected / 2))

    def _roots(
        self, hessians: list[tuple[float, Array]], jitter: float, least: float
    ) -> Array | None:
        """For each output, R with R R' its inverse Hessian; None if a pivot is below `least`."""
        device, xp, basis = self.objective.device, self.objective.device.xp, self.basis
        totals, grams = zip(*hessians, strict=True)
        diagonals = xp.stack([xp.linalg.diagonal(gram) for gram in grams])
        scale = totals[0] if len(totals) == 1 else device.put(np.array(totals)[:, None])
        extra = jitter * (diagonals + 1)
        if basis.ndim == 2:
            penalty = self.objective.penalty * (basis[:-1, :].T @ basis[:-1, :])
            grams = tuple(gram + penalty / total for total, gram in hessians)
        else:
            extra = extra + self.penalised * (self.objective.penalty / scale) + self.unused
        R = inverse_factors(device, grams, device.cast(extra, diagonals.dtype))
        # The diagonal of an inverse factor is one over the pivots' roots.
        floor = least * diagonals + self.noise if least else 0.0
        if not float(xp.max(floor * xp.linalg.diagonal(R) ** 2)) <= 1:
            return None
        R /= scale**0.5 if len(totals) == 1 else device.cast(xp.sqrt(scale), R.dtype)[..., None]
        if self.objective.fit_intercept:
            # The Gram matrix is of centred columns, and the intercept takes up their shift.
            shift = self.centre * basis[:-1] if basis.ndim == 1 else self.centre @ basis[:-1, :-1]
            intercepts = R[:, -1, :]
            intercepts -= device.cast(shift, R.dtype) @ R[:, :-1, :]
        return R

    def _whitening(self) -> Array:
        objective, device = self.objective, self.objective.device
        summary = summarise(
            self.rows.each_part(lambda part: replace(part, y=device.full((part.n_rows, 1), 0.0)))
        )
        T = whitening(summary, objective.fit_intercept, objective.penalty)
        basis = device.full((T.shape[0] + 1, T.shape[1] + 1), 0.0)
        basis[:-1, :-1], basis[-1, -1] = T, float(objective.fit_intercept)
        return basis

    def _sums(self, part: Rows, params: Array, each_output: bool, n_samples: int) -> list[_Sums]:
        """For each output, of one part of the rows, which has its share of the samples."""
        device, xp = part.device, part.device.xp
        rows, curvatures, totals, n_curved = self._curvatures(part, params, each_output, n_samples)
        stands_for = part.n_rows / rows.n_rows
        rows = replace(rows.dense(), y=None, weight=None, sample_weight=None, dtype=self.rows.dtype)
        if max(n_curved) > 1.5 * n_samples:
            cumulative = xp.cumulative_sum(curvatures, axis=1)
            first, last = self.phase / n_samples, (self.phase + n_samples - 1) / n_samples
            marks = xp.linspace(first, last, n_samples, dtype=xp.float64, device=device.id)
            marks = marks * cumulative[:, -1:]

        def drawn_for(k: int) -> Array:
            """Rows at equal steps of cumulative curvature."""
            return xp.searchsorted(cumulative[k, :-1], marks[k, :], side="right")

        size = 16 * len(totals) * n_samples * rows.n_columns
        all_sampled = min(n_curved) > 1.5 * n_samples and min(totals) > 1e-200
        if all_sampled and not device.on_host and size <= device.tile_bytes():
            # All outputs in one product, which takes fewer launches and no wait.
            block = rows.take(xp.concat([drawn_for(k) for k in range(len(totals))])).block()
            Z = xp.reshape(self._design(rows.dtype)(block.X, None), (len(totals), n_samples, -1))
            grams = xp.unstack(Z.mT @ Z / n_samples)
            return [(t * stands_for, gram, True) for t, gram in zip(totals, grams, strict=True)]

        def of_output(k: int) -> list[_Sums]:
            if not totals[k] > 1e-200:
                return [(0.0, 0.0, False)]
            if sampled := n_curved[k] > 1.5 * n_samples:
                drawn, counts = xp.unique_counts(drawn_for(k))
                chosen = replace(rows.take(drawn), weight=device.float64(counts))
                total = float(n_samples)
            else:
                chosen, total = replace(rows, weight=curvatures[k, :]), totals[k]
                if n_curved[k] < rows.n_rows:
                    chosen = chosen.take(xp.nonzero(chosen.weight)[0])
            return [(totals[k] * stands_for, self._gram(chosen, total), sampled)]

        large = self.n_samples * rows.n_columns >= 100_000
        return map_reduce(device, of_output, range(len(totals)), parallel=large)

    def _curvatures(
        self, part: Rows, params: Array, each_output: bool, n_samples: int
    ) -> tuple[Rows, Array, list[float], list[float]]:
        """Rows to sample from, their curvatures, and each output's total and number above zero.

        The subset serves if enough of its rows curve.
        """
        device, xp = part.device, part.device.xp
        enough = self.subset is not None and self.subset.n_rows == _SUBSET_A_SAMPLE * n_samples
        for rows in (self.subset, part) if self.subset is not None and enough else (part,):
            curvatures = self.objective.curvatures(rows, params, each_output)
            totals, n_curved, largest = to_host_together(
                device,
                row_sums(device, curvatures),
                row_sums(device, device.float64(curvatures > 0)),
                xp.max(curvatures),
            )
            if totals.min() > 1.5 * n_samples * largest:
                break
        return rows, curvatures, totals.tolist(), n_curved.tolist()

    def _design(self, dtype: DType) -> Callable[[Array, Array | None], Array]:
        """From a block and its weights to its rows in the Gram matrix's coordinates."""
        device, key = self.objective.device, (dtype, self.basis.ndim)
        if key not in self.designs:
            centre, basis = device.cast(self.centre, dtype), device.cast(self.basis, dtype)
            intercept = self.objective.fit_intercept

            def design(X: Array, weight: Array | None) -> Array:
                Z = design_matrix(
                    device, X, centre, basis[:-1] if basis.ndim == 1 else None, weight
                )
                if not intercept:
                    Z[:, -1] = 0.0
                return Z if basis.ndim == 1 else matmul(device, Z, basis)

            self.designs[key] = design
        return self.designs[key]

    def _gram(self, rows: Rows, total: float) -> Array:
        """Over the total weight, with weights near one in the products."""
        device, design = rows.device, self._design(rows.dtype)

        def of_block(block: Block) -> Array:
            weight = None if block.weight is None else block.weight * (rows.n_rows / total)
            return gram_matrix(device, design(block.X, weight))

        return rows.reduce(of_block, height=gram_height(rows)) / rows.n_rows


def _solve(device: Device, basis: Array, R: Array, gradients: Array) -> Array:
    inner = device.cast(gradients * basis if basis.ndim == 1 else gradients @ basis, R.dtype)
    shape = inner.shape
    inner = device.xp.reshape(inner, (R.shape[0], -1, shape[-1])) @ R
    # R is never transposed, since CuPy would copy the whole stack.
    inner = device.xp.reshape((R @ inner.mT).mT, shape)
    return inner * basis if basis.ndim == 1 else device.float64(inner) @ basis.T
