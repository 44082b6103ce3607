"""Matrix products. A large one outside `map_reduce` goes through these, to get BLAS's threads."""

import itertools

import numpy as np

from anyfit._backend import blas
from anyfit._backend.arrays import Array
from anyfit._backend.device import Device
from anyfit._backend.dispatch import Operation
from anyfit._backend.numpy_device import read_only
from anyfit._backend.profile import Cost

# OpenBLAS multiplies without first copying its operands up to these sizes.
_UNPACKED_OPERATIONS = 1_000_000
_UNPACKED_OUTPUTS = 1200


def matmul(device: Device, A: Array, B: Array) -> Array:
    """`A @ B`, for two matrices or stacks of them."""
    return _host_product(A, B) if device.on_host else A @ B


def _host_product(A: Array, B: Array, last: bool = False) -> Array:
    """`@` keeps the GIL for a small result, and is slow on outer products. `dot` copies strides."""
    blas.expect(2 * A.size * B.shape[-1], last)
    if A.ndim + B.ndim > 4:
        return A @ B
    small = A.shape[0] * B.shape[1] <= 500 and B.flags.forc
    return np.dot(A, B) if small or len(B) == 1 else A @ B


@Operation
def dot(device: Device, A: Array, B: Array) -> Array:
    """`sum(A * B)` in one call, as a 0-d array."""
    return device.xp.reshape(A, (-1,)) @ device.xp.reshape(B, (-1,))


@dot.register("numpy")
def _(device: Device, A: Array, B: Array) -> Array:
    return np.vdot(A, B)


@Operation
def gram_matrix(device: Device, X: Array) -> Array:
    """`X.T @ X`. Where arithmetic is the bound, only the panels above the diagonal are computed."""
    width, count = X.shape[1], gram_panels(device, X)
    if count == 1:
        return X.T @ X
    gram = device.empty((width, width), X.dtype)
    edges = [width * i // count // 8 * 8 for i in range(count)] + [width]
    for start, stop in itertools.pairwise(edges):
        panel = X[:, start:stop].T @ X[:, start:]
        gram[start:stop, start:] = panel
        if stop < width:
            gram[stop:, start:stop] = panel[:, stop - start :].T
    return gram


def gram_panels(device: Device, X: Array) -> int:
    """Into how many panels of columns to cut X. Each takes launches, and reads X again."""
    profile, (n_rows, width), bits = device.profile, X.shape, device.xp.finfo(X.dtype).bits
    seconds = 2 * n_rows * width**2 / (profile.float64 if bits == 64 else profile.float32)
    a_panel = profile.seconds(Cost(launches=24, bytes=n_rows * width * bits / 16))
    counts = range(1, min(8, width // 64) + 1)
    return min(counts, key=lambda count: seconds / (2 * count) + count * a_panel, default=1)


@gram_matrix.register("numpy")
def _(device: Device, X: Array) -> Array:
    return _host_product(X.T, X)


def gram_by_slabs(device: Device, X: Array) -> Array:
    """`X.T @ X` in float64, from float32 products so short that their sums keep six digits."""
    xp, (n_rows, width) = device.xp, X.shape
    height = max(1024, 2 * width)
    cut = n_rows - n_rows % height
    slabs, rest = xp.reshape(X[:cut, :], (cut // height, height, width)), X[cut:, :]
    return xp.sum(slabs.mT @ slabs, axis=0, dtype=xp.float64) + rest.T @ rest


@Operation
def times_rows(device: Device, W: Array, X: Array) -> Array:
    """`W @ X.T`, where W has few rows and X many."""
    return W @ X.T


@times_rows.register("numpy")
def _(device: Device, W: Array, X: Array) -> Array:
    if (split := _in_slabs(len(W), X)) is None:
        return _host_product(W, X.T, last=True)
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
    """`factors[i] @ X[rows[i]]` for each i."""
    xp = device.xp
    chosen = xp.reshape(device.take_rows(X, xp.reshape(rows, (-1,))), (*rows.shape, X.shape[1]))
    return (factors[:, None, :] @ chosen)[:, 0, :]


@combine_chosen.register("numpy")
def _(device: Device, factors: Array, X: Array, rows: Array) -> Array:
    from anyfit._backend.loops import products

    return products.combine_chosen(read_only(factors), read_only(X), read_only(rows))
