"""Scores of probabilities and of other values that rank the classes. They stay on their device."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from anyfit._backend import Array, Device, bincount, clip, diagonal_matrix, is_array, to_floats
from anyfit._inputs.arrays import require_option, user_device_of
from anyfit._inputs.labels import Labels, count_labels, distinct, read_labels
from anyfit._inputs.targets import read_targets, read_weights, require_rows


def top_k_accuracy_score(
    y_true: Any,
    y_score: Any,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
) -> float:
    """The weighted share of rows whose class is among the k with the highest scores.

    Parameters
    ----------
    y_score : array of shape (n_samples, n_classes)
        For two classes, the second's probability or decision will do.
    labels : array-like, optional
        The classes of the columns, where `y_true` lacks some. Of tied ones the later ranks higher.

    Examples
    --------
    >>> top_k_accuracy_score([0, 2], [[0.3, 0.6, 0.1], [0.3, 0.6, 0.1]], labels=[0, 1, 2])
    0.5
    """
    if not isinstance(k, int | np.integer) or k < 1:
        raise ValueError(f"k must be an integer of at least 1, not {k!r}.")
    with _scored(y_true, y_score, sample_weight, labels) as (device, codes, scores, weight):
        xp = device.xp
        if scores.shape[1] == 1:
            cut = 0.5 if bool(xp.all((scores >= 0) & (scores <= 1))) else 0.0
            right = (k > 1) | ((scores[:, 0] > cut) == (codes == 1))
        else:
            own = _own(device, scores, codes)[:, None]
            later = device.arange(scores.shape[1]) > codes[:, None]
            right = xp.count_nonzero((scores > own) | ((scores == own) & later), axis=1) < int(k)
        return float(weight @ device.float64(right) / (xp.sum(weight) if normalize else 1.0))


def log_loss(
    y_true: Any,
    y_pred: Any,
    *,
    normalize: bool = True,
    sample_weight: Any = None,
    labels: Any = None,
) -> float:
    """The weighted mean of -log(the probability given to the true class).

    A probability counts as at least its dtype's epsilon. See `top_k_accuracy_score` for the shapes.

    Examples
    --------
    >>> round(log_loss(["no", "yes"], [0.5, 0.5]), 4)
    0.6931
    """
    with _scored(y_true, y_pred, sample_weight, labels) as (device, codes, chances, weight):
        xp, least = device.xp, float(device.xp.finfo(chances.dtype).eps)
        if chances.shape[1] == 1:
            chances = xp.concat([1 - chances, chances], axis=1)
        own = clip(device, device.float64(_own(device, chances, codes)), least)
        loss = -(weight @ xp.log(own)) / (xp.sum(weight) if normalize else 1.0)
        # Each row's least comes first, since a GPU may reduce a strided matrix in one thread block.
        lowest = xp.min(chances if device.on_host else xp.min(chances, axis=1))
        worst = xp.max(xp.abs(xp.sum(chances, axis=1) - 1))
        loss, lowest, worst = to_floats(device, loss, lowest, worst)
        if lowest < 0 or worst > 0.02:
            raise ValueError("y_pred must hold probabilities that sum to 1 in each row.")
        return loss


def _own(device: Device, scores: Array, codes: Array) -> Array:
    """Each row's score for its own class."""
    return scores[device.arange(scores.shape[0]), codes]


def roc_auc_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    sample_weight: Any = None,
    multi_class: str = "ovr",
    labels: Any = None,
) -> Any:
    """The chance that a row of a class scores higher for it than a row of another, ties being half.

    Parameters
    ----------
    y_score : array of shape (n_samples, n_classes), or (n_samples,) for the second of two
    average : {"macro", "weighted"} or None, default="macro"
    multi_class : {"ovr", "ovo"}, default="ovr"
        Each class against the rest, or against each other class.

    Examples
    --------
    >>> roc_auc_score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    require_option("multi_class", multi_class, ("ovr", "ovo"))
    require_option("average", average, ("macro", "weighted", *[None] * (multi_class == "ovr")))
    with _scored(y_true, y_score, sample_weight, labels) as (device, codes, scores, weight):
        xp, n_classes = device.xp, max(2, scores.shape[1])
        totals = bincount(device, codes, weight, n_classes)
        if not bool(xp.all(totals > 0)):
            raise ValueError("ROC AUC needs rows of every class in y_true, and of at least two.")
        if n_classes == 2:
            return float(_wins(device, scores, codes, weight, 1)[0] / totals[0] / totals[1])
        wins = xp.stack([_wins(device, scores, codes, weight, k) for k in range(n_classes)])
        others = 1 - diagonal_matrix(device, device.full(n_classes, 1.0))
        if multi_class == "ovo":
            areas, shares = wins / totals / totals[:, None], others
            shares = shares * (totals + totals[:, None]) if average == "weighted" else shares
        else:
            areas = xp.sum(wins * others, axis=1) / totals / (others @ totals)
            shares = totals if average == "weighted" else xp.ones_like(totals)
        return (
            user_device_of(y_score).put(areas)
            if average is None
            else float(xp.sum(areas * shares) / xp.sum(shares))
        )


def _wins(device: Device, scores: Array, codes: Array, weight: Array, winner: int) -> Array:
    """For each class, the weight of pairs in which a row of `winner` outscores one of it."""
    xp, column = device.xp, scores[:, min(winner, scores.shape[1] - 1)]
    order = xp.argsort(column)
    column, codes, weight = (device.take_rows(part, order) for part in (column, codes, weight))
    below = xp.cumulative_sum(xp.where(codes == winner, weight, 0.0), include_initial=True)
    first, last = (
        device.take_rows(below, xp.searchsorted(column, column, side=side))
        for side in ("left", "right")
    )
    above = below[-1] - (first + last) / 2
    return bincount(device, codes, weight * above, max(2, scores.shape[1]))


class _Scored(NamedTuple):
    device: Device
    codes: Array
    scores: Array
    weight: Array


@contextmanager
def _scored(y_true: Any, y_score: Any, sample_weight: Any, labels: Any) -> Iterator[_Scored]:
    device = user_device_of(y_score).compute_device
    on_device = is_array(y_true) and y_true.ndim == 1 and not device.on_host
    truth = y_true if on_device else read_labels(y_true, "y_true")
    n_rows = truth.shape[0]
    with device.active():
        scores = read_targets(y_score, device, "The matrix of scores")
        scores = device.xp.reshape(scores, (scores.shape[0], -1))
        require_rows(scores, n_rows, "The matrix of scores", "y_true")
        found, _, codes = count_labels(truth, n_rows, None, device)
        given = found if labels is None else read_labels(labels, "labels")
        classes = distinct(given)[0]
        if classes.tolist() != given.tolist():
            raise ValueError("labels must be sorted and distinct, as classes_ and the columns are.")
        if len(classes) == 1:
            raise ValueError(
                "y_true has one class only. ROC AUC needs 2 classes, and other scores need the "
                "model's classes_ as labels."
            )
        if len(classes) != max(2, scores.shape[1]):
            raise ValueError(
                f"The scores are for {max(2, scores.shape[1])} classes, and the labels have "
                f"{len(classes)}. Pass the model's classes_ as labels."
            )
        columns = Labels(classes).encode(found, "The scores have no column for them.")
        if len(found) < len(classes):
            codes = device.take_rows(device.put(columns), codes)
        weight = read_weights(sample_weight, n_rows, device)
        yield _Scored(device, codes, scores, device.full(n_rows, 1.0) if weight is None else weight)
