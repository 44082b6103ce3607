"""Finding the device of an array, importing no library that the user has not."""

import importlib
import sys
from typing import Any

import array_api_compat as compat
import numpy as np
import scipy.sparse

from anyfit._backend.arrays import Array
from anyfit._backend.device import Device
from anyfit._backend.numpy_device import HOST
from anyfit._backend.sparse import Sparse


def chunks() -> Any:
    """The module that works on Dask arrays, which imports Dask."""
    return importlib.import_module("anyfit._backend.dask_chunks")


def device_of(array: Array) -> Device:
    if isinstance(array, np.ndarray | np.generic):
        return HOST
    if compat.is_torch_array(array):
        from anyfit._backend.torch_device import TorchDevice

        return TorchDevice(array.device)
    if compat.is_cupy_array(array):
        return device_named("cupy", array.device)
    return Device(array.device)


def device_named(library: str, name: Any = None) -> Device:
    if library == "numpy":
        if name not in (None, "cpu"):
            raise ValueError(f"NumPy has no device {name!r}. Use 'torch' or 'cupy' for a GPU.")
        return HOST
    if library == "torch":
        from anyfit._backend.torch_device import TorchDevice

        return TorchDevice.named(name)
    if library == "cupy":
        from anyfit._backend.cupy_device import CupyDevice

        return CupyDevice.named(name)
    if library == "array_api_strict":
        return device_of(importlib.import_module(library).empty(0, device=name))
    raise ValueError(f"library must be 'numpy', 'torch' or 'cupy', not {library!r}.")


def as_sparse(matrix: Any) -> Sparse | None:
    """A SciPy, cupyx or PyTorch sparse matrix on its own device; None for anything else."""
    parts: tuple[Array, Array, Array] | None = None
    cupy_sparse = sys.modules.get("cupyx.scipy.sparse")
    if compat.is_torch_array(matrix):
        from anyfit._backend.torch_device import csr_parts

        parts = csr_parts(matrix)
    elif scipy.sparse.issparse(matrix) or (cupy_sparse and cupy_sparse.issparse(matrix)):
        if matrix.ndim != 2:
            raise ValueError(f"A sparse input must have two dimensions, not shape {matrix.shape}.")
        matrix = matrix.tocsr()
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        parts = matrix.data, matrix.indices, matrix.indptr
    if parts is None:
        return None
    return Sparse(device_of(parts[0]), *parts, (matrix.shape[0], matrix.shape[1]))
