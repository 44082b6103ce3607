"""The perceptron's rule, a row at a time."""

import numpy as np

from anyfit._backend import Array
from anyfit._backend.jit import jit


@jit(fastmath={"reassoc", "contract"})
def visit(
    X: Array,
    centre: Array,
    units: Array,
    labels: Array,
    weight: Array,
    order: Array,
    constant: float,
    W: Array,
    learn: bool,
) -> float:
    """Update W on each mistake, and count those; or else add up the weight that W gets wrong.

    The last column of W multiplies `constant`. A lone output is that of the second class.
    """
    (n_outputs, size), total = W.shape, 0.0
    x = np.full(size, constant)
    for i in order:
        for j in range(size - 1):
            x[j] = (X[i, j] - centre[j]) * units[j]
        mistaken, winner, highest = False, 0, 0.0 if n_outputs == 1 else -np.inf
        for k in range(n_outputs):
            label, z = k + (n_outputs == 1), 0.0
            for j in range(size):
                z += W[k, j] * x[j]
            if z > highest:
                winner, highest = label, z
            sign = 1.0 if labels[i] == label else -1.0
            if learn and sign * z <= 0:
                mistaken = True
                for j in range(size):
                    W[k, j] += sign * weight[i] * x[j]
        total += 1.0 * mistaken if learn else weight[i] * (winner != labels[i])
    return total
