"""The search for few columns on the host: a k-d tree proposes the candidates."""

from collections.abc import Callable

import numpy as np

from anyfit._backend import HOST, Array
from anyfit.neighbors.ranking import Pairs, nearest


def suits_a_tree(n_rows: int, n_columns: int, p: float) -> bool:
    """A tree prunes only where rows far outnumber a cell's corners. High powers overflow in it."""
    return n_rows.bit_length() > n_columns + 4 and (p <= 4 or p == np.inf)


class TreeSearch:
    def __init__(self, rows: Array, X: Array, p: float) -> None:
        """X holds the points that stand for the rows in the tree."""
        from anyfit.neighbors.kd_tree import (
            KdTree,
        )  # so that `import anyfit` does not wait for Numba

        #: Where rows repeat, the tree holds each once: its copies are `members[starts[i]:][:n]`.
        self.members: Array = None
        sample = rows[:: max(1, len(X) // 4096)]
        if len(_runs(sample)[1]) < 0.99 * len(sample):
            self.members, self.starts = _runs(rows)
            self.counts = np.diff(self.starts, append=len(X))
            X = X[self.members[self.starts]]
        self.tree = KdTree(X, p)

    def search(
        self,
        queries: Array,
        k: int,
        measure: Callable[[Array, Array], Array],
        reach: Callable[[Array], Array],
    ) -> Pairs:
        """Ask for more and more candidates, until the last is beyond the kth neighbour's reach."""
        rows, keys = np.empty((len(queries), k), np.int64), np.empty((len(queries), k))
        pending = [(np.arange(len(queries)), k + 1)]
        while pending:
            open_queries, count = pending.pop()
            count = min(count, self.tree.size)
            if len(open_queries) > 1 and len(open_queries) * count > 2**18:
                pending += [(half, count) for half in np.array_split(open_queries, 2)]
                continue
            distances, found = self.tree.query(queries[open_queries], count)
            if found.max() == self.tree.size:
                raise ValueError("The distances overflow. Rescale X.")
            local, found = self._copies(found, k)
            pairs = Pairs(local, found, measure(open_queries[local], found))
            best = nearest(HOST, pairs, len(open_queries), k)
            rows[open_queries], keys[open_queries] = (a.reshape(-1, k) for a in best[1:])
            unsettled = distances[:, -1] <= reach(best.keys[k - 1 :: k])
            if count < self.tree.size and unsettled.any():
                pending.append((open_queries[unsettled], 3 * count))
        return Pairs(np.repeat(np.arange(len(queries)), k), rows.ravel(), keys.ravel())

    def _copies(self, found: Array, k: int) -> tuple[Array, Array]:
        """The queries and rows of the tree's answer, with the first k copies of each point."""
        queries, points = np.repeat(np.arange(len(found)), found.shape[1]), found.ravel()
        if self.members is None:
            return queries, points
        counts = np.minimum(self.counts[points], k)
        firsts = np.repeat(self.starts[points] + counts - np.cumsum(counts), counts)
        return np.repeat(queries, counts), self.members[firsts + np.arange(len(firsts))]


def _runs(X: Array) -> tuple[Array, Array]:
    """An order that puts equal rows together, lowest first, and where each run of them starts."""
    order = np.lexsort(X.T)
    ordered = X[order]
    return order, np.flatnonzero(np.r_[True, (ordered[1:] != ordered[:-1]).any(axis=1)])
