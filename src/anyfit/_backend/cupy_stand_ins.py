"""CuPy's own routines, standing in for portable definitions."""

from typing import Any

import cupy
import cupyx.scipy.linalg
import cupyx.scipy.sparse

from anyfit._backend import linalg, reductions, sparse
from anyfit._backend.arrays import Array
from anyfit._backend.device import Device


@reductions.column_sums.register("cupy")
def _(device: Device, X: Array) -> Array:
    # CuPy's own reduction down a tall array is a hundred times slower than this product.
    return cupy.ones(X.shape[0], X.dtype) @ X


@linalg.solve_triangular.register("cupy")
def _(device: Device, R: Array, B: Array, transposed: bool = False) -> Array:
    return cupyx.scipy.linalg.solve_triangular(R, B, trans=int(transposed))


@sparse.csr_matrix.register("cupy")
def _(device: Device, values: Array, columns: Array, starts: Array, shape: tuple[int, int]) -> Any:
    return cupyx.scipy.sparse.csr_matrix((values, columns, starts), shape=shape)


@sparse.csr_transpose.register("cupy")
def _(device: Device, matrix: Any) -> Any:
    return matrix.T.tocsr()


@sparse.csr_matmul.register("cupy")
def _(device: Device, matrix: Any, dense: Array) -> Array:
    return matrix @ dense


@sparse.csr_to_dense.register("cupy")
def _(device: Device, matrix: Any) -> Array:
    return matrix.toarray()
