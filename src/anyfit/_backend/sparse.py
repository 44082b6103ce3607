"""One sparse matrix type for every library."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from anyfit._backend.space import Array, Space


@dataclass(frozen=True)
class Sparse:
    """Compressed rows with no repeated entry. Row i is `values[starts[i]:starts[i + 1]]`."""

    space: Space
    values: Array
    columns: Array
    starts: Array
    shape: tuple[int, int]

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    @cached_property
    def native(self) -> Any:
        """The library's own sparse matrix."""
        return self.space.csr(self.values, self.columns, self.starts, self.shape)

    @cached_property
    def transposed(self) -> Any:
        return self.space.csr_transposed(self.native)

    def times_rows(self, W: Array) -> Array:
        """`W @ X.T`."""
        return self.space.sparse_times_rows(W, self)

    def combine_rows(self, R: Array) -> Array:
        """`R @ X`."""
        return self.space.sparse_combine_rows(R, self)

    def dense(self) -> Array:
        return self.space.csr_dense(self.native)

    def with_values(self, values: Array) -> "Sparse":
        return replace(self, values=values)

    def spread(self, by_column: Array) -> Array:
        """For each stored value, the entry of its column."""
        space = self.space
        return space.take_rows(by_column, space.cast(self.columns, space.xp.int64))

    def widened_in(self, space: Space) -> "Sparse":
        """The matrix in another space, in float64: it is never centred, so it needs the digits."""
        columns, starts = space.put(self.columns), space.put(self.starts)
        return Sparse(space, space.put(self.values, space.xp.float64), columns, starts, self.shape)

    def row_span(self, start: int, stop: int) -> "Sparse":
        if stop - start == self.shape[0]:
            return self
        stored = slice(int(self.starts[start]), int(self.starts[stop]))
        starts = self.starts[start : stop + 1] - stored.start
        shape = (stop - start, self.shape[1])
        return Sparse(self.space, self.values[stored], self.columns[stored], starts, shape)

    def take_rows(self, rows: Array) -> "Sparse":
        space, xp = self.space, self.space.xp
        starts = space.cast(self.starts, xp.int64)
        first = space.take_rows(starts, rows)
        new_starts = xp.cumulative_sum(
            space.take_rows(starts, rows + 1) - first, include_initial=True
        )
        positions = space.arange(int(new_starts[-1]))
        owners = xp.searchsorted(new_starts, positions, side="right") - 1
        positions = positions + space.take_rows(first - new_starts[:-1], owners)
        return Sparse(
            space,
            space.take_rows(self.values, positions),
            space.take_rows(self.columns, positions),
            space.cast(new_starts, self.starts.dtype),
            (rows.shape[0], self.shape[1]),
        )
