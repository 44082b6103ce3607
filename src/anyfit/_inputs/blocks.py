"""A block of rows, and the ways of cutting rows into blocks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from anyfit._backend import Array, Device, DType, Sparse, combine_rows, times_rows


class Block(NamedTuple):
    """Some rows, with X as floats."""

    device: Device
    #: An array, or a `Sparse`.
    X: Array
    y: Array
    weight: Array | None
    #: The rows' float type, which a sparse X has outgrown.
    dtype: DType
    residue: Array | None

    def times(self, W: Array) -> Array:
        """`W @ X.T`: a row for each row of W, and a column for each row of the block."""
        X, W = self.X, self.device.cast(W, self.X.dtype)
        return X.times_rows(W) if isinstance(X, Sparse) else times_rows(self.device, W, X)

    def combine(self, R: Array) -> Array:
        """`R @ X`, in float64."""
        X, R = self.X, self.device.cast(R, self.X.dtype)
        sums = X.combine_rows(R) if isinstance(X, Sparse) else combine_rows(self.device, R, X)
        return self.device.float64(sums)

    def weighted(self, values: Array) -> Array:
        """Values with a column for each row of the block, times the rows' weights."""
        if self.weight is None:
            return values
        return values * self.device.cast(self.weight, values.dtype)

    def with_values(self, function: Callable[[Array], Array]) -> "Block":
        """Apply to X an elementwise function that keeps zero at zero."""
        X = self.X
        return self._replace(
            X=X.with_values(function(X.values)) if isinstance(X, Sparse) else function(X)
        )


def spread_positions(n_rows: int, size: int) -> Array:
    """At most `size` distinct positions, spread over the rows at no fixed period."""
    if n_rows <= size:
        return np.arange(n_rows)
    golden_steps = np.arange(size) * ((5**0.5 - 1) / 2) % 1
    edges = np.arange(size + 1) * n_rows // max(size, 1)
    return edges[:-1] + (golden_steps * np.diff(edges)).astype(np.int64)


def equal_spans(length: int, longest: int, multiple: int = 1) -> list[slice]:
    """A range cut into equal spans, whose number is a multiple of `multiple` where it can be."""
    count = -(-length // longest)
    count = min(length, count + -count % multiple)
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def add_parts(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    """Merge two tuples of sums."""
    return tuple(a + b for a, b in zip(left, right, strict=True))
