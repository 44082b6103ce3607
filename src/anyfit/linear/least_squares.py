"""Least squares and ridge regression, solved directly."""

import math
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from anyfit._backend import Array
from anyfit._base import rules
from anyfit._base.linear import LinearRegressor
from anyfit._inputs.arrays import read_floats, read_host_floats
from anyfit._inputs.rows import Rows
from anyfit._solvers.conjugate_gradient import sparse_ridge
from anyfit._solvers.least_squares import solve
from anyfit._solvers.moments import column_moments, target_moments
from anyfit._solvers.row_space import is_wide
from anyfit._solvers.stopping import Solution, Stopping
from anyfit._solvers.summary import Summary, summarise
from anyfit.linear.wide_ridge import WideRidge

# The state of wide data is as large as the data. `fit` keeps none with more values than this.
_LARGEST_WIDE_STATE = 2**20
# Sparse rows are made dense a block at a time, and solved exactly, up to this many operations.
_MOST_DENSE_WORK = 1e8
# The same with no penalty, where only the direct solution finds the rank.
_MOST_EXACT_WORK = 1e10
# A step of conjugate gradients, in operations of a dense product: for each value, and in all.
_STEP_COST, _STEP_OVERHEAD = 100, 1e7
_MOST_STEPS = 10_000


