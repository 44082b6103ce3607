"""PyTorch tensors."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import array_api_compat as compat
import numpy as np
import torch

from anyfit._backend import torch_stand_ins  # noqa: F401 (registers them)
from anyfit._backend.arrays import Array, to_host
from anyfit._backend.device import Device, Gpu
from anyfit._backend.numpy_device import HOST
from anyfit._backend.profile import Profile, gpu_profile

# PyTorch has few operations on these, so they are widened on arrival.
_WIDENED = {torch.uint16: torch.int32, torch.uint32: torch.int64, torch.uint64: torch.float64}


class TorchDevice(Gpu):
    library, namespace = "torch", "array_api_compat.torch"

    @classmethod
    def named(cls, name: Any = None) -> "TorchDevice":
        # An empty tensor resolves "cuda" to "cuda:0", as the tensors' own devices are spelled.
        return cls(torch.empty(0, device=name or "cpu").device)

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
            tensor = torch.from_dlpack(array.copy())
        else:
            values = np.asarray(to_host(array))
            # from_numpy can share neither read-only, reversed nor byte-swapped memory.
            forwards = min(values.strides, default=0) >= 0
            if not (forwards and values.flags.writeable and values.dtype.isnative):
                values = np.array(values, values.dtype.newbyteorder("="), order="C")
            tensor = torch.from_numpy(values)
        tensor = tensor.to(_WIDENED[tensor.dtype]) if tensor.dtype in _WIDENED else tensor
        return tensor.to(self.id)

    def holds(self, values: Array) -> bool:
        return super().holds(values) and getattr(torch, values.dtype.name) not in _WIDENED

    def copy(self, array: Array) -> Array:
        return array.clone(memory_format=torch.contiguous_format)

    def take_rows(self, array: Array, rows: Array) -> Array:
        return torch.index_select(array, 0, rows)

    def free_bytes(self) -> int:
        cached = torch.cuda.memory_reserved(self.id) - torch.cuda.memory_allocated(self.id)
        return torch.cuda.mem_get_info(self.id)[0] + cached


def csr_parts(tensor: Any) -> tuple[Array, Array, Array] | None:
    """The values, columns and row starts of a sparse matrix; None for a dense tensor."""
    if tensor.layout == torch.strided or tensor.ndim != 2:
        return None
    matrix = tensor.detach().to_sparse_csr()
    return matrix.values(), matrix.col_indices(), matrix.crow_indices()
