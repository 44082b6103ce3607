"""The portable definitions of sending rows down trees."""

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from anyfit._backend.space import Array, Space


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


def walk(space: "Space", paths: Paths, X: "Array", residue: "Array | None") -> "Array":
    """The leaf of each row in each tree, with a row for each tree. All step down together."""
    xp, (n_rows, width), n_trees = space.xp, X.shape, paths.starts.shape[0] - 1
    take, pairs = space.take_rows, space.arange(n_trees * n_rows)
    roots, row_starts = take(paths.starts[:, 0], pairs // n_rows), pairs % n_rows * width
    flat, nodes = xp.reshape(X, (-1,)), roots
    while True:
        # Asking whether all have arrived waits for the device, so it is done every few levels.
        for _ in range(4):
            links = space.cast(take(paths.links, nodes), xp.int64)
            cells, thresholds = row_starts + links[:, 0], take(paths.threshold, nodes)
            values = space.wide(take(flat, cells))
            right = (values > thresholds) | (xp.isnan(values) & (links[:, 1] % 2 == 1))
            if residue is not None or paths.residue is not None:
                ours = 0.0 if residue is None else take(xp.reshape(residue, (-1,)), cells)
                theirs = 0.0 if paths.residue is None else take(paths.residue, nodes)
                right = right | ((values == thresholds) & (ours - theirs > 0))
            before, nodes = nodes, roots + links[:, 1] // 2 + space.cast(right, xp.int64)
        if bool(xp.all(nodes == before)):
            return xp.reshape(nodes - roots, (n_trees, n_rows))


def leaf_means(space: "Space", paths: Paths, leaves: "Array") -> "Array":
    """The mean over the trees of the leaves' values, added in the trees' order."""
    xp, take = space.xp, space.take_rows
    (n_trees, n_rows), (n_values, width) = leaves.shape, paths.values.shape
    nodes = xp.reshape(leaves + paths.starts[:-1, :1], (-1,))
    rows = xp.reshape(space.cast(take(paths.value_of, nodes), xp.int64), leaves.shape)
    codes, sums = -1 - space.arange(width), space.full((n_rows, width), 0.0)
    for tree in range(n_trees):
        own = rows[tree, :]
        values = space.wide(own[:, None] == codes)
        if n_values:
            stored = take(paths.values, xp.where(own >= 0, own + paths.starts[tree, 1], 0))
            values = xp.where(own[:, None] >= 0, stored, values)
        sums += values
    return sums / n_trees
