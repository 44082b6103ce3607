"""-log(probability) and its gradient, in forms that lose no digits at any size.

z has a row for each output and a column for each sample, and y holds class codes.
"""

import numpy as np

from anyfit._backend import Array, Device, Operation, log_softmax, read_only, sigmoid, softplus

_COMPILED_SIZE = 2000


@Operation
def logistic_loss(device: Device, z: Array, y: Array) -> tuple[Array, Array]:
    against = 1 - 2 * device.cast(y, z.dtype)
    error = against * z[0, :]
    return softplus(device, error), (against * sigmoid(device, error))[None, :]


@logistic_loss.register("numpy")
def _(device: Device, z: Array, y: Array) -> tuple[Array, Array]:
    if z.size < _COMPILED_SIZE:
        return logistic_loss.portable(device, z, y)
    from anyfit._solvers import log_loss_loops

    odds = np.exp(np.copysign(z[0], -1))
    values = np.log1p(odds)
    log_loss_loops.finish_logistic(read_only(z[0]), read_only(y), values, odds)
    return values, odds[None]


@Operation
def softmax_loss(device: Device, z: Array, y: Array) -> tuple[Array, Array]:
    xp, truth, logs = device.xp, device.arange(z.shape[0])[:, None] == y, log_softmax(device, z)
    chances = xp.exp(logs)
    # Summing the rivals apart keeps the digits of a loss that is nearly zero.
    shortfall = -xp.sum(xp.where(truth, 0.0, chances), axis=0)
    own = xp.where(
        shortfall > -0.5, xp.log1p(shortfall), xp.sum(xp.where(truth, logs, 0.0), axis=0)
    )
    return -own, xp.where(truth, shortfall, chances)


@softmax_loss.register("numpy")
def _(device: Device, z: Array, y: Array) -> tuple[Array, Array]:
    if z.size < _COMPILED_SIZE:
        return softmax_loss.portable(device, z, y)
    from anyfit._solvers import log_loss_loops

    y, odds = read_only(y), np.empty(z.shape, z.dtype)
    own = log_loss_loops.start_softmax(read_only(z), y, odds)
    surplus = log_loss_loops.finish_softmax(np.exp(odds, out=odds), y)
    return np.log1p(surplus) - own, odds
