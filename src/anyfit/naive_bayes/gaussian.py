"""Gaussian naive Bayes."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

from anyfit._backend import (
    HOST,
    Array,
    Cost,
    Device,
    centre_columns,
    put_together,
    row_sums,
    times_rows,
    to_host_together,
)
from anyfit._base import rules
from anyfit._inputs.arrays import require_in_range
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.moments import Moments, column_moments
from anyfit.naive_bayes.base import NaiveBayes

# Expanding the square costs digits in proportion to a column's variance over a class's own.
_MOST_EXPANDABLE = 1e10
# A float32 sum of terms up to this size errs by about 1e-4.
_LARGEST_FLOAT32_TERMS = 1000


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

    class_prior_: Array
    theta_: Array
    var_: Array
    _centre: Array
    _offsets: Array
    _precisions: Array
    _log_scales: Array
    _pulls: Array
    _constants: Array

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
        device, moments = rows.device, column_moments(rows, len(self._labels))
        self._moments: Moments = self._moments + moments if self._fitted_names else moments
        parts = self._moments.weight, self._moments.mean, self._moments.squares
        size = 8 * len(self._labels) * rows.n_columns
        if device.host_is_quicker(Cost(launches=70, bytes=80 * size, waits=3), 7 * size):
            state = self._estimate(HOST, Moments(*to_host_together(device, *parts)))
            state = dict(zip(state, put_together(device, *state.values()), strict=True))
        else:
            state = self._estimate(device, self._moments)
        self.__dict__ |= state

    def _estimate(self, device: Device, moments: Moments) -> dict[str, Array]:
        """The fitted arrays, by name."""
        xp, overall = device.xp, moments.pooled()
        spread, present = overall.variance, moments.weight > 0
        priors = self._priors(device, moments.weight, self.priors, "priors")
        variances = moments.variance + float(self.var_smoothing) * spread
        counted = (spread > 0) & present[:, None]
        if bool(xp.any(flat := counted & (variances == 0))):
            raise ValueError(
                f"Column {int(xp.nonzero(flat)[1][0])} of X is constant within a class, which "
                "leaves no density. Use a positive var_smoothing."
            )
        if not bool(xp.any(present & (priors > 0))):
            raise ValueError("priors is zero for every class that has rows.")
        offsets = xp.where(counted, moments.mean - overall.mean, 0.0)
        precisions = xp.where(counted, 1 / variances, 0.0)
        log_variances = xp.where(counted, xp.log(2 * math.pi * variances), 0.0)
        log_priors = xp.log(xp.where(present, priors, 0.0))
        self._expandable = float(xp.max(precisions * spread)) <= _MOST_EXPANDABLE
        return {
            "class_count_": device.copy(moments.weight),
            "class_prior_": priors,
            "theta_": device.copy(moments.mean),
            "var_": variances,
            "_centre": overall.mean[0, :],
            "_offsets": offsets,
            "_precisions": precisions,
            "_log_scales": (log_priors - row_sums(device, log_variances) / 2)[:, None],
            "_pulls": precisions * offsets,
            "_constants": row_sums(device, precisions * offsets * offsets)[:, None],
        }

    def _from_scores(self, rows: Rows, finish: Callable[[Array], Array]) -> Array:
        if (quadratic := self._float32_quadratic(rows)) is None:
            return super()._from_scores(rows, finish)
        device, (centre, linear, square, constant) = rows.device, quadratic

        def of_block(block: Block) -> Array:
            sums = _quadratic(device, block.X - centre, linear, square)
            exact_enough = float(device.xp.max(sums[-1, :])) <= _LARGEST_FLOAT32_TERMS
            return finish(sums[:-1, :] + constant if exact_enough else self._scores(block))

        return rows.answer(of_block, 2 * len(self._labels), strict=True, copies=1)

    def _float32_quadratic(self, rows: Rows) -> tuple[Array, ...] | None:
        """The scores' centre and terms in float32, if that saves time and is exact enough."""
        device, xp = rows.device, rows.device.xp
        if device.on_host or rows.dtype != xp.float32 or self._precision != "float32":
            return None
        profile = device.profile
        saved = profile.seconds(Cost(bytes=20 * rows.n_rows * rows.n_columns))
        if profile.float32_operand_error or saved < profile.seconds(Cost(launches=20, waits=1)):
            return None
        centre = device.cast(self._centre, xp.float32)
        offsets = self._offsets + (self._centre - centre)
        linear = self._precisions * offsets
        constant = row_sums(device, linear * offsets)[:, None]
        # What all classes share changes no probability, so it is left out of the sums.
        square = (xp.mean(self._precisions, axis=0) - self._precisions) / 2
        typical = offsets * offsets + self._moments.squares / self._moments.weight[:, None]
        sizes = row_sums(device, xp.abs(square) * typical)[:, None] + constant
        if not float(xp.max(sizes)) <= _LARGEST_FLOAT32_TERMS:
            return None
        # One more row adds up the sizes of each query's own terms.
        size = xp.max(
            xp.abs(square) + linear * linear / _LARGEST_FLOAT32_TERMS, axis=0, keepdims=True
        )
        linear, square = xp.concat([linear, 0 * size]), xp.concat([square, size])
        terms = linear, square, self._log_scales - xp.max(self._log_scales) - constant / 2
        return centre, *(device.cast(term, xp.float32) for term in terms)

    def _scores(self, block: Block) -> Array:
        device, xp = block.device, block.device.xp
        X = centre_columns(device, block.X, self._centre)
        if self._expandable:
            scores = _quadratic(device, X, self._pulls, self._precisions / -2)
            return require_in_range(device, scores) + (self._log_scales - self._constants / 2)
        classes = range(len(self._labels))
        distances = [(X - self._offsets[k, :]) ** 2 @ self._precisions[k, :] for k in classes]
        return self._log_scales - require_in_range(device, xp.stack(distances)) / 2


def _quadratic(device: Device, X: Array, linear: Array, square: Array) -> Array:
    """`linear @ x + square @ x^2` for each row x of X, which is written over."""
    values = times_rows(device, linear, X)
    X *= X
    values += times_rows(device, square, X)
    return values
