"""The elementwise parts of a network's step, which the host takes in one pass each."""

import numpy as np

from anyfit._backend import Array, Device, Operation, clip, read_only


@Operation
def relu(device: Device, z: Array, bias: Array) -> Array:
    """`max(z + bias, 0)`. It may be written over z."""
    return clip(device, z + bias, 0.0)


@relu.register("numpy")
def _(device: Device, z: Array, bias: Array) -> Array:
    from anyfit.neural import loops

    return loops.relu(np.ascontiguousarray(z), read_only(bias))


@Operation
def relu_backward(device: Device, gradient: Array, output: Array) -> Array:
    """The gradient where the output is positive, and else zero. It may be written over."""
    return gradient * device.cast(output > 0, gradient.dtype)


@relu_backward.register("numpy")
def _(device: Device, gradient: Array, output: Array) -> Array:
    from anyfit.neural import loops

    return loops.relu_backward(np.ascontiguousarray(gradient), read_only(output))


@Operation
def adam_update(
    device: Device,
    params: Array,
    gradient: Array,
    decay: Array,
    first: Array,
    second: Array,
    rate: Array,
    first_decay: float,
    second_decay: float,
) -> None:
    """One step, in place, along `gradient + decay * params`. `rate` has one element."""
    gradient = gradient + decay * params
    first += (1 - first_decay) * (gradient - first)
    second += (1 - second_decay) * (gradient * gradient - second)
    params -= rate * first / (device.xp.sqrt(second) + 1e-8)


@adam_update.register("numpy")
def _(
    device: Device,
    params: Array,
    gradient: Array,
    decay: Array,
    first: Array,
    second: Array,
    rate: Array,
    first_decay: float,
    second_decay: float,
) -> None:
    from anyfit.neural import loops

    numbers = np.array([rate[0], 1 - first_decay, 1 - second_decay, 1e-8], params.dtype)
    loops.adam_update(params, gradient, decay, first, second, numbers)
