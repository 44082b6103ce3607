"""Scores of predicted labels."""

from typing import Any

import numpy as np

from anyfit._backend import HOST, Array
from anyfit._inputs.labels import read_labels
from anyfit._inputs.targets import read_weights, require_rows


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
    truth, predicted = read_labels(y_true, "y_true"), read_labels(y_pred, "y_pred")
    require_rows(predicted, len(truth), "y_pred", "y_true")
    if not len(truth):
        raise ValueError("y_true has no rows to score.")
    if _is_text(truth) != _is_text(predicted):
        raise ValueError(
            f"The true labels are like {truth[:1].tolist()} and the predicted ones like "
            f"{predicted[:1].tolist()}. Text never equals a number: convert one of them."
        )
    weight = read_weights(sample_weight, len(truth), HOST)
    right = truth == predicted
    if normalize:
        return float(np.average(right, weights=weight))
    return float(right.sum() if weight is None else weight @ right)


def _is_text(labels: Array) -> bool:
    return isinstance(labels[0], str | bytes)
