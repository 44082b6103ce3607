"""Class labels: encoded as 0, 1, 2, ..., and given back exactly as they came."""

import warnings
from collections.abc import Set
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from anyfit._backend import (
    HOST,
    Array,
    Device,
    as_sparse,
    bincount,
    device_of,
    dtype_name,
    is_array,
    to_floats,
    to_host,
)
from anyfit._inputs import tables
from anyfit._inputs.targets import require_rows

# Fractions with more distinct values than this are measurements, not the names of classes.
_MOST_FRACTIONAL_CLASSES = 20
# A GPU counts labels by comparing each with every number of their range.
_WIDEST_COUNTED_RANGE = 2048
_COUNTABLE = ("bool", "int8", "uint8", "int16", "int32", "int64", "float32", "float64")


class Labels:
    """The sorted classes of a model. They stay on the host, which can hold any label."""

    def __init__(self, classes: Array) -> None:
        self.classes = classes

    def __len__(self) -> int:
        return len(self.classes)

    def encode(
        self, values: Array, remedy: str = "Pass every label as `classes` in the first partial_fit."
    ) -> Array:
        found, codes = distinct(values)
        position = {label: code for code, label in enumerate(self.classes.tolist())}
        if unknown := [label for label in found.tolist() if label not in position]:
            raise ValueError(f"y has the labels {unknown[:10]}, which are not classes. {remedy}")
        return np.array([position[label] for label in found.tolist()], dtype=np.int64)[codes]

    def decode(self, codes: Array, user_device: Device) -> Array:
        """The labels of the codes, in `user_device` if it can hold them and in NumPy if not."""
        if not user_device.holds(self.classes):
            user_device = HOST
        device, classes = user_device.compute_device, self.classes
        if classes.dtype == np.int64 and (classes[0], classes[-1]) == (0, len(classes) - 1):
            return user_device.put(codes)
        return user_device.put(device.take_rows(device.put(self.classes), device.put(codes)))

    def held_in(self, user_device: Device) -> Array:
        return self.decode(np.arange(len(self)), user_device)


def read_labels(y: Any, argument: str = "y") -> Array:
    """A NumPy vector of labels with none missing."""
    values = _host_labels(y, argument)
    if values.ndim == 2 and values.shape[1] == 1:
        warnings.warn(
            f"A column-vector y was passed when a 1d array was expected. {argument} is read as one "
            "label a row.",
            DataConversionWarning,
            stacklevel=2,
        )
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(
            f"{argument} must hold one label for each row, but its shape is {values.shape}. "
            "For one-hot labels, pass their argmax."
        )
    if values.dtype == object:
        values = _typed(values, argument)
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: the labels in {argument} must be sortable.")
    if values.dtype.kind in "fmM" and not np.isfinite(values).all():
        raise _missing(argument)
    return values


def _missing(argument: str) -> ValueError:
    return ValueError(f"{argument} contains NaN, infinity or a missing label. Drop those rows.")


def _host_labels(y: Any, argument: str) -> Array:
    if as_sparse(y) is not None:
        raise TypeError(f"{argument} is sparse. Pass a dense vector with one label for each row.")
    if isinstance(y, np.ma.MaskedArray) and np.ma.is_masked(y):
        raise _missing(argument)
    if is_array(y):
        return np.asarray(to_host(y))
    y = list(y) if isinstance(y, Set) and argument == "classes" else y
    if (frame := tables.as_frame(y)) is None:
        # A list is read as objects, or NumPy would round huge integers and turn numbers to text.
        values = np.asarray(y, dtype=None if hasattr(y, "__array__") else object)
        if values.dtype == object and values.size and is_array(values.flat[0]):
            return np.asarray([to_host(label) if is_array(label) else label for label in y])
        return values
    columns = [frame.get_column(name) for name in frame.columns]
    if any(column.null_count() for column in columns):
        raise _missing(argument)
    return tables.series_values(columns[0]) if tables.is_series(y) else frame.to_numpy()


