"""The search under a distance that the user computes."""

from collections.abc import Callable

from anyfit._backend import Array, Device
from anyfit._inputs.rows import Rows
from anyfit.neighbors.index import search_blocks
from anyfit.neighbors.ranking import Pairs
from anyfit.neighbors.scan import scan


class _FunctionProbe:
    """The function's values are both the filter's scores and the exact keys."""

    rough = False

    def __init__(
        self, device: Device, function: Callable[[Array, Array], Array], queries: Array, X: Array
    ) -> None:
        self.device, self.function, self.queries, self.X = device, function, queries, X

    def scores(self, queries: slice, span: slice) -> Array:
        self.start, self.tile = span.start, self.function(self.queries[queries, :], self.X[span, :])
        return self.tile

    def limits(self, reach: Array) -> Array:
        return reach

    def measure(self, queries: Array, rows: Array) -> Array:
        flat = self.device.xp.reshape(self.tile, (-1,))
        return self.device.take_rows(flat, queries * self.tile.shape[1] + rows - self.start)


def search_by_function(
    function: Callable[[Array, Array], Array], X: Array, queries: Rows, k: int
) -> tuple[Array, Array]:
    """`function(A, B)` gives the float64 distance from every row of A to every row of B."""
    device = queries.device
    # Leave room for a function that broadcasts all differences, and is not safe in threads.
    n_scores = device.tile_bytes() // (32 * (X.shape[1] + 4))
    height = max(1, min(128, n_scores // (16 * k)))

    def of_block(Q: Array) -> Pairs:
        probe = _FunctionProbe(device, function, Q, X)
        width = n_scores // Q.shape[0]
        return scan(device, Q, X.shape[0], k, width, [lambda _: probe], probe.measure, lambda r: r)

    return search_blocks(queries, height, k, of_block, parallel=False)
