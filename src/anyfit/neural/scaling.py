"""The scale on which a network sees its inputs."""

from dataclasses import dataclass

from anyfit._backend import Array, Space
from anyfit._inputs.rows import Block, Rows
from anyfit._solvers.moments import Moments, column_moments
from anyfit._solvers.scales import bulk_scales

# A column with extreme values is cut off at this many of its usual spreads.
_CUTOFF = 30.0


@dataclass(frozen=True)
class InputScaling:
    """Centred columns, each over sqrt(E d^4 / 3 E d^2), where d is the deviation from the mean.

    That is the standard deviation of a normal column. Of a rare one, such as a pixel at the edge,
    it is about the size of the rare values, which plain standardising would blow up.
    """

    moments: Moments
    kurtosis: Array
    centre: Array
    factor: Array
    #: None if no column has extreme values.
    limit: Array | None

    @classmethod
    def of(cls, rows: Rows, earlier: "InputScaling | None" = None) -> "InputScaling":
        space, xp = rows.space, rows.space.xp
        moments = (
            column_moments(rows) if earlier is None else earlier.moments + column_moments(rows)
        )
        mean, variance = moments.mean[0, :], moments.variance[0, :]
        factor = xp.where(variance > 0, 1 / xp.sqrt(variance), 0.0)
        plain = cls(moments, factor, mean, factor, None)

        def fourth_powers(block: Block) -> Array:
            Z = plain.apply(space, block.X, block.X.dtype)
            Z *= Z
            Z *= Z
            return block._replace(X=Z).combine(block.weighted(space.full((1, Z.shape[0]), 1.0)))[
                0, :
            ]

        kurtosis = rows.reduce(fourth_powers) / moments.weight
        if earlier is not None:
            kurtosis = kurtosis + earlier.kurtosis * (earlier.moments.weight / moments.weight)
        factor = factor / xp.sqrt(xp.maximum(kurtosis, 3.0) / 3)
        bulk = bulk_scales(rows, mean, variance)
        if bulk.wild is None:
            return cls(moments, kurtosis, mean, factor, None)
        factor = xp.where(bulk.wild, 1 / xp.sqrt(bulk.variance), factor)
        limit = xp.where(bulk.wild, space.full(1, _CUTOFF), xp.inf)
        return cls(moments, kurtosis, bulk.centre, factor, limit)

    def apply(self, space: Space, X: Array, dtype: Array) -> Array:
        Z = space.standardised(X, self.centre, self.factor)
        if self.limit is not None:
            limit = space.cast(self.limit, Z.dtype)
            Z = space.xp.minimum(space.xp.maximum(Z, -limit), limit)
        return space.cast(Z, dtype)
