"""The search for a device that must be waited for: each query's lowest scores are the candidates.

Every shape is known beforehand, so nothing is read back until all the tiles have been scored.
"""

from collections.abc import Callable

from anyfit._backend import Array, Device, k_smallest, take_in_rows
from anyfit._inputs.blocks import equal_spans
from anyfit.neighbors.filters import Probe
from anyfit.neighbors.ranking import Pairs, nearest, repeated, true_places
from anyfit.neighbors.scan import Tile, tiling


def shortlist_length(k: int) -> int:
    """Enough for the rows that a filter cannot tell from the kth, unless many tie."""
    return 2 * k + 32


def search_shortlists(
    device: Device,
    probe: Probe,
    shape: tuple[int, int],
    k: int,
    tile_shape: tuple[int, int],
    measure: Callable[[Array, Array], Array],
    reach: Callable[[Array], Array],
) -> tuple[Pairs, Array]:
    """Each query's k nearest shortlisted rows, and whether a nearer one may be off its list.

    `shape` is that of all the scores: the queries by the rows.
    """
    xp, (n_queries, n_rows) = device.xp, shape
    scores, rows = _shortlists(device, probe, shape, min(shortlist_length(k), n_rows), tile_shape)
    first = repeated(device, n_queries, k), xp.reshape(rows[:, :k], (-1,))
    pairs = Pairs(*first, measure(*first))
    bound = xp.max(xp.reshape(pairs.keys, (n_queries, k)), axis=1)
    passed = scores <= device.cast(probe.limits(reach(bound)), scores.dtype)[:, None]
    unsettled = passed[:, -1] & (rows.shape[1] < n_rows)
    if k < n_rows:
        queries, ranks = true_places(device, passed[:, k:] & ~unsettled[:, None])
        others = device.take_rows(xp.reshape(rows, (-1,)), queries * rows.shape[1] + ranks + k)
        pairs = pairs.joined(device, Pairs(queries, others, measure(queries, others)))
    return nearest(device, pairs, n_queries, k), unsettled


def _shortlists(
    device: Device, probe: Probe, shape: tuple[int, int], length: int, tile_shape: tuple[int, int]
) -> tuple[Array, Array]:
    """Each query's `length` lowest scores, in rising order, and their rows."""
    xp, (n_queries, n_rows), (height, width) = device.xp, shape, tile_shape
    # At this size the groups' minima cost as much to search as the best groups' members.
    group_size = (min(width, n_rows) / length / 4) ** 0.5

    def chosen(lists: list[Array], positions: Array) -> list[Array]:
        return [take_in_rows(device, part, positions) for part in lists]

    best: list[Array] = []
    for span, size in tiling(n_rows, width, length, group_size):
        n_scores = span.stop - span.start
        count, tallest = min(length, n_scores), max(1, height * min(width, n_rows) // n_scores)
        tiles = [
            Tile(device, probe.scores(queries, span), span, size).lowest(count)
            for queries in equal_spans(n_queries, tallest)
        ]
        found = [xp.concat(parts) for parts in zip(*tiles, strict=True)]
        if best:
            found = [xp.concat(parts, axis=1) for parts in zip(best, found, strict=True)]
            found = chosen(found, k_smallest(device, found[0], length))
        best = found
    scores, rows = chosen(best, xp.argsort(best[0], axis=1, stable=False))
    return scores, rows
