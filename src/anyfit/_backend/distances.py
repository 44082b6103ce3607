"""Distances by direct differences."""

import math
from collections.abc import Callable

from anyfit._backend.arrays import Array
from anyfit._backend.device import Device
from anyfit._backend.dispatch import COMPILED_WORK, Operation
from anyfit._backend.elementwise import keep_subnormals
from anyfit._backend.numpy_device import read_only


@Operation
def all_distances(device: Device, A: Array, B: Array, p: float) -> Array:
    """The Minkowski distance from every row of A to every row of B, in their dtype."""
    (n_a, width), n_b = A.shape, B.shape[0]
    pairs = max(1, device.block_bytes() // (8 * width))
    step_b = min(n_b, pairs)
    step_a = pairs // step_b
    out = device.empty((n_a, n_b), A.dtype)
    for j in range(0, n_b, step_b):
        right = slice(j, min(j + step_b, n_b))
        for i in range(0, n_a, step_a):
            left = slice(i, min(i + step_a, n_a))
            gaps = device.xp.abs(A[left, None, :] - B[None, right, :])
            out[left, right] = minkowski(device, gaps, p, lambda t: device.xp.sum(t, axis=-1))
    return out


@all_distances.register("numpy")
def _(device: Device, A: Array, B: Array, p: float) -> Array:
    if p not in (1, math.inf) or len(A) * B.size < COMPILED_WORK:
        return all_distances.portable(device, A, B, p)
    from anyfit._backend.loops import distances

    return distances.all_distances(read_only(A), read_only(B), p == math.inf)


def minkowski(device: Device, gaps: Array, p: float, total: Callable[[Array], Array]) -> Array:
    """The p-norm of non-negative gaps along the last axis, safe from overflow at high p."""
    if p == 1:
        return total(gaps)
    if p == 2:
        return device.xp.sqrt(total(gaps * gaps))
    largest = device.xp.max(gaps, axis=-1)
    if p == math.inf:
        return largest
    unit = device.xp.where(largest > 0, largest, 1.0)
    return largest * total((gaps / unit[..., None]) ** p) ** (1 / p)


@Operation
def pair_sums(device: Device, A: Array, B: Array, a: Array, b: Array, term: str) -> Array:
    """Reduce a term of rows `A[a]` and `B[b]` over the columns, in float64.

    The term is "square" or "absolute" (of the difference), "product", or "largest" (the maximum
    absolute difference). The additions come in one fixed order, so that every backend gives the
    same bits and breaks ties alike.
    """
    xp = device.xp

    def reduce(left: Array, right: Array) -> Array:
        if term == "product":
            left *= right
            return ordered_sum(left)
        left -= right
        if term == "square":
            left *= left
            return ordered_sum(left)
        return xp.max(xp.abs(left), axis=1) if term == "largest" else ordered_sum(xp.abs(left))

    return over_pairs(device, A, B, a, b, reduce)


@pair_sums.register("numpy")
def _(device: Device, A: Array, B: Array, a: Array, b: Array, term: str) -> Array:
    if len(a) * A.shape[1] < COMPILED_WORK // 8:
        return pair_sums.portable(device, A, B, a, b, term)
    from anyfit._backend.loops import distances

    arrays = (read_only(array) for array in (device.float64(A), B, a, b))
    return distances.pair_sums(*arrays, distances.TERMS.index(term))


def over_pairs(
    device: Device,
    A: Array,
    B: Array,
    a: Array,
    b: Array,
    reduce: Callable[[Array, Array], Array],
) -> Array:
    """`reduce(A[a], B[b])` a block of pairs at a time. `A[a]` is a float64 copy to work in."""
    n_pairs = a.shape[0]
    step = max(1, device.block_bytes() // ((16 if device.on_host else 8) * A.shape[1]))
    out = device.empty((n_pairs,), device.xp.float64)
    for start in range(0, n_pairs, step):
        span = slice(start, min(start + step, n_pairs))
        left = keep_subnormals(device, device.take_rows(A, a[span]))
        right = keep_subnormals(device, device.take_rows(B, b[span]))
        out[span] = reduce(device.float64(left), right)
    return out


def ordered_sum(terms: Array) -> Array:
    """Sum each row by adding its far half to its near half until one value is left."""
    while (width := terms.shape[1]) > 1:
        half = (width + 1) // 2
        near, far = terms[:, : width - half], terms[:, half:]
        if width % 2:
            near += far
        terms = terms[:, :half] if width % 2 else near + far
    return terms[:, 0]
