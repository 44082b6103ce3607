"""Gaussian naive Bayes."""

import math
from typing import Any, ClassVar

from anyfit._backend import Array, centre_columns, times_rows
from anyfit._base import rules
from anyfit._inputs.arrays import require_in_range
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.moments import Moments, column_moments
from anyfit.naive_bayes.base import NaiveBayes

# Expanding the square costs digits in proportion to a column's variance over a class's own.
_MOST_EXPANDABLE = 1e10


class GaussianNaiveBayes(NaiveBayes):
    """P(class | x) is proportional to prior(class) prod_j Normal(x_j; mean, variance).

    Also named `GaussianNB`. A column that is constant in training is ignored.

    Parameters
    ----------
    priors : array of shape (n_classes,), optional
        By default the classes' shares of the rows.
    var_smoothing : float, default=1e-9
        The share of each column's own variance that is added to its variance in every class.

    Attributes
    ----------
    class_count_, class_prior_ : arrays of shape (n_classes,)
    theta_, var_ : arrays of shape (n_classes, n_features)
        The means and the smoothed variances, in float64.

    Examples
    --------
    >>> model = GaussianNaiveBayes().fit([[-1], [1], [1], [3]], [0, 0, 1, 1])
    >>> model.predict_proba([[1.5]]).round(3)
    array([[0.269, 0.731]])
    """

    _notices_nan = True
    _rules: ClassVar = {"priors": rules.NONE | rules.ARRAY, "var_smoothing": rules.NON_NEGATIVE}

    def __init__(self, *, priors: Any = None, var_smoothing: float = 1e-9) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    @property
    def class_priors(self) -> Array:
        """The textbook name of `class_prior_`."""
        self._require_fitted()
        return self.class_prior_

    @property
    def means(self) -> Array:
        """The textbook name of `theta_`."""
        self._require_fitted()
        return self.theta_

    @property
    def variances(self) -> Array:
        """The textbook name of `var_`."""
        self._require_fitted()
        return self.var_

    def _fit(self, rows: Rows) -> None:
        device, xp = rows.device, rows.device.xp
        moments = column_moments(rows, len(self._labels))
        self._moments: Moments = self._moments + moments if self._fitted_names else moments
        moments, overall = self._moments, self._moments.pooled()
        self.class_count_, self.theta_ = device.copy(moments.weight), device.copy(moments.mean)
        self.class_prior_ = self._priors(moments.weight, self.priors, "priors")
        self.var_ = moments.variance + float(self.var_smoothing) * overall.variance

        counted = (overall.variance > 0) & (moments.weight > 0)[:, None]
        if bool(xp.any(flat := counted & (self.var_ == 0))):
            raise ValueError(
                f"Column {int(xp.nonzero(flat)[1][0])} of X is constant within a class, which "
                "leaves no density. Use a positive var_smoothing."
            )
        self._centre = overall.mean[0, :]
        self._offsets = xp.where(counted, moments.mean - overall.mean, 0.0)
        self._precisions = xp.where(counted, 1 / self.var_, 0.0)
        log_variances = xp.where(counted, xp.log(2 * math.pi * self.var_), 0.0)
        priors = xp.where(moments.weight > 0, self.class_prior_, 0.0)
        if not bool(xp.any(priors > 0)):
            raise ValueError("priors is zero for every class that has rows.")
        self._log_scales = (xp.log(priors) - xp.sum(log_variances, axis=1) / 2)[:, None]
        self._expandable = float(xp.max(self._precisions * overall.variance)) <= _MOST_EXPANDABLE
        self._pulls = self._precisions * self._offsets
        self._constants = xp.sum(self._pulls * self._offsets, axis=1, keepdims=True)

    def _scores(self, block: Block) -> Array:
        device, xp = block.device, block.device.xp
        X = centre_columns(device, block.X, self._centre)
        if self._expandable:
            distances = self._constants - 2 * times_rows(device, self._pulls, X)
            X *= X
            distances += times_rows(device, self._precisions, X)
        else:
            classes = range(len(self._labels))
            distances = xp.stack(
                [(X - self._offsets[k, :]) ** 2 @ self._precisions[k, :] for k in classes]
            )
        return self._log_scales - require_in_range(device, distances) / 2
