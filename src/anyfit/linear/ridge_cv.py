"""Ridge regression whose penalty is chosen by cross-validation."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

from sklearn.model_selection import LeaveOneGroupOut

from anyfit._backend import Array, Space, to_host
from anyfit._base import rules
from anyfit._base.folds import CV, Fold, make_folds
from anyfit._base.linear import LinearRegressor
from anyfit._base.scorers import ONE_ROW
from anyfit._inputs.arrays import read_host_floats
from anyfit._inputs.rows import Block, Rows, add_parts
from anyfit._solvers.least_squares import solve
from anyfit._solvers.moments import target_moments
from anyfit._solvers.scatter import Means, deviations
from anyfit._solvers.spectrum import Spectrum
from anyfit._solvers.summary import Summary, summarise
from anyfit.metrics.regression import correlation_of, explained_share


class _Errors(NamedTuple):
    """Weighted means over held-out rows, with a row for each alpha and a column for each target."""

    squared_error: Array
    #: Of the centred predictions: their products with the targets, and their squares.
    product: Array
    square: Array
    #: The variance of each target.
    spread: Array


_SCORES = {
    "r2": lambda space, e: explained_share(space, e.squared_error, e.spread),
    "correlation": lambda space, e: correlation_of(space, e.product, e.square, e.spread),
    "neg_mean_squared_error": lambda space, e: -e.squared_error,
    "neg_root_mean_squared_error": lambda space, e: -(e.squared_error**0.5),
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
        space, xp, folds = rows.space, rows.space.xp, self._folds
        del self._folds
        alphas = read_host_floats(self.alphas, "alphas")
        if alphas.ndim != 1 or not len(alphas) or alphas.min() <= 0:
            raise ValueError(
                f"alphas must be a sequence of positive numbers, not {self.alphas!r:.80}."
            )
        counted = rows.weighty()
        summary = summarise(counted, alphas.min())
        if folds is None:
            errors = self._left_out_errors(counted, summary, alphas)
            scores = _SCORES[self.scoring or "neg_mean_squared_error"](space, errors)
        else:
            lone_rows = any(len(test) < 2 for _, test in folds)
            if lone_rows and self.scoring in ("r2", "correlation"):
                raise ValueError(ONE_ROW)
            scoring = self.scoring or ("neg_mean_squared_error" if lone_rows else "r2")
            sides = ([rows.take(space.put(side)).weighty() for side in fold] for fold in folds)
            each = (self._fold_errors(train, test, alphas) for train, test in sides)
            scores = sum(_SCORES[scoring](space, e) for e in each) / len(folds)
        judged = to_host(
            scores if self.alpha_per_target else xp.mean(scores, axis=1, keepdims=True)
        )
        chosen, best = alphas[judged.argmax(axis=0)], judged.max(axis=0)
        many = self.alpha_per_target and self._target_shape
        self.alpha_, self.best_score_ = (
            space.put(a) if many else float(a[0]) for a in (chosen, best)
        )
        self.cv_scores_ = xp.reshape(scores, (len(alphas), *self._target_shape))
        W, means = solve(summary, self.fit_intercept, chosen)[0].T, self._centre(summary)
        self._set_regression(rows, W, means.x, means.y, summary.squares / means.weight)

    def _centre(self, summary: Summary) -> Means:
        means, free = summary.means, float(self.fit_intercept)
        return replace(means, x=free * means.x, y=free * means.y)

    def _spectrum(self, space: Space, summary: Summary, alphas: Array) -> Spectrum:
        system = (summary.A, summary.B) if self.fit_intercept else summary.with_mean_row()
        return Spectrum.of(space, *system, alphas.min())

    def _fold_errors(self, train: Rows, test: Rows, alphas: Array) -> _Errors:
        """The held-out rows are summarised too, so that no prediction is ever formed."""
        space, xp = train.space, train.space.xp
        fitted, held = summarise(train, alphas.min()), summarise(replace(test, rounding=0.0))
        spectrum, centre = self._spectrum(space, fitted, alphas), self._centre(fitted)
        spread, root = target_moments(test).variance[0, :], held.means.weight**0.5
        shrinkage = 1 / (spectrum.squares + space.put(alphas)[:, None])
        design, targets = held.A @ spectrum.directions / root, held.B / root
        bias = shrinkage * ((held.means.x - centre.x) @ spectrum.directions) @ spectrum.pulls
        bias = bias - (held.means.y - centre.y)
        product = shrinkage @ (spectrum.pulls * (design.T @ targets))

        # The one large product is in the data's precision, with each target scaled to size one.
        dtype = xp.float64 if space.float32_operand_error else train.dtype
        lengths = xp.sqrt(spectrum.squares + float(alphas.min()))
        scaled = spectrum.pulls / lengths[:, None]
        unit = xp.sqrt(space.row_squares(scaled.T) + spread)
        unit = xp.where(unit > 0, unit, 1.0)
        pulls, narrow_targets = space.cast(scaled / unit, dtype), space.cast(targets / unit, dtype)
        shrinkage = shrinkage * lengths

        def of_alpha(number: int) -> list[Array]:
            predicted = space.cast(design * shrinkage[number, :], dtype) @ pulls
            square = space.row_squares(predicted.T)
            predicted -= narrow_targets
            return [xp.stack([square, space.row_squares(predicted.T)])]

        sums = space.wide(xp.stack(space.fold(of_alpha, range(len(alphas))))) * unit**2
        unreachable = xp.maximum(spread - space.row_squares(targets.T), 0.0)
        return _Errors(sums[:, 1, :] + unreachable + bias**2, product, sums[:, 0, :], spread)

    def _left_out_errors(self, rows: Rows, summary: Summary, alphas: Array) -> _Errors:
        """A row's error when it is left out is its residual over one less its leverage."""
        space, xp, total = rows.space, rows.space.xp, rows.total_weight
        if rows.n_rows < 2:
            raise ValueError("Leaving one row out needs at least two, and n_samples=1.")
        spectrum, centre = self._spectrum(space, summary, alphas), self._centre(summary)
        squares = spectrum.squares
        # Where the fit can pass through every row, the unpenalised parts are exactly zero.
        live = squares > 1e-20 * xp.max(squares)
        exact = int(xp.count_nonzero(live)) + self.fit_intercept >= rows.n_rows

        def sums(block: Block) -> tuple[Array, ...]:
            X, y = deviations(block, centre)
            P, weight = X @ spectrum.directions, block.weighted(space.full(X.shape[0], 1.0))
            roots = xp.sqrt(weight)
            truth = y + roots[:, None] * (centre.y - summary.means.y)
            parts = []
            for alpha in alphas.tolist():
                if exact:
                    lost = P * xp.where(live, alpha / squares / (squares + alpha), 0.0)
                    residual, slack = lost @ spectrum.pulls, xp.sum(lost * P, axis=1)
                else:
                    kept = P / (squares + alpha)
                    residual = y - kept @ spectrum.pulls
                    slack = (
                        1 - float(self.fit_intercept) * weight / total - xp.sum(kept * P, axis=1)
                    )
                errors = residual / xp.maximum(slack, 1e-300)[:, None]
                parts.append(
                    [space.row_squares(errors.T), space.column_sums(errors * truth), roots @ errors]
                )
            return tuple(xp.stack(part) / total for part in zip(*parts, strict=True))

        height = rows.block_height(4 * rows.y.shape[1], 256)
        error, overlap, mean = rows.reduce(sums, add_parts, height)
        spread = target_moments(rows).variance[0, :]
        return _Errors(
            error, spread - overlap, xp.maximum(spread - 2 * overlap + error - mean**2, 0.0), spread
        )
