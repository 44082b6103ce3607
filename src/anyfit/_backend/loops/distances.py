"""Distances by direct differences."""

from typing import Any

import numpy as np

from anyfit._backend.arrays import Array
from anyfit._backend.jit import jit

TERMS = ("square", "absolute", "product", "largest")
SQUARE, ABSOLUTE, PRODUCT, LARGEST = range(4)


@jit(inline="always")
def _term(left: float, right: float, term: int) -> float:
    if term == PRODUCT:
        return left * right
    gap = left - right
    return gap * gap if term == SQUARE else abs(gap)


@jit(inline="always")
def _join(near: float, far: float, term: int) -> float:
    return max(near, far) if term == LARGEST else near + far


@jit()
def pair_sums(A: Array, B: Array, a: Array, b: Array, term: int) -> Array:
    """The additions of `distances.ordered_sum`, in the same order."""
    out = np.empty(len(a))
    terms = np.empty(A.shape[1])
    for pair in range(len(a)):
        i, k = a[pair], b[pair]
        width = A.shape[1]
        for j in range(width):
            terms[j] = _term(A[i, j], B[k, j], term)
        while width > 1:
            half = (width + 1) // 2
            # Unsigned positions cannot wrap around, which lets the loop be vectorised.
            for near in range(np.uint64(width - half)):
                terms[near] = _join(terms[near], terms[near + np.uint64(half)], term)
            width = half
        out[pair] = terms[0]
    return out


@jit(inline="always")
def _grow(total: Any, left: Any, right: Any, largest: bool) -> Any:
    gap = abs(left - right)
    return (gap if gap > total else total) if largest else total + gap


@jit(fastmath={"nnan", "nsz", "reassoc"})
def all_distances(A: Array, B: Array, largest: bool) -> Array:
    """Manhattan or Chebyshev distances: each value read from B serves four rows of A."""
    (n_a, width), n_b = A.shape, B.shape[0]
    out = np.empty((n_a, n_b), A.dtype)
    zero = A.dtype.type(0)
    panel = max(2, 8192 // width * 2)
    for start in range(0, n_b, panel):
        for i in range(0, n_a, 4):
            i1, i2, i3 = min(i + 1, n_a - 1), min(i + 2, n_a - 1), min(i + 3, n_a - 1)
            for k in range(start, min(start + panel, n_b), 2):
                k1 = min(k + 1, n_b - 1)
                s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = zero
                for j in range(width):
                    s, t = B[k, j], B[k1, j]
                    s0, t0 = _grow(s0, A[i, j], s, largest), _grow(t0, A[i, j], t, largest)
                    s1, t1 = _grow(s1, A[i1, j], s, largest), _grow(t1, A[i1, j], t, largest)
                    s2, t2 = _grow(s2, A[i2, j], s, largest), _grow(t2, A[i2, j], t, largest)
                    s3, t3 = _grow(s3, A[i3, j], s, largest), _grow(t3, A[i3, j], t, largest)
                out[i, k], out[i1, k], out[i2, k], out[i3, k] = s0, s1, s2, s3
                out[i, k1], out[i1, k1], out[i2, k1], out[i3, k1] = t0, t1, t2, t3
    return out
