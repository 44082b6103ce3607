"""CuPy arrays."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cupy
import numpy as np

from anyfit._backend import cupy_stand_ins  # noqa: F401 (registers them)
from anyfit._backend.arrays import Array, dtype_name, to_host
from anyfit._backend.device import Gpu
from anyfit._backend.profile import Profile, gpu_profile


class CupyDevice(Gpu):
    """Its id is the GPU's number, which pickles and which CuPy accepts everywhere."""

    library, namespace = "cupy", "array_api_compat.cupy"

    @classmethod
    def named(cls, name: Any = None) -> "CupyDevice":
        number = cupy.cuda.runtime.getDevice() if name is None else name
        return cls(int(str(getattr(number, "id", number)).split(":")[-1]))

    @property
    def profile(self) -> Profile:
        capability = divmod(int(cupy.cuda.Device(self.id).compute_capability), 10)
        return gpu_profile(capability, os.environ.get("CUPY_TF32", "0") not in ("", "0"))

    @contextmanager
    def active(self) -> Iterator[None]:
        # CuPy makes new arrays on the current device, whatever `device=` says.
        with super().active(), cupy.cuda.Device(self.id):
            yield

    def _receive(self, array: Array) -> Array:
        if isinstance(array, cupy.ndarray) and array.device.id == self.id:
            return array
        with cupy.cuda.Device(self.id):
            if isinstance(array, cupy.ndarray):
                return array.copy()
            if getattr(array, "is_cuda", False):
                tensor = array.detach()
                tensor = tensor.float() if dtype_name(tensor) == "bfloat16" else tensor
                return cupy.from_dlpack(tensor).copy()
            values = np.asarray(to_host(array))
            return cupy.asarray(values.astype(values.dtype.newbyteorder("="), copy=False))

    def holds(self, values: Array) -> bool:
        return super().holds(values) and values.dtype.itemsize <= 8

    def copy(self, array: Array) -> Array:
        return array.copy(order="C")

    def free_bytes(self) -> int:
        with cupy.cuda.Device(self.id):
            return cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()
