"""Losses, as functions of the raw prediction z: a row for each output, a column for each sample.

Targets are class codes, or a matrix shaped like `z.T`.
"""

from anyfit._backend import Array, Space


class Loss:
    #: Whether adding one number to every output changes nothing.
    shift_invariant = False
    #: Whether the curvature is the same everywhere.
    quadratic = False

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
        xp = space.xp
        against = 1 - 2 * space.cast(y, z.dtype)
        error = against * z[0, :]
        # min(e, 0) and max(e, 0) by arithmetic, which is several times faster than by selection.
        size = xp.abs(error)
        odds = xp.exp(-size)
        excess = (error + size) / 2
        wrong = xp.exp(error - excess) / (1 + odds)
        return excess + xp.log1p(odds), (against * wrong)[None, :]

    def curvature(self, space: Space, z: Array, y: Array) -> Array:
        odds = space.xp.exp(-space.xp.abs(z))
        return odds / (1 + odds) ** 2


class SoftmaxLoss(Loss):
    """log(sum(exp(z))) - z[y]."""

    shift_invariant = True

    def value_and_slope(self, space: Space, z: Array, y: Array) -> tuple[Array, Array]:
        xp = space.xp
        truth = space.cast(space.arange(z.shape[0])[:, None] == y, z.dtype)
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

    def curvature(self, space: Space, z: Array, y: Array) -> Array:
        xp = space.xp
        odds = xp.exp(z - xp.max(z, axis=0))
        probability = odds / xp.sum(odds, axis=0)
        return probability * (1 - probability)
