"""Reading any container of numbers as an array."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from anyfit._backend import (
    HOST,
    Array,
    Device,
    DType,
    Sparse,
    as_sparse,
    device_of,
    dtype_name,
    is_array,
    is_extension_dtype,
    sum_all,
    to_host,
)
from anyfit._inputs import tables

EPSILON_64 = 2.0**-52
_EPSILON = {"float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}
_FITS_FLOAT32 = {"bool", "int8", "uint8", "int16", "uint16", *_EPSILON}


@dataclass(frozen=True)
class Numbers:
    """An array, with what is known of the container that it came from."""

    values: Array | Sparse
    #: Where the user keeps it, and so where answers go.
    user_device: Device
    #: Whether it is computed in float32.
    narrow: bool
    #: The relative rounding of its values: one number, or one for each column of a frame.
    rounding: Any = EPSILON_64
    #: A frame's column names.
    columns: tuple[Any, ...] | None = None
    frame: Any = None

    def dtype_in(self, device: Device) -> DType:
        return device.xp.float32 if self.narrow else device.xp.float64


def read_numbers(data: Any, argument: str) -> Numbers:
    """An array, sparse matrix, frame, series or nested list of real numbers, of any shape."""
    if type(data) is not np.ndarray:
        if (sparse := as_sparse(data)) is not None:
            return _described(sparse, sparse.device, argument)
        if not is_array(data) and (frame := tables.as_frame(data)) is not None:
            values, names = tables.frame_values(frame, argument, tables.is_series(data))
            rounding = np.array([_EPSILON.get(name, EPSILON_64) for name in names])
            if tables.is_series(data):
                return Numbers(values[:, 0], HOST, values.dtype == np.float32)
            return Numbers(
                values, HOST, values.dtype == np.float32, rounding, tuple(frame.columns), frame
            )
    if not is_array(data) or device_of(data) is HOST:
        data = _host_numbers(data, argument)
    return _described(data, device_of(data), argument)


def user_device_of(data: Any) -> Device:
    """Where the user keeps some data, whatever it holds."""
    if type(data) is np.ndarray:
        return HOST
    if (sparse := as_sparse(data)) is not None:
        return sparse.device
    return device_of(data) if is_array(data) else HOST


def _described(values: Array | Sparse, user_device: Device, argument: str) -> Numbers:
    name = dtype_name(values)
    if name.startswith("complex"):
        raise ValueError(f"Complex data not supported: pass the real or absolute {argument}.")
    if name.startswith(("float8", "float6_", "float4")) or name.endswith(("int4", "int2")):
        # So coarse a rounding would pass real columns for noise, so the values count as given.
        name = "float32"
    return Numbers(values, user_device, name in _FITS_FLOAT32, _EPSILON.get(name, EPSILON_64))


def _host_numbers(data: Any, argument: str) -> Array:
    if isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
        raise ValueError(f"{argument} has masked (missing) values. Fill them or drop those rows.")
    if isinstance(data, list | tuple) and data and is_array(data[0]):
        data = [to_host(row) if is_array(row) else row for row in data]
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"The rows of {argument} are not all of one length.") from error
    if array.dtype.kind in "mM":
        raise TypeError(f"{argument} holds dates or durations. Convert them to numbers first.")
    if array.dtype.kind in "biufc" or is_extension_dtype(array.dtype):
        return array
    if array.ndim == 0:
        raise TypeError(f"{argument} must be an array, a frame or a list, not {data!r:.60}.")
    # Read again as objects: one text in a list has turned every number into text.
    cells = np.asarray(data, dtype=object)
    if cells.ndim != 2:
        return tables.object_values(cells, argument)
    numbers = np.empty(cells.shape)
    for j in range(cells.shape[1]):
        numbers[:, j] = tables.object_values(cells[:, j], f"Column {j} of {argument}")
    return numbers


def require_option(argument: str, value: Any, options: Iterable[str | None]) -> None:
    if not (isinstance(value, str | None) and value in options):
        raise ValueError(f"{argument} must be one of {list(options)}, not {value!r:.80}.")


def all_finite(device: Device, X: Array) -> bool:
    if "float" not in dtype_name(X):
        return True
    xp = device.xp
    # Huge values can overflow the sum too.
    return math.isfinite(float(sum_all(device, X))) or bool(xp.all(xp.isfinite(X)))


def require_finite(
    device: Device,
    X: Array | Sparse,
    argument: str,
    columns: tuple[Any, ...] | None = None,
    nan_allowed: bool = False,
) -> None:
    values = X.values if isinstance(X, Sparse) else X
    if all_finite(device, values):
        return
    xp = device.xp
    bad = xp.isinf(values) if nan_allowed else ~xp.isfinite(values)
    if not bool(xp.any(bad)):
        return
    position = tuple(int(axis[0]) for axis in xp.nonzero(bad))
    fault = "NaN (a missing value)" if bool(xp.isnan(values[position])) else "infinity"
    if isinstance(X, Sparse):
        place = f"column {int(X.columns[position])}"
    elif len(position) == 2:
        place = f"column {columns[position[1]]!r}" if columns else f"column {position[1]}"
    else:
        place = f"row {position[0]}"
    remedy = "Fill it in or drop those rows."
    if argument == "X" and fault != "infinity":
        remedy += " TableEncoder fills it, and trees take it."
    raise ValueError(f"{argument} contains {fault} in {place}. {remedy}") from None


def read_floats(data: Any, argument: str, device: Device, checked: bool = True) -> Array:
    """Numbers as a dense array of `device`, in float32 or float64 by their own dtype.

    Unless they are `checked` here, the caller must notice NaN and infinity.
    """
    numbers = read_numbers(data, argument)
    if isinstance(numbers.values, Sparse):
        values = numbers.values.float64_on(device).dense()
    else:
        values = device.put(numbers.values)
    values = device.cast(values, numbers.dtype_in(device))
    if checked:
        vector = device.xp.reshape(values, (1,)) if values.ndim == 0 else values
        require_finite(device, vector, argument)
    return values


def read_host_floats(data: Any, argument: str) -> Array:
    """A parameter that is a number or a small array, in float64 on the host."""
    return read_floats(data, argument, HOST).astype(np.float64)


def require_in_range(device: Device, result: Array) -> Array:
    """Pass on a result computed from finite input, unless it has overflowed."""
    if not all_finite(device, result):
        raise ValueError(
            "The values are too large: the result overflows. Rescale the data, or use float64."
        )
    return result
