"""pandas, polars and Arrow frames, through one code path."""

import contextlib
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError

from anyfit._backend import Array
from anyfit._inputs.residues import integer_residue

_NOT_NUMBERS = (str, bytes, np.datetime64, np.timedelta64)
_NARROW = (nw.Float32, nw.Boolean, nw.Int8, nw.UInt8, nw.Int16, nw.UInt16)


def is_series(data: Any) -> bool:
    return nw.dependencies.is_into_series(data)


def as_frame(data: Any) -> Any:
    """A frame, or a series as a frame of one column; None for anything else."""
    if isinstance(data, Real | list | tuple | np.ndarray):
        return None  # narwhals takes far longer to say so
    try:
        table = nw.from_native(data, allow_series=True, pass_through=True)
    except DuplicateError as error:
        raise ValueError(f"Columns are matched by name, so rename the repeats. {error}") from error
    if isinstance(table, nw.LazyFrame):
        raise TypeError("A lazy frame has no values yet: collect it, or make it a Dask array.")
    if isinstance(table, nw.Series):
        return table.alias("values").to_frame()
    return table if isinstance(table, nw.DataFrame) else None


def frame_values(frame: Any, argument: str, series: bool) -> tuple[Array, list[str]]:
    """A frame as one float matrix, with NaN for missing values, and each column's dtype name."""
    schema = frame.schema
    dtypes = list(schema.values())
    names = [str(dtype).lower() for dtype in dtypes]
    narrow = all(isinstance(dtype, _NARROW) or str(dtype) == "Float16" for dtype in dtypes)
    target = np.float32 if narrow else np.float64
    if len(set(names)) == 1 and dtypes[0].is_numeric() and "128" not in names[0]:
        values = frame.to_numpy()
        if values.dtype != object:
            return values.astype(target, copy=False), names
    values = np.empty(frame.shape, target, order="F")
    for j, name in enumerate(schema):
        subject = argument if series else f"Column {name!r} of {argument}"
        values[:, j] = column_values(frame.get_column(name), subject)
    return values, names


def frame_residue(frame: Any) -> Array | None:
    """What `frame_values` rounds off huge integers."""
    residue = None
    for j, (name, dtype) in enumerate(frame.schema.items()):
        if dtype in (nw.Int64, nw.UInt64):
            column = integer_residue(frame.get_column(name).fill_null(0).to_numpy())
            if column is not None:
                residue = np.zeros(frame.shape, np.float32) if residue is None else residue
                residue[:, j] = column
    return residue


def series_values(column: Any) -> Array:
    if column.dtype in (nw.Int128, nw.UInt128):
        return np.array(column.to_list(), dtype=object)
    return column.to_numpy()


def column_values(column: Any, subject: str) -> Array:
    dtype = column.dtype
    if dtype.is_temporal():
        raise TypeError(f"{subject} holds dates or durations. Encode it with TableEncoder.")
    if isinstance(dtype, nw.Categorical | nw.Enum):
        raise TypeError(f"{subject} holds categories. Encode it with TableEncoder.")
    if dtype.is_nested():
        raise TypeError(f"{subject} holds lists or records. Give each value a column of its own.")
    values = series_values(column)
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {subject} is complex.")
    if values.dtype.kind in "biuf":
        return values
    return object_values(np.where(column.is_null().to_numpy(), None, values), subject)


def is_missing(cell: Any) -> bool:
    # NaN is unequal to itself, and pandas' NA answers neither True nor False.
    same = cell == cell
    return cell is None or not (same is True or same is np.True_ or isinstance(same, np.ndarray))


def object_values(cells: Array, subject: str) -> Array:
    """Python objects as floats. Text is refused even where it spells a number: "007" may not."""
    odd = next((cell for cell in cells.flat if isinstance(cell, _NOT_NUMBERS)), None)
    if odd is not None:
        kind = "text" if isinstance(odd, str | bytes) else "dates"
        remedy = "Put it in a frame, and encode that with TableEncoder."
        if subject == "y" and kind == "text":
            remedy = "Convert it to numbers, or use a classifier."
        raise ValueError(f"{subject} holds {kind}, such as {odd!r:.40}. {remedy}")
    try:
        with contextlib.suppress(TypeError):
            return cells.astype(np.float64)
        cells = np.where(np.frompyfunc(is_missing, 1, 1)(cells).astype(bool), None, cells)
        return cells.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{subject} holds something other than numbers: {error}") from error


def in_fitted_order(data: Any, fitted: tuple[Any, ...] | None) -> Any:
    """A frame with its columns in the order that the model was fitted on."""
    if fitted is None or isinstance(data, np.ndarray) or is_series(data):
        return data
    frame = as_frame(data)
    if frame is None or tuple(frame.columns) == fitted:
        return data
    position = {name: j for j, name in enumerate(frame.columns)}
    missing = [name for name in fitted if name not in position]
    known = set(fitted)
    unseen = [name for name in position if name not in known]
    if missing or unseen:
        faults = [f"lacks {missing[:10]}"] * bool(missing) + [f"adds {unseen[:10]}"] * bool(unseen)
        raise ValueError(
            f"X must have the columns that the model was fitted on, but it {' and '.join(faults)}. "
            "Rename or select the columns."
        )
    return frame[:, [position[name] for name in fitted]].to_native()
