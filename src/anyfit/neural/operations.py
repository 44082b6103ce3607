"""The parts of a network's step that a library can take in fewer passes or launches."""

import numpy as np

from anyfit._backend import (
    Array,
    Device,
    FusedKernel,
    Operation,
    clip,
    matmul,
    read_only,
    sigmoid,
    standardise_columns,
    subtract_into,
)
from anyfit._solvers.losses import Loss


@Operation
def scale_inputs(device: Device, X: Array, centre: Array, factor: Array) -> Array:
    """`standardise_columns`, which may round twice so as to make no float64 copy of X."""
    return standardise_columns(device, X, centre, factor)


def _scale_in_place(device: Device, X: Array, centre: Array, factor: Array) -> Array:
    Z = device.empty(X.shape, X.dtype)
    subtract_into(device, X, centre, Z)
    Z *= factor
    return Z


scale_inputs.register("torch")(_scale_in_place)
scale_inputs.register("cupy")(_scale_in_place)


@Operation
def affine(device: Device, A: Array, B: Array, bias: Array) -> Array:
    """`A @ B + bias`."""
    z = matmul(device, A, B)
    z += bias
    return z


@affine.register("torch")
def _(device: Device, A: Array, B: Array, bias: Array) -> Array:
    return bias.addmm(A, B)


@Operation
def relu_layer(device: Device, X: Array, W: Array, bias: Array) -> Array:
    """`max(X @ W + bias, 0)`."""
    return clip(device, affine(device, X, W, bias), 0.0)


@relu_layer.register("numpy")
def _(device: Device, X: Array, W: Array, bias: Array) -> Array:
    from anyfit.neural import loops

    return loops.relu(np.ascontiguousarray(matmul(device, X, W)), read_only(bias))


@Operation
def softmax(device: Device, z: Array) -> Array:
    """Down each column."""
    odds = device.xp.exp(z - device.xp.max(z, axis=0))
    return odds / device.xp.sum(odds, axis=0)


@softmax.register("torch")
def _(device: Device, z: Array) -> Array:
    return z.softmax(0)


def output_targets(device: Device, loss: Loss, y: Array, like: Array, n_outputs: int) -> Array:
    """What each output should predict, a row for each, in the dtype of `like`."""
    if loss.quadratic:
        return y.T
    wanted = y[None, :] if n_outputs == 1 else device.arange(n_outputs)[:, None] == y
    return device.cast(wanted, like.dtype)


def output_error(device: Device, loss: Loss, z: Array, targets: Array) -> Array:
    """The prediction less the target, which is the gradient of each of a network's losses."""
    if loss.quadratic:
        return z - targets
    return (sigmoid if z.shape[0] == 1 else softmax)(device, z) - targets


@Operation
def relu_backward(device: Device, gradient: Array, output: Array) -> Array:
    """The gradient where the output is positive, and else zero. It may be written over."""
    return device.xp.where(output > 0, gradient, 0.0)


@relu_backward.register("numpy")
def _(device: Device, gradient: Array, output: Array) -> Array:
    from anyfit.neural import loops

    return loops.relu_backward(np.ascontiguousarray(gradient), read_only(output))


@relu_backward.register("torch")
def _(device: Device, gradient: Array, output: Array) -> Array:
    return gradient.mul_(output > 0)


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
    """One step, in place, along `gradient + decay * params`. `rate` has one element.

    All the vectors are packed. The gradient may be written over.
    """
    gradient += decay * params
    first += (1 - first_decay) * (gradient - first)
    second += (1 - second_decay) * (gradient * gradient - second)
    params -= rate * first / (device.xp.sqrt(second) + 1e-8)


@adam_update.register("torch")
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
    first.lerp_(gradient.addcmul_(decay, params), 1 - first_decay)
    second.lerp_(gradient.mul_(gradient), 1 - second_decay)
    params.addcmul_(first / second.sqrt().add_(1e-8), rate, value=-1)


ADAM_KERNEL = FusedKernel(
    "adam_update",
    ("params", "gradient", "decay", "first", "second", "rate"),
    ("first_share", "second_share"),
    """
    const Real total = gradient[i] + decay[i] * params[i];
    first[i] += first_share * (total - first[i]);
    second[i] += second_share * (total * total - second[i]);
    params[i] -= rate[0] * first[i] / (sqrt(second[i]) + (Real)1e-8);
    """,
)


@adam_update.register("cupy")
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
    ADAM_KERNEL((params, gradient, decay, first, second, rate), (1 - first_decay, 1 - second_decay))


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
