"""The rows of a data set, read a block at a time.

Models see data only through `Rows.reduce` and `Rows.map`. That bounds their memory, spreads them
over the host's cores, and keeps every statistic in a form that merges.
"""

import operator
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from anyfit._backend import (
    Array,
    Device,
    DType,
    Sparse,
    empty_like_rows,
    map_reduce,
    n_threads,
    to_host,
)
from anyfit._inputs.arrays import EPSILON_64, require_finite
from anyfit._inputs.blocks import Block, equal_spans, spread_positions

Result = TypeVar("Result")

# From this many stored values, times the work on each, a sparse matrix repays a round of threads.
_SHARED_SPARSE_WORK = 2_000_000


class _Picked:
    """Some rows of a memory map, read only when they are asked for."""

    def __init__(self, source: Array, positions: Array) -> None:
        self.source, self.positions = source, positions
        self.shape, self.dtype = (len(positions), source.shape[1]), source.dtype

    def __getitem__(self, key: tuple[slice, slice]) -> Array:
        return self.source[self.positions[key[0]], key[1]]

    def take_rows(self, rows: Array) -> Array:
        return self.source[self.positions[rows]]


@dataclass(frozen=True)
class Rows:
    device: Device
    #: The user's own array, in its own dtype, or a `Sparse`. It is never written to.
    X: Array
    #: The float type in which blocks are given.
    dtype: DType
    #: The width of a block, which `convert` may change.
    n_columns: int
    #: Class codes, or a matrix with a column for each target.
    y: Array = None
    #: Positive float64 weights.
    weight: Array = None
    #: The weights before any class weights, for what is measured rather than learned.
    sample_weight: Array | None = None
    #: A function applied to each block of X as it is read.
    convert: Callable[[Array], Array] | None = None
    #: Whether the blocks of a sparse X are made dense.
    densify: bool = False
    #: The relative rounding of the values: one number, or a NumPy vector with one a column.
    rounding: Any = EPSILON_64
    columns: tuple[Any, ...] | None = None
    #: What float64 rounds off huge integers, for a model that compares values exactly.
    residue: Array = None
    nan_allowed: bool = False
    #: Whether X is in memory, so that a copy of it may be made.
    resident: bool = True
    #: The rows of X that `weighty` has kept; None for all.
    kept: Array = None
    #: Where these rows start, if they are one part of more.
    first_row: int = 0

    @property
    def n_rows(self) -> int:
        return self.X.shape[0]

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.X, Sparse) and not self.densify

    @cached_property
    def total_weight(self) -> float:
        return float(self.n_rows if self.weight is None else self.device.xp.sum(self.weight))

    @property
    def sample_size(self) -> int:
        """Enough rows to show where the columns lie, and few enough to sort in no time."""
        return min(128, 2**19 // self.n_columns + 16)

    def column_rounding(self) -> Array:
        if np.ndim(self.rounding) == 0:
            return self.device.full(self.n_columns, float(self.rounding))
        return self.device.put(np.broadcast_to(self.rounding, self.n_columns).copy())

    def host_sample_weight(self) -> Array:
        given = self.sample_weight
        return np.ones(self.n_rows) if given is None else to_host(given)

    def dense(self) -> "Rows":
        return replace(self, densify=True) if self.is_sparse else self

    def in_float64(self) -> "Rows":
        """The same rows, read in float64."""
        return replace(self, dtype=self.device.xp.float64)

    def converted(self, convert: Callable[[Array], Array], n_columns: int | None = None) -> "Rows":
        return replace(self.dense(), convert=convert, n_columns=n_columns or self.n_columns)

    def take(self, rows: Array) -> "Rows":
        X = self.X
        X = X.take_rows(rows) if isinstance(X, Sparse | _Picked) else self.device.take_rows(X, rows)
        return replace(self._take_beside(rows), X=X, resident=True)

    def _take_beside(self, rows: Array) -> "Rows":
        """Take the rows of everything but X."""
        take = self.device.take_rows
        return replace(
            self,
            y=None if self.y is None else take(self.y, rows),
            weight=None if self.weight is None else take(self.weight, rows),
            sample_weight=None if self.sample_weight is None else take(self.sample_weight, rows),
            residue=None if self.residue is None else take(self.residue, rows),
        )

    def weighty(self) -> "Rows":
        """The rows of positive weight."""
        xp = self.device.xp
        if self.weight is None or float(xp.min(self.weight)) > 0:
            return self
        if float(xp.max(self.weight)) == 0:
            raise ValueError("Every weight in a fold is zero. Drop those rows first.")
        kept = xp.nonzero(self.weight)[0]
        if self.resident:
            return replace(self.take(kept), kept=kept)
        return replace(self._take_beside(kept), X=_Picked(self.X, kept))

    def sample(self, size: int) -> "Rows":
        """At most `size` rows, spread over the data at no fixed period."""
        if self.n_rows <= size:
            return self
        return self.take(self.device.put(spread_positions(self.n_rows, size)))

    def settled(self) -> "Rows":
        """The same rows with any conversion done once, for a solver that makes many passes."""
        unchanged = self.convert is None and self.X.dtype == self.dtype
        if unchanged or isinstance(self.X, Sparse) or not self.resident:
            return self
        return replace(self, X=self.map(lambda block: block.X), convert=None)

    # Parts: all the rows here, and each chunk of a Dask array

    def by_part(
        self,
        statistic: Callable[["Rows"], Result],
        merge: Callable[[Result, Result], Result] = operator.add,
    ) -> Result:
        """Merge a statistic that needs more than a block at once, such as a sample."""
        return statistic(self)

    def each_part(self, change: Callable[["Rows"], "Rows"]) -> "Rows":
        """The rows after a cheap change of their y or their weights."""
        return change(self)

    def rewritten(self, function: Callable[[Block], Array]) -> "Rows":
        """The rows with a function of each block as their y."""
        return replace(self, y=self.map(function))

    # Blocks

    def block(self, span: slice | None = None) -> Block:
        """The rows of a span, or all of them."""
        span = span or slice(0, self.n_rows)
        X = self.X
        if isinstance(X, Sparse):
            X = X.row_span(span.start, span.stop)
            X = X.dense() if self.densify else X
        else:
            X = self.device.cast(X[span, :], self.dtype)
        return Block(
            self.device,
            X if self.convert is None else self.convert(X),
            None if self.y is None else self.y[span, ...],
            None if self.weight is None else self.weight[span],
            self.dtype,
            None if self.residue is None else self.residue[span, :],
        )

    def block_height(
        self, extra_columns: int = 0, at_least: int = 1, copies: float | None = None
    ) -> int:
        """Rows to a block, for work that keeps `extra_columns` more values a row beside X.

        A GPU has no cache to fit, so there work that says how many `copies` of a block it makes
        gets as many rows as half the budget holds.
        """
        device = self.device
        if copies is not None and not (device.on_host or isinstance(self.X, Sparse)):
            copies += 2 * (self.convert is not None or self.X.dtype != self.dtype)
            size = device.xp.finfo(self.dtype).bits // 8
            row_bytes = size * (int(copies * self.n_columns) + 2 * extra_columns + 8)
            return max(1, 4 * device.block_bytes() // row_bytes)
        row_bytes = 4 * (extra_columns + (0 if self.is_sparse else self.n_columns) + 4)
        if self.n_rows * row_bytes <= 2**18 and not self.is_sparse:
            return self.n_rows
        most = device.tile_bytes() // (8 * row_bytes * n_threads(device))
        if self.is_sparse:
            shared = self.X.values.shape[0] * max(4, extra_columns) > _SHARED_SPARSE_WORK
            return max(1, min(4 * most, -(-self.n_rows // (n_threads(device) if shared else 1))))
        return max(1, min(most, max(at_least, device.block_bytes() // row_bytes)))

    def spans(self, height: int) -> list[slice]:
        """Equal spans of at most `height` rows, as many for one thread as for another."""
        return equal_spans(
            self.n_rows, height, n_threads(self.device) if height < self.n_rows else 1
        )

    def reduce(
        self,
        statistic: Callable[[Block], Result],
        merge: Callable[[Result, Result], Result] = operator.add,
        height: int | None = None,
    ) -> Result:
        """Merge a statistic over all blocks."""
        if (height := height or self.block_height()) >= self.n_rows:
            return statistic(self.block())
        return map_reduce(
            self.device, lambda span: statistic(self.block(span)), self.spans(height), merge
        )

    def map(
        self, function: Callable[[Block], Array], height: int | None = None, any_order: bool = False
    ) -> Array:
        """Stack a function of each block, which gives one entry for each of its rows.

        The result is stored a row at a time, unless it may be in `any_order`.
        """
        spans, device = self.spans(height or self.block_height()), self.device
        if len(spans) == 1:
            return function(self.block(spans[0]))
        out, lock = None, threading.Lock()

        def fill(span: slice) -> int:
            nonlocal out
            values = function(self.block(span))
            with lock:  # the first result shows the shape, the dtype and the layout
                if out is None:
                    some = values if any_order else device.copy(values[:1, ...])
                    out = empty_like_rows(device, some, self.n_rows)
            out[span, ...] = values
            return 0

        map_reduce(device, fill, spans)
        return out

    def answer(
        self,
        function: Callable[[Block], Array],
        extra_columns: int = 0,
        at_least: int = 256,
        strict: bool = False,
        direct: bool = False,
        copies: float | None = None,
    ) -> Array:
        """`map` over a query, checking each block while it is in the cache anyway.

        A `strict` function raises on any NaN or infinity, so X is searched only after it has.
        A `direct` one takes X straight into a product, so that only its results need room.
        """

        def checked(block: Block) -> Array:
            if not strict:
                self._check(block)
                return function(block)
            try:
                return function(block)
            except ValueError as error:
                failure = error
            self._check(block)
            raise failure

        sized = (
            replace(self, n_columns=self.n_columns // 16)
            if direct and self.n_rows > at_least
            else self
        )
        return self.map(
            checked,
            sized.block_height(extra_columns, at_least, 1 if direct else copies),
            any_order=True,
        )

    def shuffled(self, order: Array, multiple: int = 1) -> Iterator[Block]:
        """Dense blocks in a given order of rows; all but the last hold a multiple of `multiple`."""
        rows, order = self.dense(), self.device.put(order)
        height = max(1, rows.block_height() // multiple) * multiple
        for start in range(0, self.n_rows, height):
            yield rows.take(order[start : min(start + height, self.n_rows)]).block()

    def _check(self, block: Block) -> int:
        require_finite(self.device, block.X, "X", self.columns, self.nan_allowed)
        return 0

    def require_finite(self) -> None:
        if isinstance(self.X, Sparse) or self.device.xp.isdtype(self.X.dtype, "real floating"):
            self.reduce(self._check, height=4 * self.block_height())