class _LeastSquares(LinearRegressor):
    _accepts_sparse = True
    _fits_in_parts = True
    _notices_nan = True

    fit_intercept: bool
    _summary: Summary | None

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of one `fit` on all the rows so far."""
        if getattr(self, "_summary", True) is None:
            raise ValueError(
                "fit keeps no state for partial_fit after wide or large sparse data. "
                "Start from an unfitted model, and give it every batch through partial_fit."
            )
        return self._train(X, y, sample_weight, partial=True)

    def _partial_fit(self, rows: Rows) -> None:
        summary = summarise(rows, mixed=True)
        earlier = getattr(self, "_summary", None)
        self._solve(rows, summary if earlier is None else earlier + summary)

    def _fit_directly(self, rows: Rows, ridge: float = 0.0) -> None:
        summary = self._carried("summary", lambda: summarise(rows, ridge, mixed=True))
        self._solve(rows, summary)
        if rows.n_rows <= rows.n_columns and math.prod(summary.A.shape) > _LARGEST_WIDE_STATE:
            self._summary = None

    def _fit_sparse(self, rows: Rows, alphas: Array, stopping: Stopping) -> Solution:
        """With no penalty, a solution that has any trouble is not kept."""
        device, xp, free = rows.device, rows.device.xp, float(self.fit_intercept)
        columns = column_moments(rows)
        mean, level = columns.mean[0, :], free * target_moments(rows).mean[0, :]
        y, between = rows.y - level, rows.total_weight * mean**2
        solution = sparse_ridge(
            replace(rows, y=y),
            free * mean,
            columns.squares + (1 - free) * between,
            device.put(alphas)[:, None],
            stopping,
        )
        if not alphas.any():
            leaning = solution.params**2 @ (columns.squares[0, :] + between) * rows.rounding**2
            if bool(xp.any(leaning > 1e-10 * rows.total_weight * xp.mean(y * y, axis=0))):
                solution = replace(solution, trouble="leans on the rounding of X.")
        if alphas.any() or not solution.trouble:
            self._set_regression(rows, solution.params, free * mean, level, columns.variance[0, :])
            self._summary = None
        return solution

    def _coefficients(self, summary: Summary) -> Array:
        raise NotImplementedError

    def _solve(self, rows: Rows, summary: Summary) -> None:
        means, W = summary.means, self._coefficients(summary).T
        variance = summary.squares / means.weight
        x, y = (means.x, means.y) if self.fit_intercept else (0 * means.x, 0 * means.y)
        self._set_regression(rows, W, x, y, variance)
        self._summary = summary


class LinearRegression(_LeastSquares):
    """Least squares: minimise sum(weight (x.w + b - y)^2), for one target or many.

    Where columns are dependent, to within the rounding of the input, or outnumber the rows, the
    solution is the one with the shortest w.

    Parameters
    ----------
    fit_intercept : bool, default=True

    Attributes
    ----------
    coef_ : array of shape (n_features,) or (n_targets, n_features)
    intercept_ : scalar, or array of shape (n_targets,)
    rank_ : int or None
        The number of independent columns; None after conjugate gradients on large sparse X.

    Examples
    --------
    >>> model = LinearRegression().fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[10]]).round(6)
    array([21.])
    """

    def __init__(self, *, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    def _fit(self, rows: Rows) -> None:
        self.rank_: int | None = None
        work = rows.n_rows * rows.n_columns * min(rows.n_rows, rows.n_columns)
        if rows.is_sparse and work > _MOST_EXACT_WORK:
            # Conjugate gradients get about the time that the direct solution would take.
            values = (rows.X.values.shape[0] + 4 * rows.n_columns) * rows.y.shape[1]
            step = _STEP_COST * values + _STEP_OVERHEAD
            stopping = Stopping("LinearRegression", min(_MOST_STEPS, 1 + int(work / step)), 1e-13)
            if not self._fit_sparse(rows, np.zeros(1), stopping).trouble:
                return
        self._fit_directly(rows)

    def _coefficients(self, summary: Summary) -> Array:
        w, self.rank_ = solve(summary, self.fit_intercept)
        return w


class Ridge(_LeastSquares):
    """Ridge regression: minimise sum(weight (x.w + b - y)^2) + alpha |G w|^2.

    Parameters
    ----------
    alpha : float or array of shape (n_targets,), default=1.0
    tikhonov : array of shape (any, n_features), optional
        The matrix G. By default the identity.
    fit_intercept : bool, default=True
    tol : float, default=1e-6
        For large sparse X, solved by conjugate gradients: the relative residual at which to stop,
        once the objective is also estimated to be within this fraction of its minimum.
    max_iter : int, default=10000
        The most steps of conjugate gradients.

    Attributes
    ----------
    coef_ : array of shape (n_features,) or (n_targets, n_features)
    intercept_ : scalar, or array of shape (n_targets,)
    n_iter_ : int
        The steps of conjugate gradients; 1 for a direct solution.

    Examples
    --------
    >>> Ridge(alpha=2.0).fit([[0], [1], [2]], [1, 3, 5]).coef_.round(6)
    array([1.])
    """

    _rules: ClassVar = {
        "alpha": rules.NON_NEGATIVE | rules.ARRAY,
        "tikhonov": rules.NONE | rules.ARRAY,
    }
    # A summary that is fine enough for the smallest alpha serves the larger ones.
    _sweeps: ClassVar = {"alpha": lambda alpha: read_host_floats(alpha, "alpha").min()}

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        tikhonov: Any = None,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 10_000,
    ) -> None:
        self.alpha = alpha
        self.tikhonov = tikhonov
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter

    def _fit(self, rows: Rows) -> None:
        ridge = float(self._alphas().min()) if self.tikhonov is None else 0.0
        if ridge and rows.is_sparse and rows.n_rows * rows.n_columns**2 > _MOST_DENSE_WORK:
            stopping = Stopping("Ridge", self.max_iter, float(self.tol))
            solution = self._fit_sparse(rows, self._alphas(), stopping)
            solution.warn("Ridge")
            self.n_iter_ = len(solution.history)
        elif not (ridge and is_wide(rows) and self._fit_wide(rows)):
            self._fit_directly(rows, ridge)

    def _fit_wide(self, rows: Rows) -> bool:
        wide = self._carried("wide", lambda: WideRidge(rows, self.fit_intercept))
        if plane := wide.plane(self._alphas()):
            self._set_fitted_plane(rows, *plane)
            self.n_iter_, self._summary = 1, None
        return bool(plane)

    def _coefficients(self, summary: Summary) -> Array:
        self.n_iter_ = 1
        return solve(summary, self.fit_intercept, self._alphas(), self._tikhonov())[0]

    def _alphas(self) -> Array:
        alphas = np.atleast_1d(read_host_floats(self.alpha, "alpha"))
        n_targets = math.prod(self._target_shape)
        if alphas.shape not in ((1,), (n_targets,)) or alphas.min() < 0:
            raise ValueError(
                f"alpha must be a number of at least 0, or one for each of the {n_targets} "
                f"targets, not {self.alpha!r:.80}."
            )
        return alphas

    def _tikhonov(self) -> Array | None:
        if self.tikhonov is None:
            return None
        G = self._device.float64(read_floats(self.tikhonov, "tikhonov", self._device))
        if G.ndim != 2 or G.shape[1] != self.n_features_in_:
            raise ValueError(
                f"tikhonov must be a matrix with {self.n_features_in_} columns, as X has, "
                f"but its shape is {tuple(G.shape)}."
            )
        return G
