"""PyTorch tensors."""

import importlib.util
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch

from anyfit._backend.gpu import GpuSpace
from anyfit._backend.host import HOST
from anyfit._backend.replay import Replay
from anyfit._backend.space import Array, Space

#: Tensors on other devices are computed by NumPy, which shares a CPU tensor's memory, has the
#: faster matrix product and costs less a call.
NATIVE_DEVICES = {"cuda"}

# PyTorch has few operations on these, so they are widened on arrival.
_WIDENED = {torch.uint16: torch.int32, torch.uint32: torch.int64, torch.uint64: torch.float64}
_NOT_IN_NUMPY = (torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2)


class TorchSpace(GpuSpace):
    @classmethod
    def on(cls, device: Any = None) -> "TorchSpace":
        # An empty tensor resolves "cuda" to "cuda:0", as the tensors' own devices are spelled.
        return cls("array_api_compat.torch", torch.empty(0, device=device or "cpu").device)

    @property
    def worker(self) -> Space:
        return self if self.device.type in NATIVE_DEVICES else HOST

    @property
    def _is_cuda(self) -> bool:
        return self.device.type == "cuda"

    @contextmanager
    def active(self) -> Iterator[None]:
        current = torch.cuda.device(self.device) if self._is_cuda else nullcontext()
        with super().active(), current, torch.autocast(self.device.type, enabled=False):
            yield

    def to_host(self, array: Array) -> Array:
        return (array.float() if array.dtype in _NOT_IN_NUMPY else array).numpy(force=True)

    def holds(self, values: Array) -> bool:
        return super().holds(values) and getattr(torch, values.dtype.name) not in _WIDENED

    def copy(self, array: Array) -> Array:
        return array.clone(memory_format=torch.contiguous_format)

    def _own(self, array: Array) -> Array:
        array = array.detach()
        return array.to(_WIDENED[array.dtype]) if array.dtype in _WIDENED else array

    def _adopt(self, array: Array, source: Space) -> Array:
        if isinstance(source, TorchSpace):
            tensor = array
        elif isinstance(source, GpuSpace) and self._is_cuda:
            tensor = torch.from_dlpack(source.copy(array))
        else:
            values = np.asarray(source.to_host(array))
            # from_numpy can share neither read-only, reversed nor byte-swapped memory.
            forwards = min(values.strides, default=0) >= 0
            if not (forwards and values.flags.writeable and values.dtype.isnative):
                values = np.array(values, values.dtype.newbyteorder("="), order="C")
            tensor = torch.from_numpy(values)
        return self._own(tensor).to(self.device)

    def take_rows(self, array: Array, rows: Array) -> Array:
        return torch.index_select(array, 0, rows)

    def free_bytes(self) -> int:
        if not self._is_cuda:
            return super().free_bytes()
        cached = torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device)
        return torch.cuda.mem_get_info(self.device)[0] + cached

    def replayable(self, step: Callable[..., None]) -> Callable[..., None]:
        return Replay(step) if self._is_cuda else step

    def smallest(self, values: Array, k: int) -> Array:
        return torch.topk(values, k, dim=1, largest=False, sorted=False).indices

    def all_distances(self, A: Array, B: Array, p: float) -> Array:
        if p not in (1, math.inf):
            return super().all_distances(A, B, p)
        # Triton comes with PyTorch's CUDA builds for Linux only.
        if self._is_cuda and importlib.util.find_spec("triton"):
            from anyfit._backend import triton_kernels

            return triton_kernels.all_distances(A, B, p == math.inf)
        return torch.cdist(A, B, p)

    def cholesky(self, A: Array) -> Array | None:
        R, failed = torch.linalg.cholesky_ex(A, upper=True)
        return R if bool((failed == 0) & torch.all(R.diagonal() > 0)) else None

    def solve_triangular(self, R: Array, B: Array, transposed: bool = False) -> Array:
        return torch.linalg.solve_triangular(R.T if transposed else R, B, upper=not transposed)

    def csr(self, values: Array, columns: Array, starts: Array, shape: tuple[int, int]) -> Any:
        return torch.sparse_csr_tensor(
            starts, columns, values, shape, device=self.device, check_invariants=False
        )

    def csr_transposed(self, matrix: Any) -> Any:
        return matrix.t().to_sparse_csr()

    def csr_times(self, matrix: Any, dense: Array) -> Array:
        return matrix @ dense.contiguous()

    def csr_dense(self, matrix: Any) -> Array:
        return matrix.to_dense()


def csr_parts(tensor: Any) -> tuple[Array, Array, Array] | None:
    """The values, columns and row starts of a sparse matrix; None for a dense tensor."""
    if tensor.layout == torch.strided or tensor.ndim != 2:
        return None
    matrix = tensor.detach().to_sparse_csr()
    return matrix.values(), matrix.col_indices(), matrix.crow_indices()
