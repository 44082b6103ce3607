"""`RawKernel`: the CUDA source itself, built by the host's C++ compiler under `host_cuda.h`."""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from cupy._array import launch

_HEADER = Path(__file__).with_name("host_cuda.h")


@functools.cache
def _compiled(code, name):
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernel.so")
        options = ["-std=c++17", "-O2", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-xc++"]
        command = ["c++", *options, "-include", _HEADER, "-", "-o", library]
        subprocess.run(command, input=f"{code}\nEXPORT({name})", text=True, check=True)
        # PyDLL keeps the GIL, since the header's state serves one launch at a time.
        return ctypes.PyDLL(library)


class RawKernel:
    """For grids and blocks of one dimension."""

    def __init__(self, code, name):
        self.code, self.name = code, name

    def __call__(self, grid, block, args):
        (n_blocks,), (n_threads,) = grid, block
        if not (0 < n_blocks < 2**31 and 0 < n_threads <= 1024):
            raise RuntimeError("CUDA_ERROR_INVALID_VALUE: invalid argument")
        # As on a card, an array is only its address, and its strides are lost.
        values = launch(self.name, *args)
        is_array = [isinstance(value, np.ndarray) for value in values]
        cells = [
            np.array(value.ctypes.data, np.uintp) if array else np.array(value)
            for value, array in zip(values, is_array, strict=True)
        ]
        # A card would misread an argument of the wrong size in silence.
        sizes = [
            -value.itemsize if array else cell.itemsize
            for value, cell, array in zip(values, cells, is_array, strict=True)
        ]
        library = _compiled(self.code, self.name)
        wanted = [library.size_at(place) for place in range(library.n_parameters())]
        if sizes != wanted:
            raise TypeError(f"{self.name} takes sizes {wanted} (arrays negative), not {sizes}")
        addresses = (ctypes.c_void_p * len(cells))(*(cell.ctypes.data for cell in cells))
        library.run(n_blocks, n_threads, addresses, "__syncthreads" in self.code)
