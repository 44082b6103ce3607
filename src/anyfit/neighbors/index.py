"""Stored rows, and the choice of how to search them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

from anyfit._backend import Array, device_of, map_reduce, n_threads
from anyfit._inputs.arrays import require_finite
from anyfit._inputs.rows import Rows
from anyfit.neighbors.filters import DirectProbe, Filter, product_filters
from anyfit.neighbors.metric import Cosine, Minkowski, Points
from anyfit.neighbors.ranking import Pairs, nearest, repeated
from anyfit.neighbors.scan import scan
from anyfit.neighbors.tree import TreeSearch, suits_a_tree

# Enough queries in a tile that reading the rows costs little beside multiplying them.
_QUERIES_A_TILE = 256
# Up to this many values in all pairs, measuring every pair beats any preparation.
_FEW_VALUES = 16_000


@dataclass(frozen=True)
class Index:
    """What speeds up a search is built at the first one, and is neither moved nor pickled."""

    #: Our own copy of the rows, times `unit`.
    X: Array
    #: The power of the Minkowski distance; None for the cosine.
    p: float | None
    #: A power of two that keeps the squares of float64 rows in range.
    unit: float = 1.0

    @classmethod
    def of(cls, rows: Rows, p: float | None) -> "Index":
        xp, unit = rows.device.xp, 1.0
        X = own_copy(rows)
        if rows.dtype == xp.float64:
            size = max(float(xp.max(X)), -float(xp.min(X)))
            if size > 0 and not 1e-30 < size < 1e30:
                unit = 2.0 ** min(1000, -math.frexp(size)[1])
                X *= unit
        return cls(X, p, unit)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _rows(self) -> Rows:
        return Rows(device_of(self.X), self.X, self.X.dtype, self.X.shape[1])

    @cached_property
    def _metric(self) -> Minkowski:
        return Cosine() if self.p is None else Minkowski(self.p)

    @cached_property
    def _points(self) -> Points:
        return self._metric.points(self._rows.device, self.X)

    @cached_property
    def _tree(self) -> TreeSearch:
        return TreeSearch(self.X, self._metric.embedded(self._rows.device, self.X), self._metric.p)

    @cached_property
    def _filters(self) -> list[Filter]:
        if self._metric.p == 2:
            return product_filters(self._rows, self._metric)
        return [partial(DirectProbe, self._rows, self._metric.p)]

    def search(self, queries: Rows, k: int) -> tuple[Array, Array]:
        """The distances, in float64, and the positions of each query's k nearest rows."""
        device, metric, points = queries.device, self._metric, self._points
        n_rows, n_columns = self.X.shape
        reach = partial(metric.reach, device)
        height, width = tile_shape(queries, n_rows, k)
        tree, filters = None, None
        if queries.n_rows * n_rows * n_columns > _FEW_VALUES or n_rows > 1024:
            if device.on_host and suits_a_tree(n_rows, n_columns, metric.p):
                tree = self._tree
                height = max(1, min(2**16 // k, max(512, -(-queries.n_rows // n_threads(device)))))
            else:
                filters = self._filters

        def of_block(Q: Array) -> Pairs:
            Q = Q if self.unit == 1 else device.float64(Q) * self.unit
            n_queries, asked = Q.shape[0], metric.points(device, device.float64(Q))
            measure = partial(metric.keys, device, asked, points)
            if tree is not None:
                return tree.search(metric.embedded(device, Q), k, measure, reach)
            if filters is not None:
                return scan(device, Q, n_rows, k, width, filters, measure, reach)
            pairs = repeated(device, n_queries, n_rows), device.arange(n_queries * n_rows) % n_rows
            return nearest(device, Pairs(*pairs, measure(*pairs)), n_queries, k)

        keys, rows = search_blocks(queries, height, k, of_block, parallel=True)
        return metric.distances(device, keys) / (1.0 if self.p is None else self.unit), rows


def own_copy(rows: Rows) -> Array:
    device = rows.device
    X = device.empty((rows.n_rows, rows.n_columns), rows.dtype)

    def fill(span: slice) -> int:
        X[span, :] = rows.block(span).X
        return 0

    map_reduce(device, fill, rows.spans(rows.block_height()))
    return X


def tile_shape(queries: Rows, n_rows: int, k: int) -> tuple[int, int]:
    """How many queries and rows a tile of scores holds."""
    device = queries.device
    n_scores = min(4 * device.block_bytes(), device.tile_bytes() // (4 * n_threads(device))) // 4
    height = max(_QUERIES_A_TILE, n_scores // n_rows)
    height = min(
        height, n_scores // (16 * k), queries.block_height(at_least=_QUERIES_A_TILE), 2**16
    )
    height = max(1, min(height, queries.n_rows))
    return height, n_scores // max(height, queries.n_columns // 8)


def search_blocks(
    queries: Rows, height: int, k: int, search: Callable[[Array], Pairs], parallel: bool
) -> tuple[Array, Array]:
    """The keys and rows that `search` finds for each block of queries, as two matrices."""
    device, xp = queries.device, queries.device.xp
    device.require_bytes(
        24.0 * queries.n_rows * k,
        f"{k:,} neighbours for each of {queries.n_rows:,} rows",
        "Query fewer rows at a time.",
    )
    keys, rows = (device.empty((queries.n_rows, k), dtype) for dtype in (xp.float64, xp.int64))

    def fill(span: slice) -> int:
        Q = queries.block(span).X
        require_finite(device, Q, "X", queries.columns)
        found = search(Q)
        keys[span, :], rows[span, :] = (xp.reshape(a, (-1, k)) for a in (found.keys, found.rows))
        return 0

    map_reduce(device, fill, queries.spans(height), parallel=parallel)
    if not bool(xp.all(xp.isfinite(keys))):
        raise ValueError("The distances overflow. Rescale X.")
    return keys, rows
