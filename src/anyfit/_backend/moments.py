"""Column moments by group."""

import numpy as np

from anyfit._backend.arrays import Array
from anyfit._backend.device import Device
from anyfit._backend.dispatch import COMPILED_WORK, Operation
from anyfit._backend.elementwise import clip
from anyfit._backend.numpy_device import read_only
from anyfit._backend.reductions import mean_and_variance, row_sums

_SLAB = 256


@Operation
def group_moments(
    device: Device, X: Array, groups: Array | None, n_groups: int, weight: Array | None
) -> tuple[Array, Array, Array]:
    """Each group's weight, column means and sums of squared deviations, in float64.

    Sums are taken about a row of each group, so a constant column has no spread at all.
    """
    if groups is None:
        members = device.full((1, X.shape[0]), 1.0) if weight is None else weight[None, :]
        anchors = device.float64(X[:1, :])
        deviations = X - anchors
    else:
        members = device.float64(device.arange(n_groups)[:, None] == groups)
        anchors = device.float64(device.take_rows(X, _a_row_of_each(device, groups, n_groups)))
        deviations = X - device.take_rows(anchors, groups)
        members = members if weight is None else members * weight
    sums = members @ deviations
    deviations *= deviations
    return about_the_mean(device, row_sums(device, members), anchors, sums, members @ deviations)


def _a_row_of_each(device: Device, groups: Array, n_groups: int) -> Array:
    """The first row of each group; any row for a group that has none."""
    order = device.xp.argsort(groups, stable=True)
    ordered = device.take_rows(groups, order[:-1])
    return device.take_rows(order, device.xp.searchsorted(ordered, device.arange(n_groups)))


@group_moments.register("numpy")
def _(
    device: Device, X: Array, groups: Array | None, n_groups: int, weight: Array | None
) -> tuple[Array, Array, Array]:
    if X.size < COMPILED_WORK // 4:
        return group_moments.portable(device, X, groups, n_groups, weight)
    from anyfit._backend.loops import columns

    groups = np.zeros(len(X), np.int64) if groups is None else groups
    weight = np.ones(len(X)) if weight is None else weight
    sums = columns.group_sums(read_only(X), read_only(groups), read_only(weight), n_groups)
    return about_the_mean(device, *sums)


def about_the_mean(
    device: Device, total: Array, anchors: Array, sums: Array, squares: Array
) -> tuple[Array, Array, Array]:
    """Turn sums about the anchors into the weight, the mean and the squares about the mean."""
    present = total[:, None] > 0
    shift = device.xp.where(present, sums / total[:, None], 0.0)
    mean = device.xp.where(present, anchors + shift, 0.0)
    return total, mean, clip(device, squares - shift * sums, 0.0)


def float32_group_moments(
    device: Device, X: Array, groups: Array | None, n_groups: int
) -> tuple[Array, Array, Array]:
    """`group_moments` of unweighted float32 rows to about seven digits, in a few passes.

    Short slabs of one group's rows are summed in float32, each about its first row, and only the
    slabs are merged in float64. The squares of values beyond 1e±15 may be lost.
    """
    xp, (n_rows, width) = device.xp, X.shape
    if groups is None:
        # Each row that is left over is a slab of its own.
        height = min(_SLAB, n_rows)
        n_slabs, cut = n_rows // height, n_rows - n_rows % height
        slabs = xp.reshape(X[:cut, :], (n_slabs, height, width))
        anchors, owners = slabs[:, :1, :], None
        mean, variance = mean_and_variance(device, slabs - anchors)
        means = xp.concat([mean + anchors[:, 0, :], device.float64(X[cut:, :])])
        sizes = device.full(means.shape[0], 1.0)
        sizes[:n_slabs] = float(height)
        within = sizes[None, :n_slabs] @ variance
    else:
        rows, owners, sizes = _slabs_by_group(device, groups, n_groups)
        slabs = xp.reshape(device.take_rows(X, xp.reshape(rows, (-1,))), (*rows.shape, width))
        anchors = device.copy(slabs[:, :1, :])
        slabs -= anchors
        mean, variance = mean_and_variance(device, slabs)
        # The padding is copies of the first row, which add nothing to the sums about it.
        shift = mean * (_SLAB / clip(device, sizes, 1.0))[:, None]
        members = device.float64(device.arange(n_groups)[:, None] == owners)
        within = _SLAB * (members @ (variance + mean * (mean - shift)))
        means = shift + anchors[:, 0, :]
    total, mean, between = group_moments(device, means, owners, n_groups, sizes)
    return total, mean, between + within


def _slabs_by_group(device: Device, groups: Array, n_groups: int) -> tuple[Array, Array, Array]:
    """Each slab's rows, its group and its size. Their number does not depend on the groups."""
    xp, take, n_rows = device.xp, device.take_rows, groups.shape[0]
    order = xp.argsort(groups, stable=True)
    edges = xp.searchsorted(take(groups, order), device.arange(n_groups + 1))
    # Each group leaves room for one more slab than it fills, and spare slabs are empty.
    firsts = edges[:-1] // _SLAB + device.arange(n_groups)
    numbers = device.arange(n_rows // _SLAB + n_groups)
    owners = xp.searchsorted(firsts[1:], numbers, side="right")
    starts = take(edges[:-1] - firsts * _SLAB, owners) + numbers * _SLAB
    sizes = clip(device, take(edges[1:], owners) - starts, 0, _SLAB)
    steps, starts = device.arange(_SLAB), clip(device, starts, high=n_rows - 1)
    places = starts[:, None] + xp.where(steps < sizes[:, None], steps, 0)
    rows = xp.reshape(take(order, xp.reshape(places, (-1,))), places.shape)
    return rows, owners, device.float64(sizes)
