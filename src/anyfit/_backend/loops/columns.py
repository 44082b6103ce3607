"""Centring, scaling and summing columns."""

import numpy as np

from anyfit._backend.arrays import Array
from anyfit._backend.jit import jit


@jit()
def standardise(X: Array, centre: Array, factor: Array, out: Array) -> None:
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            out[i, j] = (X[i, j] - centre[j]) * factor[j]


@jit()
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


@jit()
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


@jit()
def column_argmax(values: Array) -> Array:
    best, rows = values[0].copy(), np.zeros(values.shape[1], np.int64)
    for k in range(1, len(values)):
        for i in range(len(best)):
            better = values[k, i] > best[i]
            rows[i] = k if better else rows[i]
            best[i] = values[k, i] if better else best[i]
    return rows
