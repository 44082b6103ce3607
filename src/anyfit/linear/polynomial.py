"""Least squares on polynomial terms."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from anyfit._backend import Array, to_host
from anyfit._base.linear import LinearRegressor
from anyfit._inputs.arrays import EPSILON_64, require_in_range
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.least_squares import solve
from anyfit._solvers.moments import column_moments
from anyfit._solvers.summary import summarise
from anyfit.preprocessing.terms import TERM_RULES, Terms


class PolynomialRegression(LinearRegressor):
    """Least squares, or ridge regression, on the terms of `PolynomialFeatures`.

    The terms are made a block at a time, in float64. With no penalty they are powers of the
    standardised inputs, which span the same polynomials and stay distinct on years or timestamps.

    Parameters
    ----------
    degree : int, default=2
    basis : {"total", "tensor"}, default="total"
        Whether `degree` limits the sum of a term's powers, or each power.
    alpha : float, default=0.0
        The ridge penalty on `coef_`.
    fit_intercept : bool, default=True

    Attributes
    ----------
    coef_ : array of shape (n_terms,) or (n_targets, n_terms)
        The coefficients of the powers of the raw inputs, in float64, the constant aside.
    intercept_ : scalar, or array of shape (n_targets,)
    powers_ : array of shape (n_terms, n_features)
        The power of each input in each term.

    Examples
    --------
    >>> model = PolynomialRegression(degree=2).fit([[0], [1], [2], [3]], [1, 6, 17, 34])
    >>> model.coef_.round(6), round(model.bias, 6)
    (array([2., 3.]), 1.0)
    """

    _rules: ClassVar = TERM_RULES

    def __init__(
        self,
        degree: int = 2,
        *,
        basis: str = "total",
        alpha: float = 0.0,
        fit_intercept: bool = True,
    ) -> None:
        self.degree = degree
        self.basis = basis
        self.alpha = alpha
        self.fit_intercept = fit_intercept

    @property
    def powers_(self) -> Array:
        self._require_fitted()
        return self._user_device.put(self._terms.powers())

    def _fits_on_host(self, n_rows: int, n_columns: int) -> bool:
        return super()._fits_on_host(n_rows, len(Terms(n_columns, self.degree, self.basis)) + 1)

    def _fit(self, rows: Rows) -> None:
        device = rows.device
        self._terms = terms = Terms(rows.n_columns, self.degree, self.basis)
        if len(terms) == 0:
            raise ValueError("degree must be at least 1 for PolynomialRegression.")
        self._centre, self._unit = (
            device.full(rows.n_columns, 0.0),
            device.full(rows.n_columns, 1.0),
        )
        if self.fit_intercept and not self.alpha:
            moments = column_moments(rows)
            mean, spread = to_host(moments.mean[0, :]), to_host(moments.variance[0, :]) ** 0.5
            # Round numbers in binary, so that standardising adds no rounding of its own.
            unit = np.ldexp(1.0, np.frexp(spread)[1])
            centre = np.where(spread > 0, np.round(mean / unit * 8) * unit / 8, mean)
            self._centre, self._unit = device.put(centre), device.put(unit)
        expanded = replace(rows.converted(self._expand, len(terms)), rounding=self._rounding(rows))
        summary = summarise(expanded.in_float64(), float(self.alpha))
        self._slopes = solve(summary, self.fit_intercept, np.array([float(self.alpha)]))[0].T
        self._level = float(self.fit_intercept) * (summary.means.y - self._slopes @ summary.means.x)
        raw, constant = terms.in_raw_inputs(*map(to_host, (self._slopes, self._centre, self._unit)))
        self._set_fitted_plane(
            rows.in_float64(), device.put(raw), self._level + device.put(constant), None
        )

    def _rounding(self, rows: Rows) -> Array:
        """The relative error of each term, as far as it can pass for a direction of its own.

        Rounding an input only moves a row along the curve, unless it hides that inputs depend on
        one another.
        """
        own = self.degree * EPSILON_64
        if rows.n_columns == 1:
            return own
        linear = summarise(rows)
        if solve(linear, self.fit_intercept)[1] == np.count_nonzero(to_host(linear.squares)):
            return own
        sizes = to_host(rows.device.xp.hypot(self._centre, self._unit) / self._unit)
        return own + self._terms.powers() @ (rows.rounding * sizes)

    def _expand(self, X: Array) -> Array:
        return require_in_range(self._device, self._terms.of((X - self._centre) / self._unit))

    def _predict(self, rows: Rows) -> Array:
        def of_block(block: Block) -> Array:
            values = self._expand(block.X) @ self._slopes.T + self._level
            return require_in_range(rows.device, self._as_answer(rows, values))

        return rows.answer(of_block, 4 * len(self._terms))
