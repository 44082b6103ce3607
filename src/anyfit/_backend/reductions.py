"""Sums and selections along the rows or the columns of a matrix."""

import functools

import numpy as np

from anyfit._backend.arrays import Array
from anyfit._backend.device import Device
from anyfit._backend.dispatch import COMPILED_WORK, Operation
from anyfit._backend.numpy_device import read_only
from anyfit._backend.threads import map_reduce


@Operation
def column_sums(device: Device, X: Array) -> Array:
    return device.xp.sum(X, axis=0)


@column_sums.register("numpy")
def _(device: Device, X: Array) -> Array:
    return (_ones if len(X) <= 4096 else np.ones)(len(X), X.dtype) @ X


# A network's step would take as long to make them as to use them.
_ones = functools.lru_cache(16)(np.ones)


@Operation
def row_sums(device: Device, X: Array) -> Array:
    """Of a few long rows, in float64."""
    return device.xp.sum(X, axis=1, dtype=device.xp.float64)


@row_sums.register("numpy")
def _(device: Device, X: Array) -> Array:
    return np.add.reduce(X, 1, np.float64)


@Operation
def mean_and_variance(device: Device, X: Array) -> tuple[Array, Array]:
    """Down the columns of each matrix in a stack, in float64, for values about zero."""
    xp = device.xp
    mean, square = (xp.sum(part, axis=1, dtype=xp.float64) / X.shape[1] for part in (X, X * X))
    return mean, square - mean * mean


@Operation
def bincount(device: Device, codes: Array, weight: Array | None, length: int) -> Array:
    """The weight of each code from 0 to `length - 1`, in float64 and in a fixed order of sums."""
    n_rows, numbers = codes.shape[0], device.arange(length)[:, None]
    step = max(1, device.block_bytes() // (2 * length))

    def of_span(start: int) -> Array:
        span = slice(start, min(start + step, n_rows))
        members = device.float64(numbers == codes[span])
        return row_sums(device, members) if weight is None else members @ weight[span]

    return map_reduce(device, of_span, range(0, n_rows, step))


@bincount.register("numpy")
def _(device: Device, codes: Array, weight: Array | None, length: int) -> Array:
    return np.bincount(codes, weight, length).astype(np.float64, copy=False)


@Operation
def row_squares(device: Device, X: Array) -> Array:
    """The squared length of each row."""
    return device.xp.sum(X * X, axis=1)


@row_squares.register("numpy")
def _(device: Device, X: Array) -> Array:
    return np.einsum("ij,ij->i", X, X)


@Operation
def sum_all(device: Device, X: Array) -> Array:
    """In any order, and in the dtype of X."""
    return device.xp.sum(X)


@sum_all.register("numpy")
def _(device: Device, X: Array) -> Array:
    # Not by BLAS, whose threads would go on spinning against ours.
    return np.einsum(X, range(X.ndim), ()) if X.dtype.char in "fd" else X.sum()


@Operation
def column_argmax(device: Device, values: Array) -> Array:
    """The row of each column's largest value; the first, among equals."""
    return device.xp.argmax(values, axis=0)


@column_argmax.register("numpy")
def _(device: Device, values: Array) -> Array:
    if values.size < COMPILED_WORK // 16 or (values.flags.f_contiguous and len(values) > 16):
        return values.argmax(axis=0)
    from anyfit._backend.loops import columns

    return columns.column_argmax(read_only(values))
