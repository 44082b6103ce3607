"""Finding the space of an array, importing no library that the user has not."""

import importlib
import sys
from typing import Any

import array_api_compat as compat
import numpy as np
import scipy.sparse

from anyfit._backend.host import HOST
from anyfit._backend.space import Array, Space
from anyfit._backend.sparse import Sparse


def is_array(value: object) -> bool:
    """Whether this is an array of a library that anyfit computes on."""
    if isinstance(value, np.ndarray | np.generic):
        return True
    if compat.is_dask_array(value):
        raise TypeError(
            "A Dask array cannot be used here without gathering it. Call .compute() on it if it "
            "fits in memory."
        )
    return (
        compat.is_torch_array(value)
        or compat.is_cupy_array(value)
        or type(value).__module__.startswith("array_api_strict")
    )


def is_chunked(value: object) -> bool:
    """Whether this is a Dask array."""
    return type(value) is not np.ndarray and compat.is_dask_array(value)


def chunks() -> Any:
    """The module that works on Dask arrays, which imports Dask."""
    return importlib.import_module("anyfit._backend.dask_chunks")


def space_of(array: Array) -> Space:
    if isinstance(array, np.ndarray | np.generic):
        return HOST
    if compat.is_torch_array(array):
        from anyfit._backend.torch_space import TorchSpace

        return TorchSpace("array_api_compat.torch", array.device)
    if compat.is_cupy_array(array):
        return space_named("cupy", array.device)
    return Space(array.__array_namespace__().__name__, array.device)


def space_named(library: str, device: Any = None) -> Space:
    if library == "numpy":
        if device not in (None, "cpu"):
            raise ValueError(f"NumPy has no device {device!r}. Use 'torch' or 'cupy' for a GPU.")
        return HOST
    if library == "torch":
        from anyfit._backend.torch_space import TorchSpace

        return TorchSpace.on(device)
    if library == "cupy":
        from anyfit._backend.cupy_space import CupySpace

        return CupySpace.on(device)
    if library == "array_api_strict":
        return space_of(importlib.import_module(library).empty(0, device=device))
    raise ValueError(f"library must be 'numpy', 'torch' or 'cupy', not {library!r}.")


def to_host(array: Array) -> Array:
    return space_of(array).to_host(array)


def as_sparse(matrix: Any) -> Sparse | None:
    """A SciPy, cupyx or PyTorch sparse matrix in its own space; None for anything else."""
    parts: tuple[Array, Array, Array] | None = None
    cupy_sparse = sys.modules.get("cupyx.scipy.sparse")
    if compat.is_torch_array(matrix):
        from anyfit._backend.torch_space import csr_parts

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
    return Sparse(space_of(parts[0]), *parts, (matrix.shape[0], matrix.shape[1]))
