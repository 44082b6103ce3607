"""Scores of predicted numbers."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from anyfit._backend import Array, Device
from anyfit._inputs.arrays import require_in_range, require_option, user_device_of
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
            total = float(pair.device.xp.sum(spread))
            return (
                float(scores @ spread) / total if total else pair.result(scores, "uniform_average")
            )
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

    @property
    def device(self) -> Device:
        return self.user_device.compute_device

    def mean(self, values: Array) -> Array:
        return require_in_range(self.device, self.shares @ values)

    def centred(self, values: Array) -> Array:
        # Measured from a row that counts, a constant has a spread of exactly zero.
        deviations = values - values[int(self.device.xp.argmax(self.shares)), :]
        return deviations - self.mean(deviations)

    def result(self, scores: Array, multioutput: str) -> Any:
        require_option("multioutput", multioutput, ("uniform_average", "raw_values"))
        raw = multioutput == "raw_values"
        return self.user_device.put(scores) if raw else float(self.device.xp.mean(scores))


@contextmanager
def _paired(y_true: Any, y_pred: Any, sample_weight: Any) -> Iterator[_Pair]:
    frames = [as_frame(part) for part in (y_true, y_pred) if not is_series(part)]
    names = [tuple(frame.columns) for frame in frames if frame is not None]
    if len(names) == 2 and set(names[0]) == set(names[1]):
        y_pred = in_fitted_order(y_pred, names[0])
    user_device = user_device_of(y_pred)
    device, xp = user_device.compute_device, user_device.compute_device.xp
    with device.active():
        both = read_targets(y_true, device, "y_true"), read_targets(y_pred, device, "y_pred")
        truth, predicted = (device.float64(xp.reshape(part, (part.shape[0], -1))) for part in both)
        n_rows, n_targets = truth.shape
        require_rows(predicted, n_rows, "y_pred", "y_true")
        if predicted.shape[1] != n_targets:
            raise ValueError(f"y_true has {n_targets} targets and y_pred {predicted.shape[1]}.")
        weight = read_weights(sample_weight, n_rows, device)
        weight = device.full(n_rows, 1.0) if weight is None else weight
        yield _Pair(user_device, truth, predicted, weight / xp.sum(weight))
