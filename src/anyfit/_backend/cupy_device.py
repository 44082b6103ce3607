"""CuPy arrays."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cupy
import numpy as np

from anyfit._backend import cupy_kernels, cupy_stand_ins  # noqa: F401 (registers them)
from anyfit._backend.arrays import Array, dtype_name, is_extension_dtype, to_host, widened
from anyfit._backend.device import Gpu, parse_device
from anyfit._backend.profile import Profile, gpu_profile


class CupyDevice(Gpu):
    """Its id is the GPU's number, which pickles and which CuPy accepts everywhere."""

    library, namespace = "cupy", "array_api_compat.cupy"

    @classmethod
    def named(cls, name: Any = None) -> "CupyDevice":
        (kind, number), count = parse_device(name), cupy.cuda.runtime.getDeviceCount()
        if kind not in (None, "cuda", "gpu") or (number or 0) >= count:
            raise ValueError(
                f"CuPy has no device {name!r}. It finds {count} GPU(s), numbered from 0. For the "
                "CPU, use to('numpy')."
            )
        return cls(cupy.cuda.runtime.getDevice() if number is None else number)

    @property
    def profile(self) -> Profile:
        capability = divmod(int(cupy.cuda.Device(self.id).compute_capability), 10)
        return gpu_profile(capability, os.environ.get("CUPY_TF32", "0") not in ("", "0"))

    @contextmanager
    def active(self) -> Iterator[None]:
        # CuPy makes new arrays on the current device, whatever `device=` says.
        with super().active(), cupy.cuda.Device(self.id):
            yield

    def unpickles_in_place(self) -> bool:
        return cupy.cuda.runtime.getDevice() == self.id

    def _receive(self, array: Array) -> Array:
        here = isinstance(array, cupy.ndarray) and array.device.id == self.id
        if here and not is_extension_dtype(array.dtype):
            return array
        with cupy.cuda.Device(self.id):
            if isinstance(array, cupy.ndarray):
                return widened(array if here else array.copy())
            if getattr(array, "is_cuda", False):
                tensor = array.detach()
                in_cupy = not dtype_name(tensor).startswith(("bfloat16", "float8"))
                # CuPy orders its stream after PyTorch's only on the current device.
                with cupy.cuda.Device(tensor.device.index):
                    shared = cupy.from_dlpack(tensor if in_cupy else tensor.float())
                return shared.copy()
            values = np.asarray(to_host(array))
            return cupy.asarray(values.astype(values.dtype.newbyteorder("="), copy=False))

    def holds(self, values: Array) -> bool:
        return super().holds(values) and values.dtype.itemsize <= 8

    def copy(self, array: Array) -> Array:
        return array.copy(order="C")

    def free_bytes(self) -> int:
        with cupy.cuda.Device(self.id):
            free, total = cupy.cuda.runtime.memGetInfo()
            pool = getattr(cupy.cuda.get_allocator(), "__self__", None)
            if not isinstance(pool, cupy.cuda.MemoryPool):
                return self._free_in_unknown_allocator(free, total)
            # A limit of zero is none.
            allowed = (pool.get_limit() or total) - pool.used_bytes()
            return max(0, min(free + pool.free_bytes(), allowed))
