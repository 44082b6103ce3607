"""Sending rows down trees."""

from typing import Any, NamedTuple

import numpy as np

from anyfit._backend import Array, Device, Operation, read_only


class Paths(NamedTuple):
    """Flat trees. Node numbers and rows of `values` count from the start of their own tree."""

    #: For each tree, and once more for the end: its first node, and its first row of `values`.
    starts: Any
    #: For each node: its column, and twice its left child, plus one if NaN goes right. The right
    #: child follows the left. A leaf is its own left child.
    links: Any
    #: Values above this go right; inf in a leaf.
    threshold: Any
    #: What float64 rounded off each threshold, or None. It decides where the floats are equal.
    residue: Any
    #: A leaf's row of `values`; or -1 - k, for 1 in column k and 0 elsewhere.
    value_of: Any
    values: Any


@Operation
def walk(device: Device, paths: Paths, X: Array, residue: Array | None) -> Array:
    """The leaf of each row in each tree, with a row for each tree. All step down together."""
    xp, (n_rows, width), n_trees = device.xp, X.shape, paths.starts.shape[0] - 1
    take, pairs = device.take_rows, device.arange(n_trees * n_rows)
    roots, row_starts = take(paths.starts[:, 0], pairs // n_rows), pairs % n_rows * width
    flat, nodes = xp.reshape(X, (-1,)), roots
    while True:
        # Asking whether all have arrived waits for the device, so it is done every few levels.
        for _ in range(4):
            links = device.cast(take(paths.links, nodes), xp.int64)
            cells, thresholds = row_starts + links[:, 0], take(paths.threshold, nodes)
            values = device.float64(take(flat, cells))
            right = (values > thresholds) | (xp.isnan(values) & (links[:, 1] % 2 == 1))
            if residue is not None or paths.residue is not None:
                ours = 0.0 if residue is None else take(xp.reshape(residue, (-1,)), cells)
                theirs = 0.0 if paths.residue is None else take(paths.residue, nodes)
                right = right | ((values == thresholds) & (ours - theirs > 0))
            before, nodes = nodes, roots + links[:, 1] // 2 + device.cast(right, xp.int64)
        if bool(xp.all(nodes == before)):
            return xp.reshape(nodes - roots, (n_trees, n_rows))


@walk.register("numpy")
def _(device: Device, paths: Paths, X: Array, residue: Array | None) -> Array:
    if residue is not None or paths.residue is not None:
        return walk.portable(device, paths, X, residue)
    from anyfit.trees import traversal_loops

    leaves = np.empty((len(paths.starts) - 1, len(X)), np.int32)
    arrays = map(read_only, (paths.starts, paths.links, paths.threshold))
    traversal_loops.walk(*arrays, read_only(X, False), np.empty((2, len(X)), np.uint32), leaves)
    return leaves


@Operation
def leaf_means(device: Device, paths: Paths, leaves: Array) -> Array:
    """The mean over the trees of the leaves' values, added in the trees' order."""
    xp, take = device.xp, device.take_rows
    (n_trees, n_rows), (n_values, width) = leaves.shape, paths.values.shape
    nodes = xp.reshape(leaves + paths.starts[:-1, :1], (-1,))
    rows = xp.reshape(device.cast(take(paths.value_of, nodes), xp.int64), leaves.shape)
    codes, sums = -1 - device.arange(width), device.full((n_rows, width), 0.0)
    for tree in range(n_trees):
        own = rows[tree, :]
        values = device.float64(own[:, None] == codes)
        if n_values:
            stored = take(paths.values, xp.where(own >= 0, own + paths.starts[tree, 1], 0))
            values = xp.where(own[:, None] >= 0, stored, values)
        sums += values
    return sums / n_trees


@leaf_means.register("numpy")
def _(device: Device, paths: Paths, leaves: Array) -> Array:
    from anyfit.trees import traversal_loops

    sums = np.zeros((leaves.shape[1], paths.values.shape[1]))
    arrays = map(read_only, (paths.starts, paths.value_of, paths.values))
    traversal_loops.add_leaves(*arrays, leaves.astype(np.int32, copy=False), sums)
    return sums / len(leaves)
