"""Scores of predicted numbers."""

from typing import Any

from anyfit._backend import HOST, is_array, space_of
from anyfit._inputs.targets import read_targets, read_weights, require_rows

_AVERAGES = ("uniform_average", "variance_weighted", "raw_values")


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
    if not isinstance(multioutput, str) or multioutput not in _AVERAGES:
        raise ValueError(f"multioutput must be one of {_AVERAGES}, not {multioutput!r}.")
    home = space_of(y_pred) if is_array(y_pred) else HOST
    space, xp = home.worker, home.worker.xp
    with space.active():
        truth, predicted = (
            space.wide(xp.reshape(values, (values.shape[0], -1)))
            for values in (
                read_targets(y_true, space, "y_true"),
                read_targets(y_pred, space, "y_pred"),
            )
        )
        n_rows, n_targets = truth.shape
        require_rows(predicted, n_rows, "y_pred", "y_true")
        if predicted.shape[1] != n_targets:
            raise ValueError(f"y_true has {n_targets} targets and y_pred {predicted.shape[1]}.")
        weight = read_weights(sample_weight, n_rows, space)
        weight = space.full(n_rows, 1.0) if weight is None else weight
        # Measured from a row that counts, a constant target has a spread of exactly zero.
        deviations = truth - truth[int(xp.argmax(weight)), :]
        deviations -= weight @ deviations / xp.sum(weight)
        spread, error = weight @ deviations**2, weight @ (truth - predicted) ** 2
        if not bool(xp.all(xp.isfinite(spread))):
            raise ValueError("y_true is too large to square. Rescale it.")
        scores = xp.where(spread > 0, 1 - error / spread, space.wide(error == 0))
        if multioutput == "raw_values":
            return home.put(scores)
        if multioutput == "variance_weighted" and float(xp.sum(spread)) > 0:
            return float(scores @ spread / xp.sum(spread))
        return float(xp.mean(scores))
