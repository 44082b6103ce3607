"""A fully connected network on one flat vector of parameters, with its backpropagation.

Activations have a row for each sample. A model keeps each layer's weights a unit at a time, and
training turns them to an input at a time, for which the products are a fifth faster.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from anyfit._backend import Array, Device, column_sums, combine_rows, matmul
from anyfit.neural.operations import affine, relu_backward, relu_layer

Layers = list[tuple[Array, Array]]


@dataclass(frozen=True)
class Network:
    #: The inputs, the units of each hidden layer, and the outputs.
    sizes: tuple[int, ...]
    activation: str

    def initial(self, rng: np.random.Generator) -> Array:
        """Glorot's uniform draws, on the host."""
        gain = 2.0 if self.activation == "logistic" else 6.0
        bounds = [((gain / (m + n)) ** 0.5, n * (m + 1)) for m, n in itertools.pairwise(self.sizes)]
        return np.concatenate([rng.uniform(-bound, bound, count) for bound, count in bounds])

    def weight_mask(self) -> Array:
        """One for each weight and zero for each bias, on the host."""
        return np.concatenate(
            [np.repeat([1.0, 0.0], [n * m, n]) for m, n in itertools.pairwise(self.sizes)]
        )

    def layers(self, device: Device, params: Array, turned: bool = False) -> Layers:
        """Each layer's weights, inputs by units, and its biases, as views of the flat vector."""
        reshape, layers, start = device.xp.reshape, [], 0
        for m, n in itertools.pairwise(self.sizes):
            middle, stop = start + n * m, start + n * (m + 1)
            W = params[start:middle]
            W = reshape(W, (m, n)) if turned else reshape(W, (n, m)).T
            layers.append((W, params[middle:stop]))
            start = stop
        return layers

    def turned(self, device: Device, params: Array, back: bool = False) -> Array:
        """A copy of a flat vector in the order for training, or `back` from it."""
        layers = self.layers(device, params, turned=back)
        parts = (part for W, b in layers for part in (W.T if back else W, b))
        return device.xp.concat([device.xp.reshape(part, (-1,)) for part in parts])

    def forward(self, device: Device, layers: Layers, X: Array) -> list[Array]:
        """The input, each hidden layer's activations, and the output with a row for each unit."""
        xp, values = device.xp, [X]
        for W, b in layers[:-1]:
            if self.activation == "relu":
                values.append(relu_layer(device, values[-1], W, b))
            else:
                z = affine(device, values[-1], W, b)
                values.append(xp.tanh(z) if self.activation == "tanh" else (1 + xp.tanh(z / 2)) / 2)
        W, b = layers[-1]
        return [*values, affine(device, W.T, values[-1].T, b[:, None])]

    def backward(self, device: Device, layers: Layers, inputs: list[Array], error: Array) -> Array:
        """The turned gradient, from each layer's inputs and the gradient at the output."""
        xp, delta, parts = device.xp, error.T, []
        for (W, _), h in zip(reversed(layers), reversed(inputs), strict=True):
            parts += [column_sums(device, delta), xp.reshape(matmul(device, h.T, delta), (-1,))]
            if h is not inputs[0]:
                delta = combine_rows(device, delta, W.T)
                if self.activation == "relu":
                    delta = relu_backward(device, delta, h)
                else:
                    delta *= 1 - h * h if self.activation == "tanh" else h * (1 - h)
        return xp.concat(parts[::-1])
