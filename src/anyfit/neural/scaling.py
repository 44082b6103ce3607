"""The scale on which a network sees its inputs."""

from dataclasses import dataclass, replace

from anyfit._backend import Array, Device, clip, matmul
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.moments import Moments, column_moments
from anyfit._solvers.scales import Scales, bulk_scales
from anyfit.neural.operations import scale_inputs

# Beyond this many usual spreads, a column with extreme values grows only as their logarithm.
_KNEE = 3.0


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
    #: Which columns have extreme values; None if none has.
    wild: Array | None

    @classmethod
    def of(cls, rows: Rows, earlier: "InputScaling | None" = None) -> "InputScaling":
        device, xp = rows.device, rows.device.xp
        moments = (
            column_moments(rows) if earlier is None else earlier.moments + column_moments(rows)
        )
        mean, variance = moments.mean[0, :], moments.variance[0, :]
        factor = xp.where(variance > 0, 1 / xp.sqrt(variance), 0.0)
        plain = cls(moments, factor, mean, factor, None)

        def fourth_powers(block: Block) -> Array:
            Z = plain.apply(device, block.X, block.X.dtype)
            Z *= Z
            Z *= Z
            return block._replace(X=Z).combine(block.weighted(device.full((1, Z.shape[0]), 1.0)))[
                0, :
            ]

        kurtosis = rows.reduce(fourth_powers) / moments.weight
        if earlier is not None:
            kurtosis = kurtosis + earlier.kurtosis * (earlier.moments.weight / moments.weight)
        factor = factor / xp.sqrt(clip(device, kurtosis, 3.0) / 3)
        bulk = bulk_scales(rows, Scales(mean, variance))
        if bulk.wild is None:
            return cls(moments, kurtosis, mean, factor, None)
        factor = xp.where(bulk.wild, 1 / xp.sqrt(bulk.variance), factor)
        return cls(moments, kurtosis, bulk.centre, factor, bulk.wild)

    def widened(self, rows: Rows) -> "InputScaling":
        """The same scaling, with one for any column that was constant and is so no longer."""
        xp, moments = rows.device.xp, self.moments + column_moments(rows)
        spread = xp.sqrt(moments.variance[0, :])
        fresh = xp.where(spread > 0, 1 / xp.hypot(spread, moments.mean[0, :] - self.centre), 0.0)
        return replace(self, moments=moments, factor=xp.where(self.factor > 0, self.factor, fresh))

    def is_mild(self, device: Device) -> bool:
        """Whether a layer can take the scaling into its weights and lose no digits."""
        xp, factor = device.xp, self.factor
        in_range = (factor == 0) | ((factor > 1e-15) & (factor < 1e15))
        return self.wild is None and bool(xp.all(in_range & (xp.abs(self.centre) * factor < 8)))

    def absorbed_by(self, device: Device, W: Array, b: Array) -> tuple[Array, Array]:
        """The weights and biases that give raw rows what these give scaled ones."""
        shift, factor = (device.cast(a, W.dtype) for a in (self.centre * self.factor, self.factor))
        return W * factor[:, None], b - matmul(device, shift[None, :], W)[0, :]

    def apply(self, device: Device, X: Array, dtype: Array) -> Array:
        Z = scale_inputs(device, X, self.centre, self.factor)
        if self.wild is not None:
            Z = device.xp.where(self.wild, _KNEE * device.xp.asinh(Z / _KNEE), Z)
        return device.cast(Z, dtype)
