"""Picking rows of data in the container that it came in."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from anyfit._backend import Array, as_sparse, device_of, is_array
from anyfit._inputs import tables


def count_rows(data: Any, argument: str) -> int:
    if is_array(data) and data.ndim:
        return int(data.shape[0])
    if isinstance(data, str):
        raise TypeError(f"{argument} must be the values themselves, not the text {data!r:.60}.")
    try:
        return int(data.shape[0] if hasattr(data, "shape") else len(_listed(data)))
    except (TypeError, IndexError) as error:
        raise TypeError(
            f"{argument} must be an array, a frame or a list, not {data!r:.60}."
        ) from error


def _listed(data: Any) -> Any:
    tables.as_frame(data)  # refuses a lazy frame
    return np.asarray(data) if hasattr(data, "__array__") else data


def pick_rows(data: Any, positions: Array) -> Any:
    """Those rows of an array, sparse matrix, frame, series or list, on its own device."""
    if isinstance(data, np.ndarray):
        return data[positions]
    if (sparse := as_sparse(data)) is not None:
        if sparse.device.may_round:  # MPS, which has no compressed rows
            return data.index_select(0, sparse.device.put(positions))
        with sparse.device.active():
            return sparse.take_rows(sparse.device.put(positions)).native
    if is_array(data):
        device = device_of(data)
        with device.active():
            return device.take_rows(data, device.put(positions))
    table = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(table, nw.DataFrame | nw.Series):
        return table[positions].to_native()
    data = _listed(data)
    return data[positions] if isinstance(data, np.ndarray) else [data[i] for i in positions]
