"""Products with chosen or sparse rows."""

import numpy as np

from anyfit._backend.arrays import Array
from anyfit._backend.jit import jit


@jit()
def combine_chosen(factors: Array, X: Array, rows: Array) -> Array:
    out = np.zeros((len(rows), X.shape[1]), X.dtype)
    for k in range(len(rows)):
        for i in range(rows.shape[1]):
            factor, row = factors[k, i], rows[k, i]
            for j in range(X.shape[1]):
                out[k, j] += factor * X[row, j]
    return out


@jit()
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


@jit()
def sparse_combine(R: Array, values: Array, columns: Array, starts: Array, width: int) -> Array:
    out = np.zeros((len(R), width))
    for i in range(R.shape[1]):
        for k in range(len(R)):
            factor = R[k, i]
            if factor != 0:
                for at in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                    out[k, np.uint64(columns[at])] += factor * values[at]
    return out
