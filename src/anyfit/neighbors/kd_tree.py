"""A k-d tree whose leaves lie in memory a column at a time, so that a scan of one is vectorised."""

import math

import numpy as np

from anyfit._backend import Array
from anyfit._backend.jit import jit

# The fields of a node. Its second child follows the first, and a leaf's CHILD is zero.
START, STOP, CHILD, DEPTH = range(4)
# A split is at the median of this many points.
_SAMPLE = 15
_LEAF = 64


class KdTree:
    def __init__(self, X: Array, p: float) -> None:
        self.size, self.p = len(X), float(p)
        # A scan reads a whole `_LEAF` of each column, and so may run past the last point.
        self.points = np.zeros(X.size + _LEAF)
        points = self.points[: X.size].reshape(X.shape)
        points[:] = X
        self.rows, self.nodes = _arranged(points)
        self.boxes, self.depth = _finish(points, self.nodes), int(self.nodes[:, DEPTH].max())

    def query(self, queries: Array, count: int) -> tuple[Array, Array]:
        """The distances and rows of each query's nearest, in order. Overflow finds row `size`."""
        sums = np.full((len(queries), count), np.inf)
        found = np.full(sums.shape, self.size)
        # Queries that are near each other find the same nodes in the cache.
        queries = np.array(queries, np.float64, order="C")
        order, _ = _arranged(queries)
        scratch = np.empty(self.depth + 2, np.int64), np.empty(self.depth + 2), np.empty(_LEAF)
        tree = self.points, self.rows, self.nodes, self.boxes
        _query(tree, scratch, self.p, queries, order, sums, found)
        return sums if self.p == math.inf else sums ** (1 / self.p), found


def _arranged(points: Array) -> tuple[Array, Array]:
    """Reorder points into a tree. Returns the row that each had, and the nodes."""
    rows = np.arange(len(points))
    nodes = np.empty((2 * len(points), 4), np.int64)  # only what is written takes memory
    return rows, nodes[: _split(points, rows, nodes)].copy()


