"""Cutting a grown tree back."""

import heapq

import numpy as np

from anyfit._backend import Array
from anyfit._backend.jit import jit
from anyfit.trees.flattening import numbered
from anyfit.trees.grower import COLUMN, IMPURITY, LEFT, RIGHT, Data


@jit(inner=False)
def _collapse(slots: Array, cost: Array, slot_of: Array, child_of: Array, price: float) -> None:
    for node in range(len(cost) - 1, -1, -1):
        cost[node] += price
        if child_of[node] != node:
            below = cost[child_of[node]] + cost[child_of[node] + 1]
            if cost[node] <= below * (1 + 1e-13):
                slots[slot_of[node], COLUMN] = -1
            else:
                cost[node] = below


def prune(data: Data, price: float) -> None:
    """Keep the smallest subtree that minimises its leaves' impurity plus `price` for each."""
    slot_of, _, child_of = numbered(data)
    _collapse(data.slots, data.measures[slot_of, IMPURITY], slot_of, child_of, price)


def keep_best_leaves(data: Data, n_leaves: int) -> None:
    """Keep the tree that always splitting the leaf with the best gain would have grown."""
    slots, impurity = data.slots, data.measures[:, IMPURITY]
    frontier: list[tuple[float, int]] = []

    def offer(slot: int) -> None:
        if slots[slot, COLUMN] >= 0:
            loss = impurity[slots[slot, LEFT]] + impurity[slots[slot, RIGHT]] - impurity[slot]
            heapq.heappush(frontier, (loss, slot))

    offer(slots[-1, LEFT])
    for _ in range(n_leaves - 1):
        if not frontier:
            break
        slot = heapq.heappop(frontier)[1]
        offer(slots[slot, LEFT])
        offer(slots[slot, RIGHT])
    slots[[slot for _, slot in frontier], COLUMN] = -1


def pruning_path(left: Array, risk: Array) -> tuple[Array, Array]:
    """The alphas at which the weakest link is cut, and the leaves' total risk after each cut.

    `left` is each node's left child, or -1, and the right child follows it.
    """
    # Going up the tree, each node holds a heap of its subtree's cuts, as (-alpha, risk, leaves).
    # A node's own cut swallows those that would come after it.
    cuts: dict[int, list[tuple[float, float, int]]] = {}
    for node in np.flatnonzero(left >= 0)[::-1].tolist():
        child = int(left[node])
        smaller, heap = sorted((cuts.pop(child, []), cuts.pop(child + 1, [])), key=len)
        for cut in smaller:
            heapq.heappush(heap, cut)
        added, removed = max(0.0, risk[node] - risk[child] - risk[child + 1]), 1
        while heap and -heap[0][0] >= added / removed:
            _, more_risk, more_leaves = heapq.heappop(heap)
            added, removed = added + more_risk, removed + more_leaves
        heapq.heappush(heap, (-added / removed, added, removed))
        cuts[node] = heap
    steps = np.array([(0.0, risk[left < 0].sum(), 0), *sorted(cuts.get(0, []), reverse=True)])
    return np.abs(steps[:, 0]), np.cumsum(steps[:, 1])
