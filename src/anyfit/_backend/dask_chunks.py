"""Dask arrays as lists of delayed chunks: map a function over them, and merge the results.

Whichever scheduler the user has chosen does the work.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array
import numpy as np

from anyfit._backend import blas, threads
from anyfit._backend.arrays import Array, is_chunked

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


def merged(results: list[Any], merge: Callable[[Any, Any], Any]) -> Any:
    """The delayed merge of delayed results, in their order. A result of None is no result."""

    def merge_all(*parts: Any) -> Any:
        total = None
        for part in parts:
            total = part if total is None else total if part is None else merge(total, part)
        return total

    while len(results) > 1:
        padded = results + [None] * (-len(results) % _FAN_IN)
        results = mapped(merge_all, *(padded[i::_FAN_IN] for i in range(_FAN_IN)))
    return results[0]


def computed(*values: Any) -> tuple[Any, ...]:
    with blas.single_threaded():  # once, for all the tasks
        return dask.compute(*values, optimize_graph=False)


def persisted(values: list[Any]) -> list[Any]:
    """Computed, and kept where they are. A cluster that loses one makes it again."""
    return list(dask.persist(*values, optimize_graph=False))


def row_chunks(array: Array) -> tuple[list[Any], tuple[float, ...]]:
    """An array's chunks of whole rows, and their lengths, which may be NaN."""
    array = array.rechunk(dict.fromkeys(range(1, array.ndim), -1))
    return list(array.to_delayed().ravel()), array.chunks[0]


def with_known_sizes(array: Array) -> Array:
    return array.copy().compute_chunk_sizes() if np.isnan(sum(array.shape)) else array


def chunked_like(values: Array, lengths: tuple[float, ...]) -> list[Any]:
    """The chunks of a Dask or NumPy array, cut at the given lengths."""
    if is_chunked(values):
        # Cutting by slices copes with empty chunks on either side, as rechunking does not.
        edges = np.cumsum([0, *lengths]).tolist()
        if values.chunks[0] != lengths:
            spans = [values[a:b] for a, b in itertools.pairwise(edges)]
            return [span.rechunk(-1).to_delayed().item() if len(span) else None for span in spans]
        return row_chunks(values)[0]
    parts = np.split(values, np.cumsum(lengths)[:-1])
    return persisted([dask.delayed(part, traverse=False) for part in parts])


def assembled(chunks: list[Any], lengths: Sequence[float], template: Array) -> Array:
    """Delayed chunks, each like `template` but for its length, as one lazy array."""
    parts = [
        dask.array.from_delayed(chunk, (length, *template.shape[1:]), meta=template[:0])
        for chunk, length in zip(chunks, lengths, strict=True)
    ]
    return dask.array.concatenate(parts, allow_unknown_chunksizes=True)
