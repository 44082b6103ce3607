"""Where each column lies and how widely it spreads, as a solver should see it."""

from dataclasses import dataclass

from anyfit._backend import Array
from anyfit._inputs.rows import Rows
from anyfit._solvers.moments import column_moments

# A column whose standard deviation is this many times its usual spread is ruled by a few values.
_WILD = 30.0


@dataclass(frozen=True)
class Scales:
    centre: Array
    variance: Array
    #: The columns for which the above describe the bulk of the rows, and not all. None if none.
    wild: Array | None = None


def column_scales(rows: Rows) -> Scales:
    moments = column_moments(rows)
    return Scales(moments.mean[0, :], moments.variance[0, :])


def origin_for(rows: Rows, scales: Scales) -> Array | None:
    """A point to subtract from the rows, if they lie far enough out to cost a product digits."""
    device, xp = rows.device, rows.device.xp
    far = 8.0 if rows.dtype == xp.float32 else 1e3
    if bool(xp.any(xp.abs(scales.centre) > far * xp.sqrt(scales.variance))):
        return device.cast(scales.centre, rows.dtype)
    return None


def bulk_scales(rows: Rows, plain: Scales) -> Scales:
    """The mean and variance, but the median and usual spread of columns with extreme values."""
    xp, mean, variance = rows.device.xp, plain.centre, plain.variance
    sample = rows.device.float64(rows.dense().sample(rows.sample_size).block().X)
    size = sample.shape[0]
    median = xp.sort(sample, axis=0, stable=False)[size // 2, :]
    gaps = xp.sort(xp.abs(sample - median), axis=0, stable=False)
    # The upper quartile of the gaps that are not zero, so that a rare column is not called wild.
    n_gaps = xp.count_nonzero(gaps, axis=0)
    usual = xp.take_along_axis(gaps, (size - 1 - n_gaps // 4)[None, :], axis=0)[0, :] ** 2
    wild = (n_gaps >= 4) & (variance > _WILD**2 * usual)
    if not bool(xp.any(wild)):
        return plain
    return Scales(xp.where(wild, median, mean), xp.where(wild, usual, variance), wild)
