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


@kernel()
def design(X: Array, centre: Array, factor: Array, roots: Array, out: Array) -> None:
    n_rows, width = X.shape
    if out.flags.c_contiguous:
        for i in range(n_rows):
            for j in range(width):
                out[i, j] = (X[i, j] - centre[j]) * factor[j] * roots[i]
            out[i, width] = roots[i]
    else:
        for j in range(width + 1):
            for i in range(n_rows):
                out[i, j] = ((X[i, j] - centre[j]) * factor[j] if j < width else 1) * roots[i]


@kernel(inner=False)
def finish_logistic(z: Array, y: Array, values: Array, odds: Array) -> None:
    """From exp(-|z|) and its log1p to the slopes and the losses, in place."""
    one = z.dtype.type(1)
    for i in range(len(z)):
        error = -z[i] if y[i] else z[i]
        wrong = (one if error > 0 else odds[i]) / (one + odds[i])
        values[i] += one - one if error < 0 else error
        odds[i] = -wrong if y[i] else wrong


@kernel()
def start_softmax(z: Array, y: Array, out: Array) -> Array:
    """Write each column less its largest value, and return that of the true class."""
    top = z[0].copy()
    for k in range(1, len(z)):
        for i in range(len(top)):
            top[i] = z[k, i] if z[k, i] > top[i] else top[i]
    for k in range(len(z)):
        for i in range(len(top)):
            out[k, i] = z[k, i] - top[i]
    for i in range(len(top)):
        top[i] = out[np.uint64(y[i]), i]
    return top


@kernel()
def finish_softmax(odds: Array, y: Array) -> Array:
    """Turn the odds into slopes, and return each column's sum less one."""
    one, n_rows = odds.dtype.type(1), len(y)
    surplus, rivals = np.empty(n_rows, odds.dtype), np.zeros(n_rows, odds.dtype)
    for i in range(n_rows):
        surplus[i], odds[np.uint64(y[i]), i] = odds[np.uint64(y[i]), i] - one, 0
    for k in range(len(odds)):
        for i in range(n_rows):
            rivals[i] += odds[k, i]
    for i in range(n_rows):
        odds[np.uint64(y[i]), i] = -rivals[i]
    surplus += rivals
    scale = one / (one + surplus)
    for k in range(len(odds)):
        for i in range(n_rows):
            odds[k, i] *= scale[i]
    return surplus


@kernel()
def rectify(z: Array, bias: Array) -> Array:
    zero = z.dtype.type(0)
    for i in range(z.shape[0]):
        for j in range(z.shape[1]):
            value = z[i, j] + bias[j]
            z[i, j] = zero if value < 0 else value
    return z


@kernel()
def gate(values: Array, gates: Array) -> Array:
    flat, open_ = values.reshape(-1), gates.reshape(-1)
    for i in range(len(flat)):
        flat[i] = flat[i] if open_[i] > 0 else flat.dtype.type(0)
    return values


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
def sparse_times(W: Array, values: Array, columns: Array, starts: Array) -> Array:
    """Four outputs share each pass over the matrix, and their sums stay in registers."""
    last = len(W) - 1
    out = np.empty((len(W), len(starts) - 1))
    for k in range(0, len(W), 4):
        k1, k2, k3 = min(k + 1, last), min(k + 2, last), min(k + 3, last)
        for i in range(out.shape[1]):
            s0 = s1 = s2 = s3 = 0.0
            for at in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                x, j = values[at], np.uint64(columns[at])
                s0 += x * W[k, j]
                if k < last:
                    s1, s2, s3 = s1 + x * W[k1, j], s2 + x * W[k2, j], s3 + x * W[k3, j]
            out[k3, i], out[k2, i], out[k1, i], out[k, i] = s3, s2, s1, s0
    return out


@kernel()
def sparse_combine(R: Array, values: Array, columns: Array, starts: Array, width: int) -> Array:
    out = np.zeros((len(R), width))
    for i in range(R.shape[1]):
        for k in range(len(R)):
            factor = R[k, i]
            if factor != 0:
                for at in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                    out[k, np.uint64(columns[at])] += factor * values[at]
    return out


@kernel()
def column_argmax(values: Array) -> Array:
    best, rows = values[0].copy(), np.zeros(values.shape[1], np.int64)
    for k in range(1, len(values)):
        for i in range(len(best)):
            better = values[k, i] > best[i]
            rows[i] = k if better else rows[i]
            best[i] = values[k, i] if better else best[i]
    return rows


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
