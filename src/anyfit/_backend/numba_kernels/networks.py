"""The elementwise parts of a network's step."""

import numpy as np

from anyfit._backend.compiling import kernel
from anyfit._backend.space import Array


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
