"""Host loops that stand in for portable definitions, each in one pass over memory."""

from typing import Any

import numpy as np

from anyfit._backend.compiling import kernel
from anyfit._backend.space import Array

TERMS = ("square", "absolute", "product", "largest")
SQUARE, ABSOLUTE, PRODUCT, LARGEST = range(4)


@kernel()
def standardise(X: Array, centre: Array, factor: Array, out: Array) -> None:
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            out[i, j] = (X[i, j] - centre[j]) * factor[j]


@kernel(inner=False)
def adam_update(
    params: Array, gradient: Array, decay: Array, first: Array, second: Array, numbers: Array
) -> None:
    rate, first_share, second_share, epsilon = numbers[0], numbers[1], numbers[2], numbers[3]
    for i in range(len(params)):
        slope = gradient[i] + decay[i] * params[i]
        mean = first[i] + first_share * (slope - first[i])
        square = second[i] + second_share * (slope * slope - second[i])
        first[i], second[i] = mean, square
        params[i] -= rate * mean / (np.sqrt(square) + epsilon)


@kernel()
def combine_chosen(factors: Array, X: Array, rows: Array) -> Array:
    out = np.zeros(X.shape[1], X.dtype)
    for i in range(len(rows)):
        factor, row = factors[i], rows[i]
        for j in range(X.shape[1]):
            out[j] += factor * X[row, j]
    return out


@kernel()
def group_sums(X: Array, groups: Array, weight: Array, n_groups: int) -> tuple[Array, ...]:
    """Each group's weight, its first row, and the sums and squares about that row."""
    width = X.shape[1]
    total = np.zeros(n_groups)
    anchors = np.zeros((n_groups, width))
    sums = np.zeros((n_groups, width))
    squares = np.zeros((n_groups, width))
    for i in range(X.shape[0]):
        group, w = groups[i], weight[i]
        if total[group] == 0:
            for j in range(width):
                anchors[group, j] = X[i, j]
        total[group] += w
        for j in range(width):
            deviation = X[i, j] - anchors[group, j]
            sums[group, j] += w * deviation
            squares[group, j] += w * deviation * deviation
    return total, anchors, sums, squares


@kernel(inline="always")
def _term(left: float, right: float, term: int) -> float:
    if term == PRODUCT:
        return left * right
    gap = left - right
    return gap * gap if term == SQUARE else abs(gap)


@kernel(inline="always")
def _join(near: float, far: float, term: int) -> float:
    return max(near, far) if term == LARGEST else near + far


@kernel()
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


@kernel(inline="always")
def _grow(total: Any, left: Any, right: Any, largest: bool) -> Any:
    gap = abs(left - right)
    return (gap if gap > total else total) if largest else total + gap


@kernel(fastmath={"nnan", "nsz", "reassoc"})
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


@kernel(inner=False)
def walk(
    starts: Array, links: Array, threshold: Array, X: Array, scratch: Array, out: Array
) -> None:
    """All rows take one step at a time, so that their reads of memory overlap."""
    index, active, children = np.uint64, scratch[0], scratch[1]
    for tree in range(len(out)):
        root, nodes, n_active = starts[tree, 0], out[tree], len(X)
        for i in range(n_active):
            active[i], nodes[i] = i, 0
        while n_active:
            for a in range(n_active):
                i = active[a]
                node = index(root + nodes[i])
                value, link = X[i, index(links[node, 0])], links[node, 1]
                child = (link >> 1) + ((value > threshold[node]) | ((value != value) & (link & 1)))
                children[a] = child
            # A second loop, so that no read of a row waits on where the last result was stored.
            n_moved = 0
            for a in range(n_active):
                i, child = active[a], children[a]
                active[index(n_moved)] = i
                n_moved += child != nodes[i]
                nodes[i] = child
            n_active = n_moved


@kernel(inner=False)
def add_leaves(starts: Array, value_of: Array, values: Array, leaves: Array, sums: Array) -> None:
    for tree in range(len(leaves)):
        for i in range(len(sums)):
            row = value_of[starts[tree, 0] + leaves[tree, i]]
            if row < 0:
                sums[i, -1 - row] += 1.0
            else:
                for k in range(sums.shape[1]):
                    sums[i, k] += values[starts[tree, 1] + row, k]
