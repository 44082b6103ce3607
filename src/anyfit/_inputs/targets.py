"""Numeric targets and weights."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from anyfit._backend import Array, Device, to_floats
from anyfit._inputs.arrays import read_floats, require_finite


def require_rows(array: Array, n_rows: int, argument: str, reference: str = "X") -> None:
    if array.shape[0] != n_rows:
        raise ValueError(
            f"{argument} has {array.shape[0]} rows and {reference} has {n_rows}. They must match."
        )


def read_targets(y: Any, device: Device, argument: str = "y", checked: bool = True) -> Array:
    """A vector, or a matrix with a column for each target, in its own precision."""
    targets = read_floats(y, argument, device, checked)
    if targets.ndim not in (1, 2) or 0 in targets.shape:
        raise ValueError(
            f"{argument} must be a vector or a matrix with a column for each target, "
            f"but its shape is {tuple(targets.shape)}."
        )
    return targets


def read_weights(sample_weight: Any, n_rows: int, device: Device) -> Array | None:
    """A float64 weight for each row, or None where all count once."""
    if sample_weight is None:
        return None
    xp = device.xp
    weight = device.float64(read_floats(sample_weight, "sample_weight", device, checked=False))
    if weight.ndim == 0:
        weight = device.full(n_rows, float(weight))
    if tuple(weight.shape) not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"sample_weight must have one value for each of the {n_rows} rows, "
            f"but its shape is {tuple(weight.shape)}."
        )
    # A GPU may reduce a strided column in one thread block.
    weight = xp.reshape(weight if device.on_host else device.copy(weight), (n_rows,))
    least, most = to_floats(device, xp.min(weight), xp.max(weight))
    if not math.isfinite(most - least):
        require_finite(device, weight, "sample_weight")
    if least < 0:
        raise ValueError("sample_weight has a negative value. Use zero to leave a row out.")
    if most == 0:
        raise ValueError("Every sample_weight is zero. Give some rows a positive weight.")
    return weight


def class_factors(
    class_weight: Mapping[Any, float] | str | None, classes: Array, totals: Array
) -> Array:
    """What each class's weights are multiplied by, given their totals."""
    if isinstance(class_weight, str):
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    labels, table = classes.tolist(), class_weight or {}
    unknown = [label for label in table if label not in labels]
    # A fold may lack a class, so a spare key is a fault only where a class has none.
    if unknown and any(label not in table for label in labels):
        raise ValueError(
            f"class_weight names {unknown}, which y lacks. Its classes are {labels[:20]}."
        )
    return np.array([table.get(label, 1.0) for label in labels], dtype=np.float64)
