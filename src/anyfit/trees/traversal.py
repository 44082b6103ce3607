"""Sending rows down trees."""

import math
from collections.abc import Callable

import numpy as np

from anyfit._backend import Array, Device, Operation, clip, keep_subnormals, read_only
from anyfit._inputs.arrays import all_finite
from anyfit._inputs.blocks import equal_spans
from anyfit.trees.paths import Paths


@Operation
def walk(device: Device, paths: Paths, X: Array, residue: Array | None) -> Array:
    """The leaf of each row in each tree, with a row for each tree. All step down together."""
    xp, take, tables, (n_rows, width) = device.xp, device.take_rows, paths.tables, X.shape
    flat = xp.reshape(keep_subnormals(device, X), (-1,))
    has_nan = not all_finite(device, flat)  # infinity has been refused
    flat_residue = None if residue is None else xp.reshape(residue, (-1,))

    def step(nodes: Array, row_starts: Array) -> Array:
        cells = take(tables.column, nodes) + row_starts
        values, thresholds = take(flat, cells), take(tables.threshold, nodes)
        right = values > thresholds
        if has_nan:
            right |= xp.isnan(values) & take(tables.nan_goes_right, nodes)
        if flat_residue is not None or tables.residue is not None:
            ours = 0.0 if flat_residue is None else take(flat_residue, cells)
            theirs = 0.0 if tables.residue is None else take(tables.residue, nodes)
            right |= (values == thresholds) & (ours - theirs > 0)
        return take(tables.left, nodes) + device.cast(right, xp.int8)

    shape, dtype = (tables.roots.shape[0], n_rows), xp.int32 if n_rows * width < 2**31 else xp.int64
    starts = xp.arange(0, n_rows * width, width, dtype=dtype, device=device.id)
    roots, starts = (xp.reshape(xp.broadcast_to(a, shape), (-1,)) for a in (tables.roots, starts))
    return xp.reshape(_descend(paths, step, roots, starts), shape) - tables.roots


def _descend(
    paths: Paths, step: Callable[[Array, Array], Array], nodes: Array, starts: Array, depth: int = 0
) -> Array:
    """Step to the leaves. Asking who has arrived waits for the device, so it is done ever less."""
    device, xp, take = paths.device, paths.device.xp, paths.device.take_rows
    levels = max(4, depth // 2) if depth else max(1, math.ceil(paths.mean_depth))
    for _ in range(levels):
        nodes = step(nodes, starts)
    moving = take(paths.tables.left, nodes) != nodes
    (places,) = xp.nonzero(moving)
    if not places.shape[0]:
        return nodes
    leaves = _descend(paths, step, take(nodes, places), take(starts, places), depth + levels)
    ranks = xp.cumulative_sum(device.cast(moving, xp.int8), dtype=nodes.dtype)
    return xp.where(moving, take(leaves, clip(device, ranks - 1, 0)), nodes)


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
    xp, take, tables = device.xp, device.take_rows, paths.tables
    (n_trees, n_rows), (n_values, width) = leaves.shape, paths.values.shape
    nodes = xp.reshape(leaves + tables.roots, (-1,))
    rows = xp.reshape(take(tables.value_of, nodes), (n_trees, n_rows, 1))
    codes, sums = -1 - device.arange(width), device.full((n_rows, width), 0.0)
    for trees in equal_spans(n_trees, 1 + device.block_bytes() // (8 * n_rows * width)):
        some = rows[trees, ...]
        if not n_values:  # every leaf holds one class, and counts are exact in any order
            sums += device.float64(xp.count_nonzero(some == codes, axis=0))
            continue
        terms = take(tables.values, xp.reshape(clip(device, some, 0), (-1,)))
        terms = xp.reshape(terms, (-1, n_rows, width))
        terms = xp.where(some == codes, 1.0, terms) if tables.has_pure_leaves else terms
        for tree in range(terms.shape[0]):
            sums += terms[tree, ...]
    # By an array: CUDA tensors are divided by a number through its inverse, which rounds twice.
    return sums / device.full((1, 1), n_trees)


@leaf_means.register("numpy")
def _(device: Device, paths: Paths, leaves: Array) -> Array:
    from anyfit.trees import traversal_loops

    sums = np.zeros((leaves.shape[1], paths.values.shape[1]))
    arrays = map(read_only, (paths.starts, paths.value_of, paths.values))
    traversal_loops.add_leaves(*arrays, leaves.astype(np.int32, copy=False), sums)
    return sums / len(leaves)
