"""CuPy arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cupy
import cupyx.scipy.linalg
import cupyx.scipy.sparse
import numpy as np

from anyfit._backend.gpu import GpuSpace
from anyfit._backend.space import Array, Space, dtype_name


class CupySpace(GpuSpace):
    """The device is kept as its number, which pickles and which CuPy accepts everywhere."""

    @classmethod
    def on(cls, device: Any = None) -> "CupySpace":
        number = cupy.cuda.runtime.getDevice() if device is None else device
        return cls("array_api_compat.cupy", int(str(getattr(number, "id", number)).split(":")[-1]))

    @contextmanager
    def active(self) -> Iterator[None]:
        # CuPy makes new arrays on the current device, whatever `device=` says.
        with super().active(), cupy.cuda.Device(self.device):
            yield

    def to_host(self, array: Array) -> Array:
        return cupy.asnumpy(array)

    def holds(self, values: Array) -> bool:
        return super().holds(values) and values.dtype.itemsize <= 8

    def copy(self, array: Array) -> Array:
        return array.copy(order="C")

    def _adopt(self, array: Array, source: Space) -> Array:
        with self.active():
            if isinstance(source, CupySpace):
                return array.copy()
            if getattr(array, "is_cuda", False):
                tensor = array.detach()
                tensor = tensor.float() if dtype_name(tensor) == "bfloat16" else tensor
                return cupy.from_dlpack(tensor).copy()
            values = np.asarray(source.to_host(array))
            return cupy.asarray(values.astype(values.dtype.newbyteorder("="), copy=False))

    def free_bytes(self) -> int:
        with self.active():
            return cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes()

    def column_sums(self, X: Array) -> Array:
        # CuPy's own reduction down a tall array is a hundred times slower than this product.
        return cupy.ones(X.shape[0], X.dtype) @ X

    def solve_triangular(self, R: Array, B: Array, transposed: bool = False) -> Array:
        return cupyx.scipy.linalg.solve_triangular(R, B, trans=int(transposed))

    def csr(self, values: Array, columns: Array, starts: Array, shape: tuple[int, int]) -> Any:
        return cupyx.scipy.sparse.csr_matrix((values, columns, starts), shape=shape)

    def csr_transposed(self, matrix: Any) -> Any:
        return matrix.T.tocsr()

    def csr_times(self, matrix: Any, dense: Array) -> Array:
        return matrix @ dense

    def csr_dense(self, matrix: Any) -> Array:
        return matrix.toarray()
