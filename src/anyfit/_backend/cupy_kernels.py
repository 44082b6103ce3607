"""CUDA kernels for CuPy arrays, standing in for portable definitions."""

import functools
import math
from typing import Any

import cupy
import numpy as np

from anyfit._backend import distances, elementwise, selection
from anyfit._backend.arrays import Array
from anyfit._backend.cuda_sources import SOURCES, THREADS, TILE
from anyfit._backend.device import Device

# Rows are cut into segments until there are this many, so that a few long ones fill the card.
_ENOUGH_BLOCKS = 256


@functools.cache
def _kernel(name: str, itemsize: int) -> Any:
    return cupy.RawKernel(SOURCES[name, itemsize], name)


def _launch(name: str, n_blocks: int, arrays: tuple[Array, ...], *sizes: int) -> None:
    """On the current device and stream. The last array is the result, which must be packed."""
    if n_blocks:
        arguments = (*map(cupy.ascontiguousarray, arrays), *map(np.int64, sizes))
        _kernel(name, arrays[0].itemsize)((n_blocks,), (THREADS,), arguments)


@elementwise.keep_subnormals.register("cupy")
def _(device: Device, X: Array) -> Array:
    if X.dtype != cupy.float32:
        return X
    out = device.empty(X.shape, cupy.float64)
    _launch("widen", -(-out.size // THREADS), (X, out), out.size)
    return out


@selection.group_minima.register("cupy")
def _(device: Device, values: Array, size: int) -> Array:
    n_rows, n_groups = values.shape[0], values.shape[1] // size
    out = device.empty((n_rows, n_groups), values.dtype)
    _launch("group_minima", -(-out.size // THREADS), (values, out), n_rows, size, n_groups)
    return out


@selection.take_in_rows.register("cupy")
def _(device: Device, values: Array, positions: Array) -> Array:
    out = device.empty(positions.shape, values.dtype)
    arrays = values, positions, out
    _launch("take_in_rows", -(-out.size // THREADS), arrays, *values.shape, out.shape[1])
    return out


@selection.k_smallest.register("cupy")
def _(device: Device, values: Array, k: int) -> Array:
    n_rows, width = values.shape
    if values.dtype.kind != "f" or not (n_rows and 0 < k <= width < 2**31):
        return selection.k_smallest.portable(device, values, k)
    n_segments = max(1, min(_ENOUGH_BLOCKS // n_rows, width // max(4096, 4 * k)))
    found = device.empty((n_rows, n_segments * k), cupy.int64)
    _launch("k_smallest", n_rows * n_segments, (values, found), width, n_segments, k)
    if n_segments == 1:
        return found
    best = selection.k_smallest(device, selection.take_in_rows(device, values, found), k)
    return selection.take_in_rows(device, found, best)


@distances.all_distances.register("cupy")
def _(device: Device, A: Array, B: Array, p: float) -> Array:
    if p not in (1, math.inf):
        return distances.all_distances.portable(device, A, B, p)

    def by_columns(X: Array) -> Array:
        columns = device.empty((width, len(X) + -len(X) % TILE), A.dtype)
        columns[:, : len(X)] = X.T
        return columns

    (n_a, width), n_b = A.shape, len(B)
    out = device.empty((n_a, n_b), A.dtype)
    name, n_tiles = "manhattan" if p == 1 else "chebyshev", -(-n_a // TILE) * -(-n_b // TILE)
    _launch(name, n_tiles, (by_columns(A), by_columns(B), out), n_a, n_b, width)
    return out
