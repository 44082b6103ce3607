"""The k smallest values of each row."""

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
