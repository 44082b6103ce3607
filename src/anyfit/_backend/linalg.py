"""Factorisations and triangular solves."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import scipy.linalg
from scipy.linalg import get_lapack_funcs

from anyfit._backend import blas
from anyfit._backend.arrays import Array
from anyfit._backend.device import Device
from anyfit._backend.dispatch import Operation
from anyfit._backend.threads import map_reduce


def _scipy_threads(A: Array) -> AbstractContextManager[None]:
    """One thread for a middling matrix: SciPy's idle threads would spin against NumPy's."""
    if large := A.nbytes > 2**24:
        blas.expect(math.inf)
    return blas.single_threaded() if A.size > 512 and not large else nullcontext()


def diagonal_matrix(device: Device, values: Array) -> Array:
    return device.xp.eye(values.shape[0], dtype=values.dtype, device=device.id) * values


def plus_diagonal(device: Device, matrix: Array, values: Array | float) -> Array:
    size = matrix.shape[0]
    flat = device.xp.reshape(device.copy(matrix), (-1,))
    diagonal = flat[:: size + 1]
    diagonal += values
    return device.xp.reshape(flat, (size, size))


@Operation
def cholesky(device: Device, A: Array) -> Array | None:
    """Upper triangular R with `R.T @ R == A`, or None if A is not positive definite."""
    try:
        R = device.xp.linalg.cholesky(A, upper=True)
    except np.linalg.LinAlgError:
        return None
    # Some libraries report failure with NaN alone.
    return R if bool(device.xp.all(device.xp.linalg.diagonal(R) > 0)) else None


@cholesky.register("numpy")
def _(device: Device, A: Array) -> Array | None:
    # A is symmetric, so its transpose serves and is in the order that LAPACK wants.
    with _scipy_threads(A):
        R, failed = get_lapack_funcs("potrf", (A,))(A.T)
    return None if failed or not np.all(R.diagonal() > 0) else R


@Operation
def solve_triangular(device: Device, R: Array, B: Array, transposed: bool = False) -> Array:
    """Solve `R @ X = B`, or `R.T @ X = B`, for upper triangular R and a matrix B."""
    return device.xp.linalg.solve(R.T if transposed else R, B)


@solve_triangular.register("numpy")
def _(device: Device, R: Array, B: Array, transposed: bool = False) -> Array:
    with _scipy_threads(B):
        return scipy.linalg.solve_triangular(R, B, trans=int(transposed), check_finite=False)


@Operation
def invert_triangular(device: Device, R: Array) -> Array:
    identity = device.xp.eye(R.shape[-1], dtype=R.dtype, device=device.id)
    return solve_triangular(device, R, identity)


@invert_triangular.register("numpy")
def _(device: Device, R: Array) -> Array:
    with _scipy_threads(R):
        return get_lapack_funcs("trtri", (R,))(R)[0]


@Operation
def inverse_factors(device: Device, matrices: Sequence[Array], diagonals: Array) -> Array:
    """A stack with the inverse Cholesky factor of each matrix plus its row of `diagonals`.

    So that a GPU need not be waited for, failure leaves NaN on the diagonal.
    """

    def invert(k: int) -> list[Array]:
        R = cholesky(device, plus_diagonal(device, matrices[k], diagonals[k, :]))
        return [matrices[k] * math.nan if R is None else invert_triangular(device, R)]

    large = matrices[0].shape[0] > 64
    return device.xp.stack(map_reduce(device, invert, range(len(matrices)), parallel=large))


@Operation
def factor_and_inverse(device: Device, A: Array) -> tuple[Array, Array] | None:
    """`cholesky` and its inverse. On failure None or, so as not to wait for a GPU, NaN in each."""
    R = cholesky(device, A)
    return None if R is None else (R, invert_triangular(device, R))


@Operation
def cholesky_inverse(device: Device, R: Array) -> Array:
    """The inverse of `R.T @ R`. Only its upper triangle need be right."""
    inverse = invert_triangular(device, R)
    return inverse @ inverse.T


@cholesky_inverse.register("numpy")
def _(device: Device, R: Array) -> Array:
    with _scipy_threads(R):
        return get_lapack_funcs("potri", (R,))(R)[0]


@Operation
def qr_reduce(device: Device, A: Array, B: Array) -> tuple[Array, Array]:
    """`R` and `Q.T @ B` from the thin factorisation `A = Q @ R`."""
    Q, R = device.xp.linalg.qr(A)
    return R, Q.T @ B


@qr_reduce.register("numpy")
def _(device: Device, A: Array, B: Array) -> tuple[Array, Array]:
    # The recursive factorisation is mostly matrix products, and Q is never formed.
    factorise, apply = get_lapack_funcs(("geqrt", "gemqrt"), (A, B))
    rank = min(A.shape)
    with _scipy_threads(A):
        packed, factors, _ = factorise(min(rank, 64), A)
        rotated, _ = apply(packed[:, :rank], factors, B, trans="T")
    return np.triu(packed[:rank]), rotated[:rank].copy()


def pivoted_qr_reduce(A: Array, B: Array) -> tuple[Array, Array, Array]:
    """`qr_reduce` with pivoting, and the order of the columns. On the host, and over A."""
    _expect_factorisation(A)
    rotated, R, order = scipy.linalg.qr_multiply(A, B.T, pivoting=True, overwrite_a=True)
    return R, rotated.T, order


def qr(device: Device, A: Array) -> Any:
    _expect_factorisation(A)
    return device.xp.linalg.qr(A)


def eigh(device: Device, A: Array) -> Any:
    _expect_factorisation(A)
    return device.xp.linalg.eigh(A)


def svd(device: Device, A: Array) -> Any:
    _expect_factorisation(A)
    return device.xp.linalg.svd(A, full_matrices=False)


def _expect_factorisation(A: Array) -> None:
    blas.expect(30 * math.prod(A.shape) * min(A.shape))
