"""Stored rows, and the choice of how to search them."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache, partial
from typing import Any

from anyfit._backend import (
    HOST,
    Array,
    device_of,
    keep_subnormals,
    map_reduce,
    n_threads,
    put_together,
    to_host,
)
from anyfit._backend.profile import Profile
from anyfit._inputs.arrays import require_finite
from anyfit._inputs.blocks import equal_spans
from anyfit._inputs.features import as_rows, read_features
from anyfit._inputs.rows import Rows
from anyfit.neighbors.costs import Search
from anyfit.neighbors.filters import DirectProbe, Filter, product_filters
from anyfit.neighbors.metric import Cosine, Minkowski, Points
from anyfit.neighbors.ranking import Pairs, nearest, repeated
from anyfit.neighbors.scan import scan
from anyfit.neighbors.shortlist import search_shortlists, shortlist_length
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
    def _filters(self) -> Callable[[Profile], list[Filter]]:
        """They are built anew if a switch for rounded products has changed."""
        rows, metric = self._rows, self._metric
        if metric.p == 2:
            return lru_cache(1)(partial(product_filters, rows, metric))
        return lambda _: [partial(DirectProbe, rows, metric.p)]

    @cached_property
    def _on_host(self) -> "Index":
        return replace(self, X=to_host(self.X))

    @cached_property
    def _searches(self) -> Iterator[int]:
        return itertools.count(1)

    def _host_is_quicker(self, queries: Rows, k: int) -> bool:
        device, (n_rows, width) = queries.device, self.X.shape
        work = Search(queries.n_rows, n_rows, width, k, self._metric.p)
        # Copying and preparing the rows is done once, so it is spread over the searches so far.
        share = 0.0 if "_on_host" in vars(self) else 1 / next(self._searches)
        n_bytes = 4 * width * (queries.n_rows + share * n_rows) + 16 * queries.n_rows * k
        return device.host_is_quicker(work.on_gpu(device), n_bytes, work.on_host(share))

    def search(self, queries: Rows, k: int) -> tuple[Array, Array]:
        """The distances, in float64, and the positions of each query's k nearest rows."""
        device, metric, (n_rows, n_columns) = queries.device, self._metric, self.X.shape
        if not device.on_host and self._host_is_quicker(queries, k):
            on_host = replace(as_rows(read_features(queries.X), HOST), columns=queries.columns)
            distances, rows = put_together(device, *self._on_host.search(on_host, k))
            return distances, rows
        height, width = tile_shape(queries, n_rows, k)
        search: Callable[[Array], Pairs]
        if queries.n_rows * n_rows * n_columns <= _FEW_VALUES and n_rows <= 1024:
            search = partial(self._search_all_pairs, k)
        elif device.on_host and suits_a_tree(n_rows, n_columns, metric.p):
            search = partial(self._search_tree, k, self._tree)
            height = max(1, min(2**16 // k, max(512, -(-queries.n_rows // n_threads(device)))))
        elif (profile := device.profile).wait:
            search = partial(self._search_shortlists, k, self._filters(profile), (height, width))
            height = queries.block_height(n_columns + 8 * shortlist_length(k))
        else:
            search = partial(self._scan, k, self._filters(profile), width)

        def of_block(Q: Array) -> Pairs:
            return search(Q if self.unit == 1 else device.float64(Q) * self.unit)

        _ = self._points  # before the threads start
        keys, rows = search_blocks(queries, height, k, of_block, parallel=True)
        return metric.distances(device, keys) / (1.0 if self.p is None else self.unit), rows

    def _measure(self, Q: Array) -> Callable[[Array, Array], Array]:
        """The exact keys of pairs of these queries and the rows."""
        device, metric = self._rows.device, self._metric
        asked = metric.points(device, device.float64(keep_subnormals(device, Q)))
        return partial(metric.keys, device, asked, self._points)

    def _reach(self, keys: Array) -> Array:
        return self._metric.reach(self._rows.device, keys)

    def _search_all_pairs(self, k: int, Q: Array) -> Pairs:
        device, n_queries, n_rows = self._rows.device, Q.shape[0], self.X.shape[0]
        pairs = repeated(device, n_queries, n_rows), device.arange(n_queries * n_rows) % n_rows
        return nearest(device, Pairs(*pairs, self._measure(Q)(*pairs)), n_queries, k)

    def _search_tree(self, k: int, tree: TreeSearch, Q: Array) -> Pairs:
        return tree.search(self._metric.embedded(HOST, Q), k, self._measure(Q), self._reach)

    def _scan(self, k: int, filters: list[Filter], width: int, Q: Array) -> Pairs:
        device, n_rows = self._rows.device, self.X.shape[0]
        return scan(device, Q, n_rows, k, width, filters, self._measure(Q), self._reach)

    def _search_shortlists(
        self, k: int, filters: list[Filter], tile: tuple[int, int], Q: Array
    ) -> Pairs:
        """The queries that their shortlists do not settle are scanned."""
        device, xp, (height, width) = self._rows.device, self._rows.device.xp, tile
        shape = Q.shape[0], self.X.shape[0]
        found, unsettled = search_shortlists(
            device, filters[0](Q), shape, k, tile, self._measure(Q), self._reach
        )
        (again,) = xp.nonzero(unsettled)
        if not again.shape[0]:
            return found
        if 2 * again.shape[0] > shape[0]:  # the first filter is too coarse for this data
            filters = filters[1:] or filters
        scanned = [
            self._scan(k, filters, width, device.take_rows(Q, again[some]))
            for some in equal_spans(again.shape[0], height)
        ]
        every = Pairs(*(xp.concat(parts) for parts in zip(found, *scanned, strict=True)))
        ranks = xp.cumulative_sum(device.cast(unsettled, xp.int64)) - 1
        places = xp.where(unsettled, shape[0] + ranks, device.arange(shape[0]))
        best = every.take(device, xp.reshape(places[:, None] * k + device.arange(k), (-1,)))
        return best._replace(queries=found.queries)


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