def _typed(values: Array, argument: str) -> Array:
    """Python objects as an array of numbers, where that changes no value."""
    kinds = set(map(type, values))
    if kinds == {str}:
        return values
    if any(map(tables.is_missing, values)):
        raise _missing(argument)
    if all(issubclass(kind, Real | np.bool_) for kind in kinds):
        numbers = np.array(values.tolist())
        rounded = numbers.dtype.kind == "f" and all(issubclass(kind, Integral) for kind in kinds)
        return values if rounded else numbers
    return values


def distinct(values: Array) -> tuple[Array, Array]:
    """The sorted distinct labels, and each row's position among them."""
    if values.dtype == object:
        cells = values.tolist()
        try:
            found = sorted(set(cells))
        except TypeError as error:
            raise ValueError(f"The labels must be of one sortable type, but {error}.") from error
        position = {label: code for code, label in enumerate(found)}
        codes = np.fromiter(map(position.__getitem__, cells), np.int64, len(cells))
        return np.fromiter(found, object, len(found)), codes
    if values.dtype.kind in "bi" and len(values):
        # Counting is ten times faster than sorting.
        lowest = int(values.min())
        if int(values.max()) - lowest <= len(values):
            offsets = values.astype(np.int64) - lowest
            present = np.bincount(offsets) > 0
            classes = (np.flatnonzero(present) + lowest).astype(values.dtype)
            return classes, offsets if present.all() else (np.cumsum(present) - 1)[offsets]
    classes = np.unique(values)
    return classes, np.searchsorted(classes, values).astype(np.int64, copy=False)


def count_labels(
    y: Any, n_rows: int, weight: Array | None, device: Device
) -> tuple[Array, Array, Array]:
    """The sorted distinct labels and their weights, in NumPy, and each row's place among them.

    The places are on `device`. Small whole numbers that are there already never leave it.
    """
    if (counted := _count_on_device(y, n_rows, weight, device)) is not None:
        return counted
    values = read_labels(y)
    require_rows(values, n_rows, "y")
    found, positions = distinct(values)
    totals = np.bincount(positions, None if weight is None else to_host(weight))
    return found, totals, device.put(positions)


def _count_on_device(
    y: Any, n_rows: int, weight: Array | None, device: Device
) -> tuple[Array, Array, Array] | None:
    if device.on_host or not is_array(y) or device_of(y) != device or tuple(y.shape) != (n_rows,):
        return None
    xp, name = device.xp, dtype_name(y)
    if name not in _COUNTABLE:
        return None
    y = device.put(y)
    codes = xp.astype(y, xp.int64)  # a copy, which is also packed
    bounds = [xp.min(codes), xp.max(codes)]
    if name.startswith("float"):
        bounds.append(xp.any(device.cast(codes, y.dtype) != y))
    low, high, *inexact = to_floats(device, *bounds)
    if any(inexact) or high - low >= _WIDEST_COUNTED_RANGE or max(-low, high) > 2**24:
        return None
    codes, length = codes - int(low) if low else codes, int(high - low) + 1
    counts = totals = to_host(bincount(device, codes, None, length))
    if weight is not None:
        totals = to_host(bincount(device, codes, weight, length))
    present = counts > 0
    if not present.all():
        codes = device.take_rows(device.put(np.cumsum(present) - 1), codes)
    return (np.flatnonzero(present) + int(low)).astype(name), totals[present], codes


def require_classes(classes: Array, n_rows: int, remedy: str = "") -> None:
    if len(classes) < 2:
        raise ValueError(
            f"y has one class only, {classes.tolist()}, among the rows with a positive weight. "
            f"A classifier needs at least two.{remedy}"
        )
    fractional = classes.dtype.kind == "f" and np.any(classes != np.round(classes))
    if fractional and len(classes) > min(_MOST_FRACTIONAL_CLASSES, max(2, n_rows // 2)):
        raise ValueError(
            f"Unknown label type: y looks continuous, with {len(classes)} distinct values. "
            "Use a regressor, or pass the classes as integers or text."
        )
