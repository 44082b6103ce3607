"""Matrix products. A large one outside `map_reduce` goes through these, to get BLAS's threads."""

import numpy as np

from anyfit._backend import blas
from anyfit._backend.arrays import Array
from anyfit._backend.device import Device
from anyfit._backend.dispatch import Operation
from anyfit._backend.numpy_device import read_only

# OpenBLAS multiplies without first copying its operands up to these sizes.
_UNPACKED_OPERATIONS = 1_000_000
_UNPACKED_OUTPUTS = 1200


@Operation
def matmul(device: Device, A: Array, B: Array) -> Array:
    """`A @ B`, for two matrices."""
    return A @ B


@matmul.register("numpy")
def _(device: Device, A: Array, B: Array) -> Array:
    return _host_product(A, B)


def _host_product(A: Array, B: Array) -> Array:
    """`@` keeps the GIL for a small result, and is slow on outer products. `dot` copies strides."""
    blas.expect(2 * A.size * B.shape[1])
    small = A.shape[0] * B.shape[1] <= 500 and B.flags.forc
    return np.dot(A, B) if small or len(B) == 1 else A @ B


@Operation
def gram_matrix(device: Device, X: Array) -> Array:
    """`X.T @ X`."""
    return matmul(device, X.T, X)


@Operation
def times_rows(device: Device, W: Array, X: Array) -> Array:
    """`W @ X.T`, where W has few rows and X many."""
    return W @ X.T


@times_rows.register("numpy")
def _(device: Device, W: Array, X: Array) -> Array:
    if (split := _in_slabs(len(W), X)) is None:
        return _host_product(W, X.T)
    slabs, rest = split
    products = (W @ slabs.mT).transpose(1, 0, 2).reshape(len(W), -1)
    return np.concatenate([products, W @ rest.T], axis=1)


@Operation
def combine_rows(device: Device, R: Array, X: Array) -> Array:
    """`R @ X`, where R has few rows and X many."""
    return R @ X


@combine_rows.register("numpy")
def _(device: Device, R: Array, X: Array) -> Array:
    if (split := _in_slabs(len(R), X)) is None:
        return _host_product(R, X)
    slabs, rest = split
    cut = len(X) - len(rest)
    factors = R[:, :cut].reshape(len(R), len(slabs), -1).transpose(1, 0, 2)
    return (factors @ slabs).sum(axis=0) + R[:, cut:] @ rest


def _in_slabs(n_outputs: int, X: Array) -> tuple[Array, Array] | None:
    """X as a stack of slabs that BLAS multiplies unpacked, and the rows left over."""
    n_rows, width = X.shape
    height = min(_UNPACKED_OPERATIONS // (n_outputs * width), _UNPACKED_OUTPUTS // n_outputs)
    if n_outputs == 1 or width < 32 or not 16 <= height < n_rows or not X.flags.c_contiguous:
        return None
    cut = n_rows - n_rows % height
    return X[:cut].reshape(-1, height, width), X[cut:]


@Operation
def combine_chosen(device: Device, factors: Array, X: Array, rows: Array) -> Array:
    """`factors @ X[rows]`."""
    return factors @ device.take_rows(X, rows)


@combine_chosen.register("numpy")
def _(device: Device, factors: Array, X: Array, rows: Array) -> Array:
    from anyfit._backend.loops import products

    return products.combine_chosen(read_only(factors), read_only(X), read_only(rows))
