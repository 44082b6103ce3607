"""NumPy arrays."""

from typing import Any

import array_api_compat.numpy
import numpy as np

from anyfit._backend.arrays import Array, DType, to_host
from anyfit._backend.device import Device


class NumpyDevice(Device):
    library, namespace, on_host = "numpy", "array_api_compat.numpy", True

    xp = array_api_compat.numpy

    def full(self, shape: int | tuple[int, ...], value: float, dtype: DType = None) -> Array:
        return np.full(shape, value, np.float64 if dtype is None else dtype)

    def arange(self, stop: int) -> Array:
        return np.arange(stop, dtype=np.int64)

    def _receive(self, array: Array) -> Array:
        return to_host(array)

    def holds(self, values: Array) -> bool:
        return True

    def cast(self, array: Array, dtype: DType) -> Array:
        return array.astype(dtype, copy=False)

    def float64(self, array: Array) -> Array:
        return array.astype(np.float64, copy=False)

    def copy(self, array: Array) -> Array:
        return np.array(array, order="C")

    def take_rows(self, array: Array, rows: Array) -> Array:
        # take is the faster, but first copies the whole of an array that is not contiguous.
        packed = array.flags.c_contiguous and array.flags.aligned
        return array.take(rows, axis=0) if packed else array[rows]

    def __reduce__(self) -> Any:
        return "HOST"


HOST = NumpyDevice("cpu")


def read_only(array: Array, by_rows: bool = True) -> Array:
    """A view, contiguous `by_rows`, so that each loop is compiled for few layouts."""
    view = (np.ascontiguousarray(array) if by_rows else array).view()
    view.flags.writeable = False
    return view
