"""Each column as the ranks of its values: all that exact splits need, in fewer bytes."""

from typing import NamedTuple

import numpy as np

from anyfit._backend import Array
from anyfit._backend.jit import jit
from anyfit.trees.parallel import map_on


class Ranks(NamedTuple):
    #: A row for each row, with 8, 16 or 32 bits a column, packed into 32-bit words.
    words: Array
    bits: int
    #: Each column's rank for NaN, which is above all others; zero where it has none.
    missing: Array


def rank_columns(X: Array, residue: Array | None, threads: int) -> Ranks:
    """`residue` is what rounding to float64 took from huge integers."""
    (n_rows, n_columns), shares = X.shape, max(1, threads)
    ranks = np.zeros((n_rows, n_columns + -n_columns % 4), np.uint8)
    missing = np.zeros(n_columns, np.int64)
    width = max(1, min(max(32, 2**17 // n_rows), 2**19 // n_rows, -(-n_columns // shares)))
    height = max(1024, 2**15 // width)

    def rank_block(start: int) -> Array:
        span = slice(start, min(start + width, n_columns))
        columns = np.empty((span.stop - start, n_rows))
        for top in range(0, n_rows, height):
            columns[:, top : top + height] = X[top : top + height, span].T
        block = _rank(columns, None if residue is None else residue[:, span].T, missing[span])
        return block.astype(np.min_scalar_type(block.max()), copy=False)

    # A few blocks at a time, so that the ranks are never held twice.
    starts = range(0, n_columns, width)
    for first in range(0, len(starts), shares):
        batch = starts[first : first + shares]
        for start, block in zip(batch, map_on(threads, rank_block, batch), strict=True):
            ranks = ranks.astype(np.promote_types(ranks.dtype, block.dtype), copy=False)
            ranks[:, start : start + len(block)] = block.T
    return Ranks(ranks.view(np.uint32), 8 * ranks.itemsize, missing)


def _rank(columns: Array, residues: Array | None, missing: Array) -> Array:
    """The dense ranks of each row of `columns`. Writes their `missing`.

    Sorting keys that end in their own position is several times faster than an argsort. The
    position takes the place of a value's last bits, so a few neighbours may need sorting again.
    """
    keys, ranks = np.empty(columns.shape, np.int64), np.empty(columns.shape, np.uint32)
    mask = 2 ** columns.shape[1].bit_length() - 1
    _pack(columns, columns.view(np.int64), mask, keys)
    keys.sort(axis=1)
    keys &= mask
    _number(columns, np.empty((0, 0), np.float32), keys, ranks, missing)
    unsettled = missing < 0 if residues is None else (missing < 0) | residues.any(axis=1)
    for j in np.flatnonzero(unsettled):
        one, order = slice(j, j + 1), keys[j]
        rest = np.empty((0, 0), np.float32) if residues is None else residues[one].copy()
        keys[j] = order[np.lexsort([part[order] for part in (*rest, columns[j])])]
        _number(columns[one], rest, keys[one], ranks[one], missing[one])
    return ranks


@jit(inner=False)
def _pack(columns: Array, bits: Array, mask: int, keys: Array) -> None:
    """Integers in the order of the floats, with NaN last."""
    for j in range(len(columns)):
        for i in range(columns.shape[1]):
            size = bits[j, i] & 2**63 - 1
            ordered = -size if columns[j, i] < 0 else size if size <= 0x7FF << 52 else 2**63 - 1
            keys[j, i] = ordered & ~mask | i


@jit(inner=False)
def _number(columns: Array, residues: Array, order: Array, ranks: Array, missing: Array) -> None:
    """`missing` is -1 for a column that `order` fails to sort."""
    for j in range(len(columns)):
        rank, last, disordered = 0, np.uint64(order[j, 0]), False
        for position in range(columns.shape[1]):
            i = np.uint64(order[j, position])
            value, before = columns[j, i], columns[j, last]
            finer = len(residues) > 0 and residues[j, i] != residues[j, last]
            rank += ((value != before) | finer) & (before == before)
            disordered |= value < before
            ranks[j, i], last = rank, i
        missing[j] = -1 if disordered else rank * np.isnan(columns[j, last])
