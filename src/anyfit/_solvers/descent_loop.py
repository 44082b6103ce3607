"""The compiled stand-in for mini-batch steps on squared error."""

import numpy as np

from anyfit._backend import Array
from anyfit._backend.jit import jit


@jit(fastmath={"reassoc", "contract"})
def squared_error_steps(
    X: Array,
    y: Array,
    shares: Array,
    rates: Array,
    penalties: Array,
    diagonal: Array,
    directions: Array,
    batch_size: int,
    constant: float,
    w: Array,
) -> None:
    """Update w, whose last entry multiplies `constant`.

    The root of the preconditioner is `diagonal` or, if that is empty, `directions.T`.
    """
    n_rows, width = X.shape
    gradient = np.empty(width + 1)
    for batch in range(len(rates)):
        for j in range(width + 1):
            gradient[j] = penalties[j] * w[j]
        for i in range(batch * batch_size, min(n_rows, (batch + 1) * batch_size)):
            z = constant * w[width]
            for j in range(width):
                z += X[i, j] * w[j]
            residual = (z - y[i]) * shares[i]
            for j in range(width):
                gradient[j] += residual * X[i, j]
            gradient[width] += residual * constant
        for j in range(len(diagonal)):
            w[j] -= rates[batch] * (gradient[j] * diagonal[j] * diagonal[j])
        for k in range(len(directions)):
            along = 0.0
            for j in range(width + 1):
                along += gradient[j] * directions[k, j]
            for j in range(width + 1):
                w[j] -= rates[batch] * along * directions[k, j]
