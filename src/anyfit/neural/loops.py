"""Compiled stand-ins for `operations`."""

import numpy as np

from anyfit._backend import Array
from anyfit._backend.jit import jit


@jit()
def relu(z: Array, bias: Array) -> Array:
    zero = z.dtype.type(0)
    for i in range(z.shape[0]):
        for j in range(z.shape[1]):
            value = z[i, j] + bias[j]
            z[i, j] = zero if value < 0 else value
    return z


@jit()
def relu_backward(values: Array, gates: Array) -> Array:
    flat, open_ = values.reshape(-1), gates.reshape(-1)
    for i in range(len(flat)):
        flat[i] = flat[i] if open_[i] > 0 else flat.dtype.type(0)
    return values


@jit(inner=False)
def adam_update(
    params: Array, gradient: Array, decay: Array, first: Array, second: Array, numbers: Array
) -> None:
    rate, first_share, second_share, epsilon = numbers[0], numbers[1], numbers[2], numbers[3]
    for i in range(len(params)):
        total = gradient[i] + decay[i] * params[i]
        mean = first[i] + first_share * (total - first[i])
        square = second[i] + second_share * (total * total - second[i])
        first[i], second[i] = mean, square
        params[i] -= rate * mean / (np.sqrt(square) + epsilon)
