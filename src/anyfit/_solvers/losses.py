"""Losses, as functions of the raw prediction z: a row for each output, a column for each sample.

Targets are class codes, or a matrix shaped like `z.T`.
"""

from anyfit._backend import Array, Device, clip, log_softmax
from anyfit._solvers.log_loss import logistic_loss, softmax_loss


def _over_outputs(device: Device, values: Array) -> Array:
    return values[0, :] if values.shape[0] == 1 else device.xp.sum(values, axis=0)


class Loss:
    #: Whether adding one number to every output changes nothing.
    shift_invariant = False
    #: Whether the curvature is the same everywhere.
    quadratic = False
    #: Whether the curvature is zero for some rows.
    flat_in_parts = False

    def value_and_gradient(self, device: Device, z: Array, y: Array) -> tuple[Array, Array]:
        """The loss of each sample, and its derivative with respect to z."""
        raise NotImplementedError

    def gradient(self, device: Device, z: Array, y: Array) -> Array:
        return self.value_and_gradient(device, z, y)[1]

    def curvature(self, device: Device, z: Array, y: Array) -> Array:
        """The second derivative with respect to each entry of z."""
        raise NotImplementedError


class SquaredLoss(Loss):
    """(z - y)^2 / 2."""

    quadratic = True

    def value_and_gradient(self, device: Device, z: Array, y: Array) -> tuple[Array, Array]:
        residual = self.gradient(device, z, y)
        return _over_outputs(device, residual * residual) / 2, residual

    def gradient(self, device: Device, z: Array, y: Array) -> Array:
        return z - y.T

    def curvature(self, device: Device, z: Array, y: Array) -> Array:
        return device.xp.ones_like(z)


class LogisticLoss(Loss):
    """log(1 + exp(-s z)), where s is +1 for the second class and -1 for the first."""

    def value_and_gradient(self, device: Device, z: Array, y: Array) -> tuple[Array, Array]:
        return logistic_loss(device, z, y)

    def curvature(self, device: Device, z: Array, y: Array) -> Array:
        odds = device.xp.exp(-device.xp.abs(z))
        return odds / (1 + odds) ** 2


class SoftmaxLoss(Loss):
    """log(sum(exp(z))) - z[y]."""

    shift_invariant = True

    def value_and_gradient(self, device: Device, z: Array, y: Array) -> tuple[Array, Array]:
        return softmax_loss(device, z, y)

    def curvature(self, device: Device, z: Array, y: Array) -> Array:
        probability = device.xp.exp(log_softmax(device, z))
        return probability * (1 - probability)


class HingeLoss(Loss):
    """max(0, u), where u = 1 - s z and s is +1 for the class of an output and -1 for the rest.

    A lone output is that of the second class.
    """

    def shortfalls(self, device: Device, z: Array, y: Array) -> tuple[Array, Array]:
        """u and s."""
        own = y[None, :] if z.shape[0] == 1 else device.arange(z.shape[0])[:, None] == y
        signs = 2 * device.cast(own, z.dtype) - 1
        return 1 - signs * z, signs

    def value_and_gradient(self, device: Device, z: Array, y: Array) -> tuple[Array, Array]:
        u, signs = self.shortfalls(device, z, y)
        pull = device.cast(u > 0, z.dtype)
        return _over_outputs(device, u * pull), -signs * pull


class SquaredHingeLoss(HingeLoss):
    """max(0, u)^2."""

    flat_in_parts = True

    def value_and_gradient(self, device: Device, z: Array, y: Array) -> tuple[Array, Array]:
        u, signs = self.shortfalls(device, z, y)
        u = clip(device, u, 0.0)
        return _over_outputs(device, u * u), -2 * signs * u

    def curvature(self, device: Device, z: Array, y: Array) -> Array:
        return 2 * device.cast(self.shortfalls(device, z, y)[0] > 0, z.dtype)


class SmoothedHingeLoss(Loss):
    """The hinge of one output, with its corner rounded over a width.

    Targets have the sign as a first column. The second is how many widths that row's corner moves.
    """

    flat_in_parts = True

    def __init__(self, width: float) -> None:
        self.width = width

    def _shortfalls(self, device: Device, z: Array, y: Array) -> tuple[Array, Array]:
        signs, shifts = device.cast(y[:, 0], z.dtype), device.cast(self.width * y[:, 1], z.dtype)
        return (1 - signs * z) + shifts, signs

    def value_and_gradient(self, device: Device, z: Array, y: Array) -> tuple[Array, Array]:
        u, signs = self._shortfalls(device, z, y)
        pull = clip(device, u / self.width, 0.0, 1.0)
        return (pull * (u - pull * (self.width / 2)))[0, :], -signs * pull

    def curvature(self, device: Device, z: Array, y: Array) -> Array:
        u, _ = self._shortfalls(device, z, y)
        return device.cast((u > 0) & (u < self.width), z.dtype) / self.width
