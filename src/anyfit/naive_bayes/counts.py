"""Naive Bayes on counts and on presence, both of which score a row by one product."""

import sys
from typing import Any, ClassVar

from anyfit._backend import Array, Sparse, clip, row_sums
from anyfit._base import rules
from anyfit._inputs.arrays import require_in_range
from anyfit._inputs.blocks import Block, add_parts
from anyfit._inputs.rows import Rows
from anyfit.naive_bayes.base import NaiveBayes

_RULES = {"fit_prior": rules.FLAG, "class_prior": rules.NONE | rules.ARRAY}


class _CountingNaiveBayes(NaiveBayes):
    _accepts_sparse = True

    alpha: float
    fit_prior: bool
    class_prior: Any

    def _counts(self, block: Block) -> Block:
        """The block as what the model counts, in float64."""
        raise NotImplementedError

    def _estimate(self, counts: Array, totals: Array, alpha: float) -> tuple[Array, Array, Array]:
        """`feature_log_prob_`, and the slopes and constants of the classes' log likelihoods."""
        raise NotImplementedError

    def _fit(self, rows: Rows) -> None:
        device, xp, n_classes = rows.device, rows.device.xp, len(self._labels)

        def sums(block: Block) -> tuple[Array, Array]:
            members = block.weighted(device.float64(device.arange(n_classes)[:, None] == block.y))
            return self._counts(block).combine(members), row_sums(device, members)

        height = rows.block_height(2 * n_classes, at_least=16 * n_classes)
        counts, totals = rows.reduce(sums, add_parts, height)
        if self._fitted_names:
            counts = counts + device.put(self.feature_count_)
            totals = totals + device.put(self.class_count_)
        self.feature_count_: Array = require_in_range(device, counts)
        self.class_count_: Array = totals
        shares = totals if self.fit_prior else xp.ones_like(totals)
        self.class_log_prior_ = xp.log(
            self._priors(device, shares, self.class_prior, "class_prior")
        )
        # With no smoothing at all, a word new to every class would leave no class possible.
        alpha = max(float(self.alpha), sys.float_info.min)
        self.feature_log_prob_, self._slopes, constants = self._estimate(counts, totals, alpha)
        self._constants = (constants + self.class_log_prior_)[:, None]

    def _scores(self, block: Block) -> Array:
        scores = require_in_range(block.device, self._counts(block).times(self._slopes))
        scores += self._constants
        return scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on continuous columns
        return tags


class MultinomialNB(_CountingNaiveBayes):
    """P(class | x) is proportional to prior(class) prod_j p(j | class) ^ x_j, for counts x.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to every count.
    fit_prior : bool, default=True
        If False, the classes are equally likely.
    class_prior : array of shape (n_classes,), optional

    Attributes
    ----------
    class_count_, class_log_prior_ : arrays of shape (n_classes,)
    feature_count_, feature_log_prob_ : arrays of shape (n_classes, n_features)

    Examples
    --------
    >>> MultinomialNB().fit([[3, 0], [0, 3]], ["ham", "spam"]).predict_proba([[0, 1]]).round(3)
    array([[0.2, 0.8]])
    """

    _notices_nan = True
    _rules: ClassVar = _RULES

    def __init__(
        self, *, alpha: float = 1.0, fit_prior: bool = True, class_prior: Any = None
    ) -> None:
        self.alpha = alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def _counts(self, block: Block) -> Block:
        xp, X = block.device.xp, block.X
        values = X.values if isinstance(X, Sparse) else X
        if values.shape[0] and float(xp.min(values)) < 0:
            column = int(xp.nonzero(values < 0)[-1][0])
            column = int(X.columns[column]) if isinstance(X, Sparse) else column
            raise ValueError(
                f"Negative values in data passed to MultinomialNB, in column "
                f"{self._columns[column] if self._columns else column!r} of X. It models counts: "
                "use GaussianNB for measurements."
            )
        return block if isinstance(X, Sparse) else block.with_values(block.device.float64)

    def _estimate(self, counts: Array, totals: Array, alpha: float) -> tuple[Array, Array, Array]:
        xp, smoothed = self._device.xp, counts + alpha
        logs = xp.log(smoothed) - xp.log(row_sums(self._device, smoothed)[:, None])
        return logs, self._device.copy(logs), xp.zeros_like(totals)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class BernoulliNB(_CountingNaiveBayes):
    """P(class | x) is proportional to prior(class) prod_j p^x_j (1 - p)^(1 - x_j), for x in {0, 1}.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to the counts of presence and of absence.
    binarize : float or None, default=0.0
        A value above this is present. With None, X must hold values from 0 to 1.
    fit_prior : bool, default=True
        If False, the classes are equally likely.
    class_prior : array of shape (n_classes,), optional

    Attributes
    ----------
    class_count_, class_log_prior_ : arrays of shape (n_classes,)
    feature_count_, feature_log_prob_ : arrays of shape (n_classes, n_features)

    Examples
    --------
    >>> BernoulliNB().fit([[3, 0], [0, 3]], ["ham", "spam"]).predict_proba([[0, 1]]).round(3)
    array([[0.2, 0.8]])
    """

    _rules: ClassVar = {**_RULES, "binarize": rules.NONE | rules.FINITE}

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        self.alpha = alpha
        self.binarize = binarize
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def _counts(self, block: Block) -> Block:
        device, xp = block.device, block.device.xp

        def presence(values: Array) -> Array:
            if self.binarize is not None:
                return device.float64(device.cast(values, block.dtype) > float(self.binarize))
            if bool(xp.any((values < 0) | (values > 1))):
                raise ValueError("With binarize=None, X must lie from 0 to 1. Set a threshold.")
            return device.float64(values)

        if isinstance(block.X, Sparse) and (self.binarize or 0) < 0:
            raise ValueError("A negative binarize would fill a sparse X. Make X dense first.")
        return block.with_values(presence)

    def _estimate(self, counts: Array, totals: Array, alpha: float) -> tuple[Array, Array, Array]:
        xp, totals = self._device.xp, totals[:, None]
        whole = xp.log(totals + 2 * alpha)
        present = xp.log(counts + alpha) - whole
        absent = xp.log(clip(self._device, totals - counts, 0.0) + alpha) - whole
        return present, present - absent, row_sums(self._device, absent)
