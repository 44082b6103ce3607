"""Scores of predicted labels."""

from typing import Any

import numpy as np

from anyfit._backend import (
    HOST,
    Array,
    Cost,
    Device,
    device_of,
    dtype_name,
    is_array,
    to_floats,
    to_host_together,
)
from anyfit._inputs.arrays import require_option, user_device_of
from anyfit._inputs.labels import Labels, distinct, read_labels
from anyfit._inputs.targets import read_weights, require_rows

_COUNTABLE = ("bool", "int8", "uint8", "int16", "int32", "int64")


def accuracy_score(
    y_true: Any, y_pred: Any, *, normalize: bool = True, sample_weight: Any = None
) -> float:
    """The weighted share of rows whose predicted label is the true one.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
    normalize : bool, default=True
        If False, the weighted number of such rows instead.
    sample_weight : array-like of shape (n_samples,), optional

    Examples
    --------
    >>> accuracy_score(["cat", "dog", "dog", "cat"], ["cat", "dog", "cat", "cat"])
    0.75
    """
    if (device := _gpu_of_integers(y_true, y_pred)) is not None:
        with device.active():
            hits = device.float64(device.put(y_true) == device.put(y_pred))
            if (weight := read_weights(sample_weight, hits.shape[0], device)) is None:
                return float(device.xp.sum(hits)) / (hits.shape[0] if normalize else 1)
            return float(weight @ hits / (device.xp.sum(weight) if normalize else 1.0))
    truth, predicted, weight = _read(y_true, y_pred, sample_weight)
    right = truth == predicted
    if normalize:
        return float(np.average(right, weights=weight))
    return float(right.sum() if weight is None else weight @ right)


def balanced_accuracy_score(y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> float:
    """The mean recall of the classes that `y_true` has.

    Examples
    --------
    >>> balanced_accuracy_score([0, 0, 0, 1], [0, 0, 0, 0])
    0.5
    """
    _, right, actual, _ = _tallies(y_true, y_pred, sample_weight)
    return float(np.mean(right[actual > 0] / actual[actual > 0]))


def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: str | None = None,
) -> Array:
    """The rows of each true class, down, that were given each label, across.

    Parameters
    ----------
    labels : array-like, optional
        The classes to show, in order. By default all, sorted.
    normalize : {"true", "pred", "all"}, optional
        Give shares of each row, of each column, or of the whole.

    Examples
    --------
    >>> confusion_matrix(["a", "a", "b"], ["a", "b", "b"])
    array([[1, 1],
           [0, 1]])
    """
    axes = {None: None, "true": 1, "pred": 0, "all": (0, 1)}
    require_option("normalize", normalize, axes)
    classes, truth, predicted, weight = _encoded(y_true, y_pred, sample_weight)
    chosen = _positions(classes, labels)
    HOST.require_bytes(
        16.0 * len(classes) ** 2, f"A table of {len(classes):,} classes", "Use fewer."
    )
    size = len(classes) + 1  # the last is any label that does not occur
    table = np.bincount(truth * size + predicted, weight, size * size).reshape(size, size)
    table = table[np.ix_(chosen, chosen)]
    table = table.astype(np.int64, copy=False) if sample_weight is None else table
    if normalize:
        totals = table.sum(axis=axes[normalize], keepdims=True)
        table = table / np.where(totals > 0, totals, 1)
    return user_device_of(y_pred).put(table)


def precision_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
) -> Any:
    """The share of the rows given a label that truly have it; 0 where none was given it.

    Parameters
    ----------
    labels : array-like, optional
        The classes to score. By default all.
    pos_label : default=1
        The class that `average="binary"` scores.
    average : {"binary", "macro", "weighted", "micro"} or None, default="binary"
        Classes count equally, by their true rows, or are pooled. None gives an array of all.

    Examples
    --------
    >>> precision_score(["ham", "spam", "ham"], ["spam", "spam", "ham"], pos_label="spam")
    0.5
    """
    return _share_right(0.0, y_true, y_pred, labels, pos_label, average, sample_weight)


def recall_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
) -> Any:
    """The share of a class's rows that were given its label. See `precision_score`.

    Examples
    --------
    >>> recall_score([0, 1, 1], [0, 1, 0], average=None)
    array([1. , 0.5])
    """
    return _share_right(1.0, y_true, y_pred, labels, pos_label, average, sample_weight)


def f1_score(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
) -> Any:
    """The harmonic mean of precision and recall. See `precision_score`.

    Examples
    --------
    >>> f1_score([1, 1, 1, 0], [1, 0, 0, 0])
    0.5
    """
    return _share_right(0.5, y_true, y_pred, labels, pos_label, average, sample_weight)


