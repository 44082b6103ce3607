"""CuPy's own routines, standing in for portable definitions."""

import math
from collections.abc import Sequence
from typing import Any

import cupy
import cupyx.scipy.linalg
import cupyx.scipy.sparse

from anyfit._backend import elementwise, linalg, products, reductions, sparse
from anyfit._backend.arrays import Array
from anyfit._backend.device import Device


@reductions.column_sums.register("cupy")
def _(device: Device, X: Array) -> Array:
    # CuPy's own reduction down a tall array is a hundred times slower than this product.
    return cupy.ones(X.shape[0], X.dtype) @ X


@reductions.row_sums.register("cupy")
def _(device: Device, X: Array) -> Array:
    # CuPy would give each row to a single thread block.
    return device.float64(X) @ cupy.ones(X.shape[1])


@reductions.row_squares.register("cupy")
def _(device: Device, X: Array) -> Array:
    few_long = X.shape[0] < 2048 < X.shape[1]
    return (X * X) @ cupy.ones(X.shape[1], X.dtype) if few_long else (X * X).sum(axis=1)


@reductions.sum_all.register("cupy")
def _(device: Device, X: Array) -> Array:
    # CuPy sums a strided array in a single thread block.
    return (X if X.flags.c_contiguous or X.flags.f_contiguous else X.copy()).sum()


@elementwise.softplus.register("cupy")
def _(device: Device, x: Array) -> Array:
    return cupy.logaddexp(x, 0.0)


@elementwise.subtract_into.register("cupy")
def _(device: Device, A: Array, B: Array, out: Array) -> None:
    cupy.subtract(A, B, out=out)


@products.gram_matrix.register("cupy")
def _(device: Device, X: Array) -> Array:
    # CuPy would repack each strided panel. That pays, once, only where float64 is slow.
    if device.profile.slow_float64 and X.itemsize == 8 and products.gram_panels(device, X) > 1:
        return products.gram_matrix.portable(device, cupy.asarray(X, order="F"))
    return X.T @ X


def _cholesky_or_nan(A: Array) -> Array:
    """Where cuSOLVER fails, it leaves NaN or else a pivot that is not positive."""
    L = cupy.linalg.cholesky(A)
    pivots = L.reshape(-1)[:: len(L) + 1]
    pivots[...] = cupy.where(pivots > 0, pivots, math.nan)
    return L.T


@linalg.factor_and_inverse.register("cupy")
def _(device: Device, A: Array) -> tuple[Array, Array]:
    R = _cholesky_or_nan(A)
    return R, linalg.invert_triangular(device, R)


@linalg.inverse_factors.register("cupy")
def _(device: Device, matrices: Sequence[Array], diagonals: Array) -> Array:
    # CuPy's batched routines are several times slower than a loop at these sizes.
    size, stack = diagonals.shape[1], cupy.stack(matrices)
    flat = stack.reshape(len(stack), -1)[:, :: size + 1]
    flat += diagonals
    identity, factors = cupy.eye(size, dtype=stack.dtype), map(cupy.linalg.cholesky, stack)
    stack = cupy.stack([linalg.solve_triangular(device, L.T, identity) for L in factors])
    flat = stack.reshape(len(stack), -1)[:, :: size + 1]
    flat[...] = cupy.where(flat > 0, flat, math.nan)
    return stack


@linalg.solve_triangular.register("cupy")
def _(device: Device, R: Array, B: Array, transposed: bool = False) -> Array:
    return cupyx.scipy.linalg.solve_triangular(R, B, trans=int(transposed))


def _canonical(matrix: Any) -> Any:
    """A `Sparse` has no repeated entry, which CuPy would otherwise wait for the GPU to confirm."""
    matrix.has_canonical_format = True
    return matrix


@sparse.csr_matrix.register("cupy")
def _(device: Device, values: Array, columns: Array, starts: Array, shape: tuple[int, int]) -> Any:
    return _canonical(cupyx.scipy.sparse.csr_matrix((values, columns, starts), shape=shape))


@sparse.csr_transpose.register("cupy")
def _(device: Device, matrix: Any) -> Any:
    return _canonical(matrix.T.tocsr())


@sparse.csr_matmul.register("cupy")
def _(device: Device, matrix: Any, dense: Array) -> Array:
    return matrix @ dense


@sparse.csr_to_dense.register("cupy")
def _(device: Device, matrix: Any) -> Array:
    return matrix.toarray()
