"""PyTorch tensors."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import array_api_compat as compat
import numpy as np
import torch

from anyfit._backend import torch_stand_ins  # noqa: F401 (registers them)
from anyfit._backend.arrays import Array, dtype_name, to_host
from anyfit._backend.device import Device, Gpu, parse_device, survives_cast
from anyfit._backend.numpy_device import HOST
from anyfit._backend.profile import Profile, gpu_profile

# PyTorch has few operations on these, so they are widened on arrival.
_WIDENED = {torch.uint16: torch.int32, torch.uint32: torch.int64, torch.uint64: torch.float64}


class TorchDevice(Gpu):
    library, namespace = "torch", "array_api_compat.torch"

    @staticmethod
    def at(place: Any) -> "TorchDevice":
        return (MpsDevice if place.type == "mps" else TorchDevice)(place)

    @classmethod
    def named(cls, name: Any = None) -> "TorchDevice":
        kind, number = parse_device("cpu" if name is None else name)
        kind = "cuda" if kind in (None, "gpu") else kind
        if kind == "meta" or (kind == "cuda" and (number or 0) >= torch.cuda.device_count()):
            raise _no_device(name)
        try:
            # An empty tensor resolves "cuda" to "cuda:0", as the tensors' own devices are spelled.
            return cls.at(torch.empty(0, device=torch.device(kind, number)).device)
        except (RuntimeError, AssertionError, ImportError) as error:
            raise _no_device(name) from error

    @property
    def compute_device(self) -> Device:
        """NumPy shares a CPU tensor's memory, has the faster product, and costs less a call."""
        return self if self.id.type == "cuda" else HOST

    @property
    def profile(self) -> Profile:
        switches = torch.backends.cuda.matmul
        return gpu_profile(
            torch.cuda.get_device_capability(self.id),
            switches.fp32_precision == "tf32",
            switches.allow_fp16_accumulation,
        )

    @contextmanager
    def active(self) -> Iterator[None]:
        current = torch.cuda.device(self.id) if self.id.type == "cuda" else nullcontext()
        with super().active(), current, torch.autocast(self.id.type, enabled=False):
            yield

    def _receive(self, array: Array) -> Array:
        if isinstance(array, torch.Tensor):
            tensor = array.detach()
        elif compat.is_cupy_array(array) and self.id.type == "cuda":
            with array.device:
                tensor = torch.from_dlpack(array.copy())
        else:
            values = np.asarray(to_host(array))
            # from_numpy can share neither read-only, reversed nor byte-swapped memory.
            forwards = min(values.strides, default=0) >= 0
            if not (forwards and values.flags.writeable and values.dtype.isnative):
                values = np.array(values, values.dtype.newbyteorder("="), order="C")
            tensor = torch.from_numpy(values)
        dtype = self._stored_dtype(tensor)
        return (tensor if dtype == tensor.dtype else tensor.to(dtype)).to(self.id)

    def _stored_dtype(self, tensor: Array) -> Any:
        if dtype_name(tensor).startswith("float8"):
            return torch.float32
        return _WIDENED.get(tensor.dtype, tensor.dtype)

    def holds(self, values: Array) -> bool:
        return super().holds(values) and getattr(torch, values.dtype.name) not in _WIDENED

    def copy(self, array: Array) -> Array:
        return array.clone(memory_format=torch.contiguous_format)

    def take_rows(self, array: Array, rows: Array) -> Array:
        return torch.index_select(array, 0, rows)

    def free_bytes(self) -> int:
        free, total = torch.cuda.mem_get_info(self.id)
        try:
            used = torch.cuda.memory_allocated(self.id)
        except RuntimeError:  # a pluggable allocator keeps no statistics
            return self._free_in_unknown_allocator(free, total)
        limit = int(total * torch.cuda.get_per_process_memory_fraction(self.id))
        return max(0, min(free + torch.cuda.memory_reserved(self.id), limit) - used)


class MpsDevice(TorchDevice):
    """Apple's GPU, which has no float64."""

    may_round = True

    def _stored_dtype(self, tensor: Array) -> Any:
        dtype = super()._stored_dtype(tensor)
        return torch.float32 if dtype == torch.float64 else dtype

    def holds(self, values: Array) -> bool:
        is_float = values.dtype.kind == "f"
        return super().holds(values) and (not is_float or survives_cast(values, np.float32))


def _no_device(name: Any) -> ValueError:
    return ValueError(
        f"PyTorch has no device {name!r} here. It finds {torch.cuda.device_count()} CUDA GPU(s). "
        "Use 'cpu', a GPU's number, 'cuda:0' or 'mps'."
    )
