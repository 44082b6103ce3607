"""The portable definitions of distances by direct differences."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anyfit._backend.space import Array, Space


def all_distances(space: "Space", A: "Array", B: "Array", p: float) -> "Array":
    """Tiles of differences, each small enough to stay in the cache."""
    (n_a, width), n_b = A.shape, B.shape[0]
    pairs = max(1, space.block_bytes() // (8 * width))
    step_b = min(n_b, pairs)
    step_a = pairs // step_b
    out = space.empty((n_a, n_b), A.dtype)
    for j in range(0, n_b, step_b):
        right = slice(j, min(j + step_b, n_b))
        for i in range(0, n_a, step_a):
            left = slice(i, min(i + step_a, n_a))
            gaps = space.xp.abs(A[left, None, :] - B[None, right, :])
            out[left, right] = minkowski(space, gaps, p, lambda t: space.xp.sum(t, axis=-1))
    return out


def minkowski(
    space: "Space", gaps: "Array", p: float, total: "Callable[[Array], Array]"
) -> "Array":
    """The p-norm of non-negative gaps along the last axis, safe from overflow at high p."""
    if p == 1:
        return total(gaps)
    if p == 2:
        return space.xp.sqrt(total(gaps * gaps))
    largest = space.xp.max(gaps, axis=-1)
    if p == math.inf:
        return largest
    unit = space.xp.where(largest > 0, largest, 1.0)
    return largest * total((gaps / unit[..., None]) ** p) ** (1 / p)


def pair_sums(space: "Space", A: "Array", B: "Array", a: "Array", b: "Array", term: str) -> "Array":
    """Reduce a term of rows `A[a]` and `B[b]` over the columns, in float64.

    The term is "square" or "absolute" (of the difference), "product", or "largest" (the maximum
    absolute difference). The additions come in one fixed order, so that every backend gives the
    same bits and breaks ties alike.
    """
    xp = space.xp

    def reduce(left: "Array", right: "Array") -> "Array":
        if term == "product":
            return ordered_sum(left * right)
        gaps = left - right
        if term == "largest":
            return xp.max(xp.abs(gaps), axis=1)
        return ordered_sum(gaps * gaps if term == "square" else xp.abs(gaps))

    return over_pairs(space, A, B, a, b, reduce)


def over_pairs(
    space: "Space",
    A: "Array",
    B: "Array",
    a: "Array",
    b: "Array",
    reduce: "Callable[[Array, Array], Array]",
) -> "Array":
    """`reduce(A[a], B[b])` in float64, gathering a block of pairs at a time."""
    n_pairs = a.shape[0]
    step = max(1, space.block_bytes() // (16 * A.shape[1]))
    out = space.empty((n_pairs,), space.xp.float64)
    for start in range(0, n_pairs, step):
        span = slice(start, min(start + step, n_pairs))
        left, right = space.take_rows(A, a[span]), space.take_rows(B, b[span])
        out[span] = reduce(space.wide(left), space.wide(right))
    return out


def ordered_sum(terms: "Array") -> "Array":
    """Sum each row by adding its far half to its near half until one value is left."""
    while (width := terms.shape[1]) > 1:
        half = (width + 1) // 2
        far, terms = terms[:, half:], terms[:, :half]
        terms[:, : width - half] += far
    return terms[:, 0]
