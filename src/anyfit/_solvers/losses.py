"""Losses, as functions of the raw prediction z: a row for each output, a column for each sample.

Targets are class codes, or a matrix shaped like `z.T`.
"""

from anyfit._backend import Array, Space


class Loss:
    #: Whether adding one number to every output changes nothing.
    shift_invariant = False
    #: Whether the curvature is the same everywhere.
    quadratic = False
    #: Whether the curvature is zero for some rows.
    flat_in_parts = False

    def value_and_slope(self, space: Space, z: Array, y: Array) -> tuple[Array, Array]:
        """The loss of each sample, and its derivative with respect to z."""
        raise NotImplementedError

    def slope(self, space: Space, z: Array, y: Array) -> Array:
        return self.value_and_slope(space, z, y)[1]

    def curvature(self, space: Space, z: Array, y: Array) -> Array:
        """The second derivative with respect to each entry of z."""
        raise NotImplementedError


class SquaredLoss(Loss):
    """(z - y)^2 / 2."""

    quadratic = True

    def value_and_slope(self, space: Space, z: Array, y: Array) -> tuple[Array, Array]:
        residual = self.slope(space, z, y)
        return space.xp.sum(residual * residual, axis=0) / 2, residual

    def slope(self, space: Space, z: Array, y: Array) -> Array:
        return z - y.T

    def curvature(self, space: Space, z: Array, y: Array) -> Array:
        return space.xp.ones_like(z)


class LogisticLoss(Loss):
    """log(1 + exp(-s z)), where s is +1 for the second class and -1 for the first."""

    def value_and_slope(self, space: Space, z: Array, y: Array) -> tuple[Array, Array]:
        return space.logistic_loss(z, y)

    def curvature(self, space: Space, z: Array, y: Array) -> Array:
        odds = space.xp.exp(-space.xp.abs(z))
        return odds / (1 + odds) ** 2


class SoftmaxLoss(Loss):
    """log(sum(exp(z))) - z[y]."""

    shift_invariant = True

    def value_and_slope(self, space: Space, z: Array, y: Array) -> tuple[Array, Array]:
        return space.softmax_loss(z, y)

    def curvature(self, space: Space, z: Array, y: Array) -> Array:
        xp = space.xp
        odds = xp.exp(z - xp.max(z, axis=0))
        probability = odds / xp.sum(odds, axis=0)
        return probability * (1 - probability)


class HingeLoss(Loss):
    """max(0, u), where u = 1 - s z and s is +1 for the class of an output and -1 for the rest.

    A lone output is that of the second class.
    """

    def shortfalls(self, space: Space, z: Array, y: Array) -> tuple[Array, Array]:
        """u and s."""
        classes = space.arange(z.shape[0])[:, None] + int(z.shape[0] == 1)
        signs = 2 * space.cast(classes == y, z.dtype) - 1
        return 1 - signs * z, signs

    def value_and_slope(self, space: Space, z: Array, y: Array) -> tuple[Array, Array]:
        u, signs = self.shortfalls(space, z, y)
        pull = space.cast(u > 0, z.dtype)
        return space.xp.sum(u * pull, axis=0), -signs * pull


class SquaredHingeLoss(HingeLoss):
    """max(0, u)^2."""

    flat_in_parts = True

    def value_and_slope(self, space: Space, z: Array, y: Array) -> tuple[Array, Array]:
        u, signs = self.shortfalls(space, z, y)
        u = space.xp.maximum(u, 0.0)
        return space.xp.sum(u * u, axis=0), -2 * signs * u

    def curvature(self, space: Space, z: Array, y: Array) -> Array:
        return 2 * space.cast(self.shortfalls(space, z, y)[0] > 0, z.dtype)


class SmoothedHingeLoss(Loss):
    """The hinge of one output, with its corner rounded over a width.

    Targets have the sign as a first column. The second is how many widths that row's corner moves.
    """

    flat_in_parts = True

    def __init__(self, width: float) -> None:
        self.width = width

    def _shortfalls(self, space: Space, z: Array, y: Array) -> tuple[Array, Array]:
        signs, shifts = space.cast(y[:, 0], z.dtype), space.cast(self.width * y[:, 1], z.dtype)
        return (1 - signs * z) + shifts, signs

    def value_and_slope(self, space: Space, z: Array, y: Array) -> tuple[Array, Array]:
        u, signs = self._shortfalls(space, z, y)
        pull = space.xp.minimum(space.xp.maximum(u / self.width, 0.0), 1.0)
        return (pull * (u - pull * (self.width / 2)))[0, :], -signs * pull

    def curvature(self, space: Space, z: Array, y: Array) -> Array:
        u, _ = self._shortfalls(space, z, y)
        return space.cast((u > 0) & (u < self.width), z.dtype) / self.width
