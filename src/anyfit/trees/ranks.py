"""Each column as the ranks of its values: all that exact splits need, in fewer bytes."""

from typing import NamedTuple

import numpy as np

from anyfit._backend import Array
from anyfit.trees.workers import Workers


class Ranks(NamedTuple):
    #: A row for each row, with 8, 16 or 32 bits a column, packed into 32-bit words.
    words: Array
    bits: int
    #: Each column's rank for NaN, which is above all others; zero where it has none.
    missing: Array


def rank_columns(X: Array, residue: Array | None, workers: Workers) -> Ranks:
    """`residue` is what rounding to float64 took from huge integers."""
    n_rows, n_columns = X.shape
    ranks = np.zeros((n_rows, n_columns + -n_columns % 4), np.uint8)
    missing = np.zeros(n_columns, np.int64)
    width = min(32, max(1, 2**20 // n_rows), -(-n_columns // workers.count))

    def rank_block(start: int) -> Array:
        columns = np.empty((min(width, n_columns - start), n_rows), _sortable(X.dtype))
        for top in range(0, n_rows, 1024):
            columns[:, top : top + 1024] = X[top : top + 1024, start : start + width].T
        block = np.zeros(columns.shape, np.uint32)
        for j, values in enumerate(columns):
            rest = None if residue is None else residue[:, start + j]
            missing[start + j] = _rank(values, rest, block[j])
        return block.astype(np.min_scalar_type(block.max()), copy=False)

    # A few blocks at a time, so that the ranks are never held twice.
    starts = range(0, n_columns, width)
    for first in range(0, len(starts), workers.count):
        batch = starts[first : first + workers.count]
        for start, block in zip(batch, workers.map(rank_block, batch), strict=True):
            ranks = ranks.astype(np.promote_types(ranks.dtype, block.dtype), copy=False)
            ranks[:, start : start + len(block)] = block.T
    return Ranks(ranks.view(np.uint32), 8 * ranks.itemsize, missing)


def _sortable(dtype: np.dtype) -> type:
    """A float type that holds the values, and that NumPy sorts with vector instructions."""
    return np.float32 if dtype.itemsize <= 2 or dtype == np.float32 else np.float64


def _rank(values: Array, residue: Array | None, out: Array) -> int:
    """Write dense ranks into `out`, which holds zeros. Returns the rank of NaN, or zero."""
    lowest = np.fmin.reduce(values)
    if np.isnan(lowest):
        return 0
    if residue is not None and residue.any():
        order = np.lexsort((residue, values))
        steps = np.diff(residue[order], prepend=residue[order[0]]) != 0
    else:
        # The lowest value often fills most of a column, and needs no sorting.
        above = np.flatnonzero(values != lowest)
        order, steps = above[_argsort(values[above])], False
    ordered = values[order]
    n_known = int(np.searchsorted(ordered, np.nan))
    steps = steps | (ordered != np.concatenate([[lowest], ordered[:-1]]))
    steps[n_known + 1 :] = False
    out[order] = np.cumsum(steps, dtype=np.uint32)
    return int(out[order[-1]]) if n_known < len(order) else 0


def _argsort(values: Array) -> Array:
    """NaN sorts last. It is replaced first, because it turns off NumPy's fast sort."""
    return np.argsort(np.where(np.isnan(values), np.inf, values))
