"""The portable definitions of -log(probability) and its slope, which lose no digits at any size.

z has a row for each output and a column for each sample, and y holds class codes.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anyfit._backend.space import Array, Space


def logistic(space: "Space", z: "Array", y: "Array") -> "tuple[Array, Array]":
    xp = space.xp
    against = 1 - 2 * space.cast(y, z.dtype)
    error = against * z[0, :]
    # min(e, 0) and max(e, 0) by arithmetic, which is several times faster than by selection.
    size = xp.abs(error)
    odds = xp.exp(-size)
    excess = (error + size) / 2
    wrong = xp.exp(error - excess) / (1 + odds)
    return excess + xp.log1p(odds), (against * wrong)[None, :]


def softmax(space: "Space", z: "Array", y: "Array") -> "tuple[Array, Array]":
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
