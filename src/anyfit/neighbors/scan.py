"""The search that passes over all rows, a tile at a time."""

from collections.abc import Callable, Sequence

from anyfit._backend import Array, Device, group_minima, k_smallest, take_in_rows
from anyfit.neighbors.filters import Filter
from anyfit.neighbors.ranking import Pairs, nearest, repeated, true_places

_LARGEST_GROUP = 32
# A filter that lets through more than this share of a tile gives way to a sharper one.
_MOST_PASSED = 1 / 128


class Tile:
    """Scores in groups of columns. A group whose minimum is too high is never looked into."""

    def __init__(self, device: Device, scores: Array, span: slice, group_size: int) -> None:
        self.device, self.span = device, span
        self.n_queries, self.width = scores.shape
        self.n_groups = self.width // group_size
        # A group's members lie n_groups apart, so that its minimum is taken across whole rows.
        self.minima = group_minima(device, scores, group_size)
        self.flat = device.xp.reshape(scores, (-1,))
        self.strides = device.arange(group_size) * self.n_groups

    def _members(self, queries: Array, groups: Array) -> Array:
        xp = self.device.xp
        positions = (queries * self.width + groups)[:, None] + self.strides
        scores = self.device.take_rows(self.flat, xp.reshape(positions, (-1,)))
        return xp.reshape(scores, positions.shape)

    def promising(self, count: int) -> tuple[Array, Array]:
        """For each query, the best row of each of its `count` best groups."""
        xp = self.device.xp
        groups = xp.reshape(k_smallest(self.device, self.minima, count), (-1,))
        queries = repeated(self.device, self.n_queries, count)
        members = xp.argmin(self._members(queries, groups), axis=1)
        return queries, self.span.start + groups + members * self.n_groups

    def lowest(self, count: int) -> tuple[Array, Array]:
        """Each query's `count` lowest scores and their rows. They lie in as many best groups."""
        device, xp = self.device, self.device.xp
        groups = k_smallest(device, self.minima, count)
        columns = xp.reshape(groups[:, :, None] + self.strides, (self.n_queries, -1))
        scores = take_in_rows(device, xp.reshape(self.flat, (self.n_queries, -1)), columns)
        best = k_smallest(device, scores, count)
        rows = take_in_rows(device, columns, best) + self.span.start
        return take_in_rows(device, scores, best), rows

    def open_groups(self, limits: Array) -> tuple[Array, Array]:
        """The queries and groups that hold a score within the query's limit."""
        self.limits = self.device.cast(limits, self.minima.dtype)
        return true_places(self.device, self.minima <= self.limits[:, None])

    def passed(self, queries: Array, groups: Array) -> tuple[Array, Array]:
        """The queries and rows, in some open groups, that may be within reach."""
        take = self.device.take_rows
        inside = self._members(queries, groups) <= take(self.limits, queries)[:, None]
        which, members = true_places(self.device, inside)
        return take(queries, which), self.span.start + take(groups, which) + members * self.n_groups


def scan(
    device: Device,
    queries: Array,
    n_rows: int,
    k: int,
    width: int,
    filters: Sequence[Filter],
    measure: Callable[[Array, Array], Array],
    reach: Callable[[Array], Array],
) -> Pairs:
    """The k nearest rows of a block of queries, through tiles about `width` rows wide.

    Any k rows bound the kth distance from above, so a row that a filter puts beyond that bound is
    no neighbour. `measure(queries, rows)` gives exact keys for the others.
    """
    xp, n_queries = device.xp, queries.shape[0]
    probes = (make(queries) for make in filters)
    probe, spare = next(probes), len(filters) - 1
    best: Pairs | None = None
    for span, group_size in tiling(n_rows, width, k, _LARGEST_GROUP):
        while True:
            tile = Tile(device, probe.scores(slice(0, n_queries), span), span, group_size)
            if best is None:
                count = min(tile.n_groups, 2 * k + 2 if probe.rough else k)
                seeds = xp.reshape(measure(*tile.promising(count)), (n_queries, count))
                bound = xp.sort(seeds, axis=1, stable=False)[:, k - 1]
            else:
                bound = best.keys[k - 1 :: k]
            opened = tile.open_groups(probe.limits(reach(bound)))
            n_open = opened[0].shape[0]
            if not spare or n_open <= n_queries * (4 * k + tile.width * _MOST_PASSED):
                break
            probe, spare = next(probes), spare - 1
        # Ties can pass any filter, so the groups are opened a bounded number at a time.
        step = max(n_queries * 8 * k, device.block_bytes() // (4 * group_size))
        found = best
        for start in range(0, n_open, step):
            some = slice(start, min(start + step, n_open))
            pairs = tile.passed(opened[0][some], opened[1][some])
            new = Pairs(*pairs, measure(*pairs))
            new = new.take(device, xp.nonzero(new.keys <= device.take_rows(bound, new.queries))[0])
            found = new if found is None else found.joined(device, new)
            if best is not None or some.stop == n_open:
                found = nearest(device, found, n_queries, k)
        best = found
    assert best is not None
    return best


def tiling(n_rows: int, width: int, k: int, largest_group: float) -> list[tuple[slice, int]]:
    """Spans of rows, each with the size of its groups. The first has plenty of groups for k."""
    n_tiles = max(1, n_rows // max(width, 8 * k))
    group_size = 1
    while group_size < largest_group and 2 * group_size * max(64, 8 * k) <= n_rows // n_tiles:
        group_size *= 2
    # Tensor cores want a multiple of eight.
    multiple = max(8, group_size) if group_size > 1 else 1
    edges = [n_rows * i // n_tiles // multiple * multiple for i in range(n_tiles + 1)]
    if n_rows - edges[-1] == 1:
        edges[-1] -= multiple  # CuPy rounds each term of a float16 product that has one result
    tiles = [(slice(edges[i], edges[i + 1]), group_size) for i in range(n_tiles)]
    return tiles + [(slice(edges[-1], n_rows), 1)] * (edges[-1] < n_rows)
