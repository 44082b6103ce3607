"""Dask arrays as lists of delayed chunks: map a function over them, and merge the results.

Whichever scheduler the user has chosen does the work.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array
import numpy as np

from anyfit._backend import blas, threads
from anyfit._backend.arrays import Array, is_chunked
from anyfit._backend.device import Device
from anyfit._backend.lookup import device_of

# Results are merged this many at a time, on the workers.
_FAN_IN = 8


class _Task:
    """Dask runs a task on each core already, so a task starts no threads of its own."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *parts: Any) -> Any:
        with threads.limit_threads(1), blas.single_threaded(), np.errstate(all="ignore"):
            return self.function(*parts)


def _run(task: _Task, *parts: Any) -> Any:
    return task(*parts)


def mapped(function: Callable[..., Any], *columns: Sequence[Any]) -> list[Any]:
    """`function(a[i], b[i], ...)` for each i, delayed. The function is sent only once."""
    task, run = dask.delayed(_Task(function), traverse=False), dask.delayed(_run)
    return [run(task, *parts) for parts in zip(*columns, strict=True)]


def merged(device: Device, results: list[Any], merge: Callable[[Any, Any], Any]) -> Any:
    """The delayed merge of delayed results, in their order. A result of None is no result."""

    def merge_all(*parts: Any) -> Any:
        present = [part for part in parts if part is not None]
        with device.active():
            return functools.reduce(merge, present) if present else None

    while len(results) > 1:
        padded = results + [None] * (-len(results) % _FAN_IN)
        results = mapped(merge_all, *(padded[i::_FAN_IN] for i in range(_FAN_IN)))
    return results[0]


def computed(*values: Any) -> tuple[Any, ...]:
    with blas.single_threaded():  # once, for all the tasks
        return dask.compute(*values, optimize_graph=False)


def persisted(values: list[Any]) -> list[Any]:
    """Computed, and kept where they are. A cluster that loses one makes it again."""
    with blas.single_threaded():
        return list(dask.persist(*values, optimize_graph=False))


def _concatenate(axis: int, *parts: Array) -> Array:
    """On the first part's device. Dask's own would run on whichever GPU is current."""
    device = device_of(parts[0]).compute_device
    with device.active():
        return device.xp.concat([device.put(part) for part in parts], axis=axis)


def _joined(parts: Sequence[Any], axis: int) -> Any:
    return parts[0] if len(parts) == 1 else dask.delayed(_concatenate)(axis, *parts)


def row_chunks(array: Array) -> tuple[list[Any], tuple[float, ...]]:
    """An array's chunks of whole rows, and their lengths, which may be NaN."""
    grid = array.rechunk(dict.fromkeys(range(2, array.ndim), -1)).to_delayed()
    return [_joined(row, 1) for row in grid.reshape(len(grid), -1)], array.chunks[0]


def gathered(array: Array) -> Array:
    """The whole array in memory."""
    return computed(_joined(row_chunks(array)[0], 0))[0] if array.ndim else array.compute()


def with_known_sizes(array: Array) -> Array:
    return array.copy().compute_chunk_sizes() if np.isnan(sum(array.shape)) else array


def chunked_like(values: Array, lengths: tuple[float, ...]) -> list[Any]:
    """The chunks of a Dask or NumPy array, cut at the given lengths."""
    if is_chunked(values):
        # Cutting by slices copes with empty chunks on either side, as rechunking does not.
        edges = np.cumsum([0, *lengths]).tolist()
        if values.chunks[0] != lengths:
            spans = [values[a:b] for a, b in itertools.pairwise(edges)]
            return [_joined(row_chunks(span)[0], 0) if len(span) else None for span in spans]
        return row_chunks(values)[0]
    parts = np.split(values, np.cumsum(lengths)[:-1])
    return persisted([dask.delayed(part, traverse=False) for part in parts])


def assembled(chunks: list[Any], lengths: Sequence[float], template: Array) -> Array:
    """Delayed chunks, each like `template` but for its length, as one lazy array."""
    with device_of(template).active():
        parts = [
            dask.array.from_delayed(chunk, (length, *template.shape[1:]), meta=template[:0])
            for chunk, length in zip(chunks, lengths, strict=True)
        ]
        return dask.array.concatenate(parts, allow_unknown_chunksizes=True)