@jit()
def _split(points: Array, rows: Array, nodes: Array) -> int:
    """Returns the number of nodes."""
    nodes[0, START], nodes[0, STOP], nodes[0, DEPTH] = 0, len(points), 0
    sample, node, count = np.empty(_SAMPLE), -1, 1
    while node + 1 < count:
        node += 1
        start, stop = nodes[node, START], nodes[node, STOP]
        nodes[node, CHILD] = 0
        if stop - start <= _LEAF:
            continue
        column, widest, step = 0, -1.0, (stop - start) // _SAMPLE
        for j in range(points.shape[1]):
            spread = 0.0
            for i in range(start + step, start + _SAMPLE * step, step):
                spread += abs(points[i, j] - points[i - step, j])
            if spread > widest:
                column, widest = j, spread
        for i in range(_SAMPLE):
            sample[i] = points[start + i * step, column]
            for k in range(i, 0, -1):
                sample[k - 1], sample[k] = (
                    min(sample[k - 1], sample[k]),
                    max(sample[k - 1], sample[k]),
                )
        # Points equal to the median go to either side, so that ties leave the tree balanced.
        median, low, high = sample[_SAMPLE // 2], start, stop - 1
        while True:
            while points[low, column] < median:
                low += 1
            while points[high, column] > median:
                high -= 1
            if low >= high:
                break
            for j in range(points.shape[1]):
                points[low, j], points[high, j] = points[high, j], points[low, j]
            rows[low], rows[high], low, high = rows[high], rows[low], low + 1, high - 1
        nodes[node, CHILD] = count
        for first, last in ((start, low), (low, stop)):
            nodes[count, START], nodes[count, STOP] = first, last
            nodes[count, DEPTH], count = nodes[node, DEPTH] + 1, count + 1
    return count


@jit()
def _finish(points: Array, nodes: Array) -> Array:
    """Transpose each leaf in place, and return each node's lowest and highest corner."""
    width, flat = points.shape[1], points.reshape(-1)
    boxes = np.empty((len(nodes), 2, width))
    for node in range(len(nodes) - 1, -1, -1):
        start, stop, child = nodes[node, START], nodes[node, STOP], nodes[node, CHILD]
        leaf = points[start : start if child else stop].copy()
        for j in range(width):
            low = min(boxes[child, 0, j], boxes[child + 1, 0, j]) if child else np.inf
            high = max(boxes[child, 1, j], boxes[child + 1, 1, j]) if child else -np.inf
            for i in range(len(leaf)):
                flat[start * width + j * len(leaf) + i] = leaf[i, j]
                low, high = min(low, leaf[i, j]), max(high, leaf[i, j])
            boxes[node, 0, j], boxes[node, 1, j] = low, high
    return boxes


@jit(inline="always")
def _grown(total: float, gap: float, p: float) -> float:
    """A sum of gaps to the power p, or their largest, after one more."""
    if p == 2:
        return total + gap * gap
    if p == math.inf:
        return max(total, abs(gap))
    return total + (abs(gap) if p == 1 else abs(gap) ** p)


@jit(inner=True)
def _sink(sums: Array, found: Array, size: int, value: float, row: int) -> None:
    """Put an entry in place of the largest, in a heap of `size` entries."""
    at = 0
    while 2 * at + 1 < size:
        below = 2 * at + 1
        below += sums[min(below + 1, size - 1)] > sums[below]
        if sums[below] <= value:
            break
        sums[at], found[at], at = sums[below], found[below], below
    sums[at], found[at] = value, row


@jit(inline="always")
def _scan(points: Array, start: int, size: int, query: Array, p: float, totals: Array) -> None:
    for i in range(_LEAF):
        totals[i] = 0.0
    for j in range(len(query)):
        x, at = query[j], np.uint64(start * len(query) + j * size)
        for i in range(_LEAF):
            totals[i] = _grown(totals[i], x - points[at + np.uint64(i)], p)


@jit(inner=False, fastmath={"nnan", "nsz", "contract"})
def _query(
    tree: tuple[Array, ...],
    scratch: tuple[Array, ...],
    p: float,
    queries: Array,
    order: Array,
    sums: Array,
    found: Array,
) -> None:
    (points, rows, nodes, boxes), (pending, bounds, totals) = tree, scratch
    width, count = queries.shape[1], sums.shape[1]
    for q in range(len(queries)):
        query, best, best_rows = queries[q], sums[order[q]], found[order[q]]
        pending[0], bounds[0], n_pending = 0, 0.0, 1
        while n_pending:
            n_pending -= 1
            node = pending[n_pending]
            if bounds[n_pending] >= best[0]:
                continue
            start, stop, child = nodes[node, START], nodes[node, STOP], nodes[node, CHILD]
            if child:
                first = second = 0.0
                for j in range(width):
                    x = query[j]
                    first = _grown(
                        first, x - min(max(x, boxes[child, 0, j]), boxes[child, 1, j]), p
                    )
                    second = _grown(
                        second, x - min(max(x, boxes[child + 1, 0, j]), boxes[child + 1, 1, j]), p
                    )
                # The nearer child is taken next.
                near = second < first
                pending[n_pending], bounds[n_pending] = child + 1 - near, max(first, second)
                pending[n_pending + 1], bounds[n_pending + 1] = child + near, min(first, second)
                n_pending += 2
                continue
            # With p as a constant, the loop has no branch.
            if p == 2:
                _scan(points, start, stop - start, query, 2.0, totals)
            elif p == 1:
                _scan(points, start, stop - start, query, 1.0, totals)
            else:
                _scan(points, start, stop - start, query, p, totals)
            for i in range(stop - start):
                if totals[i] < best[0]:
                    _sink(best, best_rows, count, totals[i], rows[start + i])
        for last in range(count - 1, 0, -1):
            value, row = best[last], best_rows[last]
            best[last], best_rows[last] = best[0], best_rows[0]
            _sink(best, best_rows, last, value, row)
