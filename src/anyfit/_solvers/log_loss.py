"""-log(probability) and its gradient, in forms that lose no digits at any size.

z has a row for each output and a column for each sample, and y holds class codes.
"""

import numpy as np

from anyfit._backend import Array, Device, Operation, read_only

_COMPILED_SIZE = 2000


@Operation
def logistic_loss(device: Device, z: Array, y: Array) -> tuple[Array, Array]:
    xp = device.xp
    against = 1 - 2 * device.cast(y, z.dtype)
    error = against * z[0, :]
    # min(e, 0) and max(e, 0) by arithmetic, which is several times faster than by selection.
    size = xp.abs(error)
    odds = xp.exp(-size)
    excess = (error + size) / 2
    wrong = xp.exp(error - excess) / (1 + odds)
    return excess + xp.log1p(odds), (against * wrong)[None, :]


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
    xp = device.xp
    truth = device.cast(device.arange(z.shape[0])[:, None] == y, z.dtype)
    z = z - xp.max(z, axis=0)
    own = xp.sum(z * truth, axis=0)
    # Summing the rivals apart keeps the digits of a loss that is nearly zero.
    odds = xp.exp(z)
    odds -= odds * truth
    rivals = xp.sum(odds, axis=0)
    surplus = rivals + xp.expm1(own)
    odds -= truth * rivals
    odds /= 1 + surplus
    return xp.log1p(surplus) - own, odds


@softmax_loss.register("numpy")
def _(device: Device, z: Array, y: Array) -> tuple[Array, Array]:
    if z.size < _COMPILED_SIZE:
        return softmax_loss.portable(device, z, y)
    from anyfit._solvers import log_loss_loops

    y, odds = read_only(y), np.empty(z.shape, z.dtype)
    own = log_loss_loops.start_softmax(read_only(z), y, odds)
    surplus = log_loss_loops.finish_softmax(np.exp(odds, out=odds), y)
    return np.log1p(surplus) - own, odds
