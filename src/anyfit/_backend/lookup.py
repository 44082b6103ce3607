"""Finding the device of an array, importing no library that the user has not."""

import importlib
import sys
from typing import Any

import array_api_compat as compat
import numpy as np
import scipy.sparse

from anyfit._backend.arrays import Array, is_jax_array
from anyfit._backend.device import Device, parse_device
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

        return TorchDevice.at(array.device)
    if compat.is_cupy_array(array):
        from anyfit._backend.cupy_device import CupyDevice

        return CupyDevice(array.device.id)
    if is_jax_array(array):
        from anyfit._backend.jax_device import JaxDevice

        return JaxDevice.of(array)
    return Device(array.device)


def device_named(library: str, name: Any = None) -> Device:
    if library == "numpy":
        if name is not None and parse_device(name)[0] != "cpu":
            raise ValueError(f"NumPy has no device {name!r}. Use 'torch' or 'cupy' for a GPU.")
        return HOST
    if library == "torch":
        from anyfit._backend.torch_device import TorchDevice

        return TorchDevice.named(name)
    if library == "cupy":
        from anyfit._backend.cupy_device import CupyDevice

        return CupyDevice.named(name)
    if library == "jax":
        from anyfit._backend.jax_device import JaxDevice

        return JaxDevice.named(name)
    if library == "array_api_strict":
        return device_of(importlib.import_module(library).empty(0, device=name))
    raise ValueError(
        f"library must be 'jax', 'numpy', 'torch' or 'cupy', not {library!r}. The device comes "
        "second, as in to('torch', 'cuda')."
    )


def as_sparse(matrix: Any) -> Sparse | None:
    """A SciPy, cupyx or PyTorch sparse matrix on its own device; None for anything else."""
    cupy_sparse = sys.modules.get("cupyx.scipy.sparse")
    if compat.is_torch_array(matrix):
        from anyfit._backend import torch_sparse

        if not torch_sparse.is_sparse(matrix):
            return None
        device, csr_parts = device_of(matrix), torch_sparse.csr_parts
    elif scipy.sparse.issparse(matrix):
        device, csr_parts = HOST, _csr_parts
    elif cupy_sparse and cupy_sparse.issparse(matrix):
        device, csr_parts = device_of(matrix.data), _csr_parts
    else:
        return None
    if matrix.ndim != 2:
        raise ValueError(
            f"A sparse input must have two dimensions, not shape {tuple(matrix.shape)}. Pass one "
            "matrix, and make a vector dense."
        )
    with device.active():
        return Sparse(device, *csr_parts(matrix), (matrix.shape[0], matrix.shape[1]))


def _csr_parts(matrix: Any) -> tuple[Array, Array, Array]:
    matrix = matrix.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix.data, matrix.indices, matrix.indptr
