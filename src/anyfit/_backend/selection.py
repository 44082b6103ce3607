"""The smallest values of each row."""

import numpy as np

from anyfit._backend.arrays import Array
from anyfit._backend.device import Device
from anyfit._backend.dispatch import Operation


@Operation
def k_smallest(device: Device, values: Array, k: int) -> Array:
    """The positions of the k smallest values in each row, in any order."""
    return device.xp.argsort(values, axis=1)[:, :k]


@k_smallest.register("numpy")
def _(device: Device, values: Array, k: int) -> Array:
    return np.argpartition(values, k - 1, axis=1)[:, :k]


@Operation
def group_minima(device: Device, values: Array, size: int) -> Array:
    """Of each row's groups of `size` floats, none NaN. Of n groups, group g is columns g::n."""
    n_rows, width = values.shape
    return device.xp.min(device.xp.reshape(values, (n_rows, size, width // size)), axis=1)


@Operation
def take_in_rows(device: Device, values: Array, positions: Array) -> Array:
    """`take_along_axis` in one launch, for values of 2 to 8 bytes and int64 positions from 0."""
    return device.xp.take_along_axis(values, positions, axis=1)
