"""Sharing an array between the two simulators."""

from dataclasses import dataclass

import numpy as np

#: DLPack's numbers for the kinds of device.
CPU, CUDA = 1, 2


@dataclass
class Capsule:
    """What `__dlpack__` gives for device memory. NumPy refuses it, as it does the real one."""

    values: np.ndarray
    device: int
