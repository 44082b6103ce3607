"""Moving several small arrays in one transfer, since each transfer waits for the device.

They travel as float64, so integers must lie within 2^53.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from anyfit._backend.arrays import Array, dtype_name, to_host
from anyfit._backend.device import Device


def to_floats(device: Device, *scalars: Array) -> list[float]:
    """Some 0-d arrays as Python floats."""
    if device.on_host:
        return [float(scalar) for scalar in scalars]
    return to_host(device.xp.stack([device.float64(scalar) for scalar in scalars])).tolist()


def to_host_together(device: Device, *arrays: Array) -> list[Array]:
    if device.on_host:
        return list(arrays)
    xp = device.xp
    packed = to_host(xp.concat([xp.reshape(device.float64(a), (-1,)) for a in arrays]))
    return [
        packed[span].reshape(a.shape).astype(dtype_name(a), copy=False)
        for a, span in zip(arrays, _spans(arrays), strict=True)
    ]


def put_together(device: Device, *arrays: Array) -> list[Array]:
    """NumPy arrays on the device. The float64 ones are views of one array."""
    if device.on_host:
        return list(arrays)
    xp = device.xp
    packed = device.put(np.concatenate([a.ravel() for a in arrays], dtype=np.float64))
    return [
        device.cast(xp.reshape(packed[span], a.shape), getattr(xp, a.dtype.name))
        for a, span in zip(arrays, _spans(arrays), strict=True)
    ]


def _spans(arrays: Sequence[Array]) -> list[slice]:
    edges = itertools.accumulate((math.prod(a.shape) for a in arrays), initial=0)
    return [slice(start, stop) for start, stop in itertools.pairwise(edges)]
