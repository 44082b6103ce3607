"""Several elementwise operations as one CUDA kernel, for a stand-in on CuPy."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from anyfit._backend.arrays import Array
from anyfit._backend.cuda_sources import THREADS


@dataclass(frozen=True)
class FusedKernel:
    """C++ that runs once for each position `i` of the first array.

    The arrays must be packed, and all of one float type. The body knows that type as `Real`.
    """

    name: str
    arrays: tuple[str, ...]
    numbers: tuple[str, ...]
    body: str

    def source(self, itemsize: int) -> str:
        parameters = [f"Real* {name}" for name in self.arrays]
        parameters += [f"Real {name}" for name in self.numbers]
        return f"""
            typedef {"float" if itemsize == 4 else "double"} Real;
            extern "C" __global__ void {self.name}({", ".join(parameters)}, long long size) {{
                const long long i = (long long)blockIdx.x * {THREADS} + threadIdx.x;
                if (i < size) {{ {self.body} }}
            }}
        """

    def __call__(self, arrays: tuple[Array, ...], numbers: tuple[float, ...]) -> None:
        """On the current device and stream."""
        size, dtype = arrays[0].size, arrays[0].dtype
        arguments = (*arrays, *map(dtype.type, numbers), np.int64(size))
        _compiled(self, dtype.itemsize)((-(-size // THREADS),), (THREADS,), arguments)


@functools.cache
def _compiled(kernel: FusedKernel, itemsize: int) -> Any:
    import cupy

    return cupy.RawKernel(kernel.source(itemsize), kernel.name)
