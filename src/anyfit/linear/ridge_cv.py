"""Ridge regression whose penalty is chosen by cross-validation."""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, Self

from sklearn.model_selection import LeaveOneGroupOut

from anyfit._backend import Array, Device, to_host
from anyfit._base import rules
from anyfit._base.folds import CV, Fold, make_folds
from anyfit._base.linear import LinearRegressor
from anyfit._base.scorers import ONE_ROW
from anyfit._inputs.arrays import read_host_floats
from anyfit._inputs.rows import Rows
from anyfit._solvers.least_squares import solve
from anyfit._solvers.row_space import is_wide
from anyfit._solvers.summary import summarise
from anyfit.linear.ridge_errors import (
    Errors,
    centre_of,
    fold_errors,
    left_out_errors,
    wide_left_out_errors,
)
from anyfit.linear.wide_ridge import WideRidge
from anyfit.metrics.regression import correlation_of, explained_share

# Each alpha costs wide data a Cholesky factor, and this many cost as much as a spectrum.
_MOST_WIDE_ALPHAS = 64
_SQUARED = "neg_mean_squared_error"
_SCORES: dict[str, Callable[[Device, Errors], Array]] = {
    "r2": lambda device, e: explained_share(device, e.squared_error, e.spread),
    "correlation": lambda device, e: correlation_of(device, e.product, e.square, e.spread),
    _SQUARED: lambda device, e: -e.squared_error,
    "neg_root_mean_squared_error": lambda device, e: -(e.squared_error**0.5),
}


class RidgeCV(LinearRegressor):
    """`Ridge` with the best of several alphas. One factorisation a fold serves them all.

    Parameters
    ----------
    alphas : sequence of positive floats, default=(0.1, 1.0, 10.0)
    alpha_per_target : bool, default=False
        Choose an alpha for each target, instead of one by their mean score.
    cv : int, splitter or list of (train, test) positions, optional
        By default each row is left out in turn, in closed form; or each group, if `fit` gets any.
    scoring : str, optional
        "r2", "correlation", "neg_mean_squared_error" or "neg_root_mean_squared_error". By default
        R2, or the squared error where a fold holds out a single row.
    fit_intercept : bool, default=True

    Attributes
    ----------
    alpha_, best_score_ : float, or array of shape (n_targets,)
    cv_scores_ : array of shape (n_alphas,) or (n_alphas, n_targets)
        The mean over the folds.
    coef_, intercept_ : as for `Ridge`, refitted on all rows

    Examples
    --------
    >>> RidgeCV([1e-3, 1e3]).fit([[0], [1], [2], [3]], [1, 3, 5, 7]).alpha_
    0.001
    """

    # Folds and groups count the rows of X, whatever their weight.
    _keeps_weightless_rows = True
    _rules: ClassVar = {
        "alphas": rules.ARRAY,
        "alpha_per_target": rules.FLAG,
        "cv": CV,
        "scoring": rules.NONE | rules.one_of(*_SCORES),
    }

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        alpha_per_target: bool = False,
        cv: Any = None,
        scoring: str | None = None,
        fit_intercept: bool = True,
    ) -> None:
        self.alphas = alphas
        self.alpha_per_target = alpha_per_target
        self.cv = cv
        self.scoring = scoring
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose alpha and refit. Rows of one of `groups` are never on both sides of a fold."""
        return self._train(X, y, sample_weight, groups=groups)

    def _with_targets(self, rows: Rows, y: Any, **options: Any) -> Rows:
        rows, groups = super()._with_targets(rows, y), options["groups"]
        self._folds: list[Fold] | None = None
        if self.cv is not None or groups is not None:
            cv = LeaveOneGroupOut() if self.cv is None else self.cv
            self._folds = make_folds(cv, rows.n_rows, y, groups, stratify=False)
        return rows

    def _fit(self, rows: Rows) -> None:
        folds = self._folds
        del self._folds
        alphas = read_host_floats(self.alphas, "alphas")
        if alphas.ndim != 1 or not len(alphas) or alphas.min() <= 0:
            raise ValueError(
                f"alphas must be a sequence of positive numbers, not {self.alphas!r:.80}."
            )
        counted, free = rows.weighty(), bool(self.fit_intercept)
        summary = functools.cache(lambda: summarise(counted, alphas.min()))
        wide = WideRidge(counted, free) if is_wide(counted) else None
        if folds is None:
            few = len(alphas) <= _MOST_WIDE_ALPHAS
            errors = wide_left_out_errors(counted, wide, alphas) if wide and few else None
            errors = errors or left_out_errors(counted, summary(), alphas, free)
            chosen = self._choose(alphas, _SCORES[self.scoring or _SQUARED](rows.device, errors))
        else:
            chosen = self._choose(alphas, self._fold_scores(rows, folds, alphas))
        if wide and (plane := wide.plane(chosen)):
            self._set_fitted_plane(rows, *plane)
        else:
            W, means = solve(summary(), free, chosen)[0].T, centre_of(summary(), free)
            self._set_regression(rows, W, means.x, means.y, summary().squares / means.weight)

    def _fold_scores(self, rows: Rows, folds: list[Fold], alphas: Array) -> Array:
        device, lone_rows = rows.device, any(len(test) < 2 for _, test in folds)
        if lone_rows and self.scoring in ("r2", "correlation"):
            raise ValueError(ONE_ROW)
        score = _SCORES[self.scoring or (_SQUARED if lone_rows else "r2")]
        sides = ([rows.take(device.put(side)).weighty() for side in fold] for fold in folds)
        each = (fold_errors(train, test, alphas, self.fit_intercept) for train, test in sides)
        return sum(score(device, errors) for errors in each) / len(folds)

    def _choose(self, alphas: Array, scores: Array) -> Array:
        """Record the scores, and return the best alpha: one, or one for each target."""
        device, xp = self._device, self._device.xp
        judged = to_host(
            scores if self.alpha_per_target else xp.mean(scores, axis=1, keepdims=True)
        )
        chosen, best = alphas[judged.argmax(axis=0)], judged.max(axis=0)
        many = self.alpha_per_target and self._target_shape
        self.alpha_, self.best_score_ = (
            device.put(a) if many else float(a[0]) for a in (chosen, best)
        )
        self.cv_scores_ = xp.reshape(scores, (len(alphas), *self._target_shape))
        return chosen
