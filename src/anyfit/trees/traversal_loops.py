"""Compiled stand-ins for `traversal`."""

import numpy as np

from anyfit._backend import Array
from anyfit._backend.jit import jit


@jit(inner=False)
def walk(
    starts: Array, links: Array, threshold: Array, X: Array, scratch: Array, out: Array
) -> None:
    """All rows take one step at a time, so that their reads of memory overlap."""
    index, active, children = np.uint64, scratch[0], scratch[1]
    for tree in range(len(out)):
        root, nodes, n_active = starts[tree, 0], out[tree], len(X)
        for i in range(n_active):
            active[i], nodes[i] = i, 0
        while n_active:
            for a in range(n_active):
                i = active[a]
                node = index(root + nodes[i])
                value, link = X[i, index(links[node, 0])], links[node, 1]
                child = (link >> 1) + ((value > threshold[node]) | ((value != value) & (link & 1)))
                children[a] = child
            # A second loop, so that no read of a row waits on where the last result was stored.
            n_moved = 0
            for a in range(n_active):
                i, child = active[a], children[a]
                active[index(n_moved)] = i
                n_moved += child != nodes[i]
                nodes[i] = child
            n_active = n_moved


@jit(inner=False)
def add_leaves(starts: Array, value_of: Array, values: Array, leaves: Array, sums: Array) -> None:
    for tree in range(len(leaves)):
        for i in range(len(sums)):
            row = value_of[starts[tree, 0] + leaves[tree, i]]
            if row < 0:
                sums[i, -1 - row] += 1.0
            else:
                for k in range(sums.shape[1]):
                    sums[i, k] += values[starts[tree, 1] + row, k]
