"""The one step that decides the neighbours, whatever proposed them."""

from typing import NamedTuple

from anyfit._backend import Array, Space


class Pairs(NamedTuple):
    """Candidates, as three vectors of one length."""

    queries: Array
    rows: Array
    keys: Array

    def take(self, space: Space, positions: Array) -> "Pairs":
        return Pairs(*(space.take_rows(part, positions) for part in self))

    def joined(self, space: Space, other: "Pairs") -> "Pairs":
        return Pairs(*(space.xp.concat(parts) for parts in zip(self, other, strict=True)))


def nearest(space: Space, pairs: Pairs, n_queries: int, k: int) -> Pairs:
    """The first k pairs of each query, by key and then by row. Each must have at least k."""
    xp, take, count = space.xp, space.take_rows, pairs.keys.shape[0]

    def firsts(ordered: Array, spacing: int) -> Array:
        starts = xp.searchsorted(ordered, space.arange(n_queries) * spacing)
        return xp.reshape(starts[:, None] + space.arange(k), (-1,))

    if _in_order(space, pairs):
        return pairs.take(space, firsts(pairs.queries, 1))
    # Only the middle sort need be stable, which is several times slower.
    order = xp.argsort(pairs.rows, stable=False)
    order = take(order, xp.argsort(take(pairs.keys, order), stable=True))
    places = take(pairs.queries, order) * count
    places += space.arange(count)
    places = xp.sort(places, stable=False)
    return pairs.take(space, take(order, take(places, firsts(places, count)) % count))


def _in_order(space: Space, pairs: Pairs) -> bool:
    queries, _, keys = pairs
    next_query, same_query = queries[1:] > queries[:-1], queries[1:] == queries[:-1]
    return bool(space.xp.all(next_query | (same_query & (keys[1:] > keys[:-1]))))


def repeated(space: Space, n_queries: int, times: int) -> Array:
    """0, 0, ..., 1, 1, ...: the queries of a rectangle of candidates."""
    return space.arange(n_queries * times) // times
