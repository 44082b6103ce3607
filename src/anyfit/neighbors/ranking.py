"""The one step that decides the neighbours, whatever proposed them."""

from typing import NamedTuple

from anyfit._backend import Array, Device


class Pairs(NamedTuple):
    """Candidates, as three vectors of one length."""

    queries: Array
    rows: Array
    keys: Array

    def take(self, device: Device, positions: Array) -> "Pairs":
        return Pairs(*(device.take_rows(part, positions) for part in self))

    def joined(self, device: Device, other: "Pairs") -> "Pairs":
        return Pairs(*(device.xp.concat(parts) for parts in zip(self, other, strict=True)))


def nearest(device: Device, pairs: Pairs, n_queries: int, k: int) -> Pairs:
    """The first k pairs of each query, by key and then by row. Each must have at least k."""
    xp, take, count = device.xp, device.take_rows, pairs.keys.shape[0]

    def firsts(ordered: Array, spacing: int) -> Array:
        starts = xp.searchsorted(ordered, device.arange(n_queries) * spacing)
        return xp.reshape(starts[:, None] + device.arange(k), (-1,))

    if device.on_host and _in_order(device, pairs):  # as a k-d tree's mostly are
        return pairs.take(device, firsts(pairs.queries, 1))
    # Only the middle sort need be stable, which is several times slower.
    order = xp.argsort(pairs.rows, stable=False)
    order = take(order, xp.argsort(take(pairs.keys, order), stable=True))
    places = take(pairs.queries, order) * count
    places += device.arange(count)
    places = xp.sort(places, stable=False)
    return pairs.take(device, take(order, take(places, firsts(places, count)) % count))


def _in_order(device: Device, pairs: Pairs) -> bool:
    queries, _, keys = pairs
    next_query, same_query = queries[1:] > queries[:-1], queries[1:] == queries[:-1]
    return bool(device.xp.all(next_query | (same_query & (keys[1:] > keys[:-1]))))


def true_places(device: Device, flags: Array) -> tuple[Array, Array]:
    """`nonzero` of a matrix, through that of a vector, which NumPy finds ten times faster."""
    (places,) = device.xp.nonzero(device.xp.reshape(flags, (-1,)))
    return places // flags.shape[1], places % flags.shape[1]


def repeated(device: Device, n_queries: int, times: int) -> Array:
    """0, 0, ..., 1, 1, ...: the queries of a rectangle of candidates."""
    return device.arange(n_queries * times) // times