def _share_right(
    mix: float,
    y_true: Any,
    y_pred: Any,
    labels: Any,
    pos_label: Any,
    average: str | None,
    sample_weight: Any,
) -> Any:
    """A class's right rows, over `mix` of its true rows and the rest of its predicted ones."""
    require_option("average", average, ("binary", "macro", "weighted", "micro", None))
    classes, right, actual, given = _tallies(y_true, y_pred, sample_weight)
    if average == "binary":
        if len(classes) > 2:
            raise ValueError(
                f"There are {len(classes)} classes. Choose another average, such as 'macro'."
            )
        if len(classes) == 2 and pos_label not in classes.tolist():
            raise ValueError(f"pos_label must be one of {classes.tolist()}, not {pos_label!r}.")
        labels = [pos_label]
    chosen = _positions(classes, labels)
    right, actual, whole = right[chosen], actual[chosen], (mix * actual + (1 - mix) * given)[chosen]
    if average == "micro":
        return float(right.sum() / (whole.sum() or 1))
    shares = right / np.where(whole > 0, whole, 1)
    if average is None:
        return user_device_of(y_pred).put(shares)
    return float(shares @ actual / (actual.sum() or 1) if average == "weighted" else shares.mean())


def _read(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Array, Array, Array | None]:
    truth, predicted = read_labels(y_true, "y_true"), read_labels(y_pred, "y_pred")
    require_rows(predicted, len(truth), "y_pred", "y_true")
    if not len(truth):
        raise ValueError("y_true has no rows to score.")
    if isinstance(truth[0], str | bytes) != isinstance(predicted[0], str | bytes):
        raise ValueError(
            f"The true labels are like {truth[:1].tolist()} and the predicted ones like "
            f"{predicted[:1].tolist()}. Text never equals a number: convert one of them."
        )
    fractional = [a.dtype.kind == "f" and bool((a % 1).any()) for a in (truth, predicted)]
    if fractional[1] and not (fractional[0] and np.isin(predicted, truth).any()):
        raise ValueError("y_pred holds fractions that y_true does not. Pass labels, not scores.")
    return truth, predicted, read_weights(sample_weight, len(truth), HOST)


def _gpu_of_integers(y_true: Any, y_pred: Any) -> Device | None:
    """The GPU that holds both, if they are vectors of one length and one type of whole number."""
    if type(y_pred) is np.ndarray or not (is_array(y_true) and is_array(y_pred)):
        return None
    device = device_of(y_pred)
    if device.compute_device.on_host or device_of(y_true) != device:
        return None
    vectors = y_true.ndim == 1 and y_true.shape == y_pred.shape != (0,)
    alike = dtype_name(y_true) == dtype_name(y_pred) in _COUNTABLE
    return device if vectors and alike else None


def _distinct_pairs(y_true: Any, y_pred: Any) -> tuple[Array, Array, Array] | None:
    """Each pair of labels that occurs, and how often, if a GPU can count them sooner."""
    if (device := _gpu_of_integers(y_true, y_pred)) is None:
        return None
    xp, n_rows = device.xp, y_true.shape[0]
    sort = Cost(launches=24, bytes=300 * n_rows, waits=2)
    if device.host_is_quicker(sort, 16 * n_rows, Cost(bytes=300 * n_rows)):
        return None
    with device.active():
        both = device.cast(xp.stack([device.put(y_true), device.put(y_pred)]), xp.int64)
        low, high = map(int, to_floats(device, xp.min(both), xp.max(both)))
        if max(-low, high) > 2**24:
            return None
        both -= low
        span = high - low + 1
        pairs, counts = to_host_together(device, *xp.unique_counts(both[0, :] * span + both[1, :]))
    truth, predicted = (np.stack(divmod(pairs, span)) + low).astype(dtype_name(y_true))
    return truth, predicted, counts.astype(np.float64)


def _encoded(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Array, Array, Array, Any]:
    pairs = _distinct_pairs(y_true, y_pred) if sample_weight is None else None
    truth, predicted, weight = pairs or _read(y_true, y_pred, sample_weight)
    # As objects, integers of two types meet without being rounded to floats.
    classes = np.concatenate([distinct(a)[0].astype(object) for a in (truth, predicted)])
    labels = Labels(distinct(classes)[0])
    return labels.classes, labels.encode(truth), labels.encode(predicted), weight


def _tallies(y_true: Any, y_pred: Any, sample_weight: Any) -> tuple[Array, Array, Array, Array]:
    """The classes, and the weight of each one's right, true and predicted rows; then a zero."""
    classes, truth, predicted, weight = _encoded(y_true, y_pred, sample_weight)
    weight, size = np.ones(len(truth)) if weight is None else weight, len(classes) + 1
    right = np.bincount(truth, weight * (truth == predicted), size)
    return classes, right, np.bincount(truth, weight, size), np.bincount(predicted, weight, size)


def _positions(classes: Array, labels: Any) -> Array:
    """Where each label is among the classes; one past the end if it is not."""
    if labels is None:
        return np.arange(len(classes))
    position = {label: code for code, label in enumerate(classes.tolist())}
    if len(classes) > 1 and position.keys().isdisjoint(read_labels(labels, "labels").tolist()):
        raise ValueError(f"None of labels occurs. The classes are {classes.tolist()[:20]}.")
    return np.array(
        [position.get(label, len(classes)) for label in read_labels(labels, "labels").tolist()]
    )
