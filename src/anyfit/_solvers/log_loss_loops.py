"""The arithmetic around NumPy's exponential and logarithm, which are faster than Numba's."""

import numpy as np

from anyfit._backend import Array
from anyfit._backend.jit import jit


@jit(inner=False)
def finish_logistic(z: Array, y: Array, values: Array, odds: Array) -> None:
    """From exp(-|z|) and its log1p to the gradients and the losses, in place."""
    one = z.dtype.type(1)
    for i in range(len(z)):
        error = -z[i] if y[i] else z[i]
        wrong = (one if error > 0 else odds[i]) / (one + odds[i])
        values[i] += one - one if error < 0 else error
        odds[i] = -wrong if y[i] else wrong


@jit()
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


@jit()
def finish_softmax(odds: Array, y: Array) -> Array:
    """Turn the odds into gradients, and return each column's sum less one."""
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
