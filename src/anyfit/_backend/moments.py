"""Column moments by group."""

import numpy as np

from anyfit._backend.arrays import Array
from anyfit._backend.device import Device
from anyfit._backend.dispatch import COMPILED_WORK, Operation
from anyfit._backend.numpy_device import read_only


@Operation
def group_moments(
    device: Device, X: Array, groups: Array | None, n_groups: int, weight: Array | None
) -> tuple[Array, Array, Array]:
    """Each group's weight, column means and sums of squared deviations, in float64.

    Sums are taken about a row of each group, so a constant column has no spread at all.
    """
    xp = device.xp
    if groups is None:
        members = device.full((1, X.shape[0]), 1.0)
        anchors = device.float64(X[:1, :])
        deviations = X - anchors
    else:
        members = device.float64(device.arange(n_groups)[:, None] == groups)
        anchors = device.float64(device.take_rows(X, xp.argmax(members, axis=1)))
        deviations = X - device.take_rows(anchors, groups)
    if weight is not None:
        members = members * weight
    total = xp.sum(members, axis=1)
    sums = members @ deviations
    deviations *= deviations
    return about_the_mean(device, total, anchors, sums, members @ deviations)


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
    xp = device.xp
    present = total[:, None] > 0
    shift = sums / xp.where(present, total[:, None], 1.0)
    squares = squares - shift * sums
    return total, xp.where(present, anchors + shift, 0.0), xp.where(squares < 0, 0.0, squares)
