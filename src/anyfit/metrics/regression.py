"""Scores of predicted numbers."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from anyfit._backend import Array, Device, to_floats
from anyfit._inputs.arrays import require_finite, require_in_range, require_option, user_device_of
from anyfit._inputs.tables import as_frame, in_fitted_order, is_series
from anyfit._inputs.targets import read_targets, read_weights, require_rows


def r2_score(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: str = "uniform_average"
) -> Any:
    """R2 = 1 - sum(w (y - prediction)^2) / sum(w (y - mean)^2).

    A constant target scores 1 where it is predicted exactly, and 0 otherwise.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,) or (n_samples, n_targets)
    sample_weight : array-like of shape (n_samples,), optional
    multioutput : {"uniform_average", "variance_weighted", "raw_values"}
        How the targets' scores become one float. "raw_values" returns them as an array.

    Examples
    --------
    >>> r2_score([1, 2, 3], [1, 2, 4])
    0.5
    """
    with _paired(y_true, y_pred, sample_weight) as pair:
        spread = pair.mean(pair.centred(pair.truth) ** 2)
        scores = explained_share(pair.device, pair.mean((pair.truth - pair.predicted) ** 2), spread)
        if isinstance(multioutput, str) and multioutput == "variance_weighted":
            xp = pair.device.xp
            total = xp.sum(spread)
            return pair.read(xp.where(total > 0, scores @ spread / total, xp.mean(scores)))
        return pair.result(scores, multioutput)


def mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: str = "uniform_average"
) -> Any:
    """The weighted mean of (y - prediction)^2; for each target with `multioutput="raw_values"`.

    Examples
    --------
    >>> mean_squared_error([1, 2], [1, 4])
    2.0
    """
    with _paired(y_true, y_pred, sample_weight) as pair:
        return pair.result(pair.mean((pair.truth - pair.predicted) ** 2), multioutput)


def root_mean_squared_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: str = "uniform_average"
) -> Any:
    """The root of each target's `mean_squared_error`.

    Examples
    --------
    >>> root_mean_squared_error([0, 0], [1, 7])
    5.0
    """
    with _paired(y_true, y_pred, sample_weight) as pair:
        return pair.result(pair.mean((pair.truth - pair.predicted) ** 2) ** 0.5, multioutput)


def mean_absolute_error(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: str = "uniform_average"
) -> Any:
    """The weighted mean of |y - prediction|; for each target with `multioutput="raw_values"`.

    Examples
    --------
    >>> mean_absolute_error([1, 2], [1, 4])
    1.0
    """
    with _paired(y_true, y_pred, sample_weight) as pair:
        return pair.result(pair.mean(abs(pair.truth - pair.predicted)), multioutput)


def correlation(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, multioutput: str = "uniform_average"
) -> Any:
    """Pearson's correlation, or 0 beside a constant; for each target with "raw_values".

    Examples
    --------
    >>> round(correlation([1, 2, 3], [30, 20, 10]), 9)
    -1.0
    """
    with _paired(y_true, y_pred, sample_weight) as pair:
        a, b = pair.centred(pair.truth), pair.centred(pair.predicted)
        scores = correlation_of(pair.device, pair.mean(a * b), pair.mean(a * a), pair.mean(b * b))
        return pair.result(scores, multioutput)


def explained_share(device: Device, error: Array, spread: Array) -> Array:
    return device.xp.where(spread > 0, 1 - error / spread, device.float64(error == 0))


def correlation_of(device: Device, product: Array, first: Array, second: Array) -> Array:
    """From the mean product and the two mean squares of centred values."""
    size = device.xp.sqrt(first) * device.xp.sqrt(second)
    return device.xp.where(size > 0, product / size, 0.0)


@dataclass(frozen=True)
class _Pair:
    """Float64 matrices with a column for each target, and weights that sum to one."""

    user_device: Device
    truth: Array
    predicted: Array
    shares: Array
    #: The position of a row that counts, as a vector; None if all do.
    anchor: Array | None
    #: Every mean so far. They are checked together, when the result is read.
    means: list[Array] = field(default_factory=list)

    @property
    def device(self) -> Device:
        return self.user_device.compute_device

    def mean(self, values: Array) -> Array:
        self.means.append(self.shares @ values)
        return self.means[-1]

    def centred(self, values: Array) -> Array:
        # Measured from a row that counts, a constant has a spread of exactly zero.
        origin = (
            values[:1, :] if self.anchor is None else self.device.take_rows(values, self.anchor)
        )
        deviations = values - origin
        return deviations - self.mean(deviations)

    def read(self, score: Array) -> float:
        """The score, unless the data had NaN or infinity, or a mean has overflowed."""
        device = self.device
        means = device.xp.concat(self.means)
        total, value = to_floats(device, device.xp.sum(means), score)
        if not math.isfinite(total):
            _require_finite(device, self.truth, self.predicted)
            require_in_range(device, means)
        return value

    def result(self, scores: Array, multioutput: str) -> Any:
        require_option("multioutput", multioutput, ("uniform_average", "raw_values"))
        average = self.read(scores[0] if scores.shape[0] == 1 else self.device.xp.mean(scores))
        return self.user_device.put(scores) if multioutput == "raw_values" else average


def _require_finite(device: Device, truth: Array, predicted: Array) -> None:
    for values, argument in ((truth, "y_true"), (predicted, "y_pred")):
        require_finite(device, values[:, 0] if values.shape[1] == 1 else values, argument)


@contextmanager
def _paired(y_true: Any, y_pred: Any, sample_weight: Any) -> Iterator[_Pair]:
    frames = [as_frame(part) for part in (y_true, y_pred) if not is_series(part)]
    names = [tuple(frame.columns) for frame in frames if frame is not None]
    if len(names) == 2 and set(names[0]) == set(names[1]):
        y_pred = in_fitted_order(y_pred, names[0])
    user_device = user_device_of(y_pred)
    device, xp = user_device.compute_device, user_device.compute_device.xp
    with device.active():
        given = {"y_true": y_true, "y_pred": y_pred}
        both = [read_targets(y, device, name, checked=False) for name, y in given.items()]
        truth, predicted = (device.float64(xp.reshape(part, (part.shape[0], -1))) for part in both)
        n_rows, n_targets = truth.shape
        require_rows(predicted, n_rows, "y_pred", "y_true")
        if predicted.shape[1] != n_targets:
            raise ValueError(f"y_true has {n_targets} targets and y_pred {predicted.shape[1]}.")
        if (weight := read_weights(sample_weight, n_rows, device)) is None:
            shares, anchor = device.full(n_rows, 1 / n_rows), None
        else:
            # A product may skip a row of no weight, and so miss its NaN.
            _require_finite(device, truth, predicted)
            shares, anchor = weight / xp.sum(weight), xp.argmax(weight, keepdims=True)
        yield _Pair(user_device, truth, predicted, shares, anchor)
