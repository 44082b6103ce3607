"""Column means and variances, overall or by class, as a statistic that merges."""

from dataclasses import dataclass

from anyfit._backend import (
    Array,
    Cost,
    Device,
    Sparse,
    device_of,
    float32_group_moments,
    group_moments,
    row_sums,
)
from anyfit._inputs.arrays import EPSILON_64
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows


@dataclass(frozen=True)
class Moments:
    """A row for each group of rows, in float64."""

    weight: Array
    mean: Array
    #: Weighted sums of squared deviations from the mean.
    squares: Array

    @property
    def variance(self) -> Array:
        """Zero for a column that varies only in float64's last bits, as a sum of shares does."""
        xp = device_of(self.weight).xp
        variance = self.squares / self.weight[:, None]  # NaN for no rows, and then zero
        return xp.where(xp.sqrt(variance) > 2 * EPSILON_64 * xp.abs(self.mean), variance, 0.0)

    def __add__(self, other: "Moments") -> "Moments":
        xp = device_of(self.weight).xp
        weight = self.weight + other.weight
        share = (other.weight / xp.where(weight > 0, weight, 1.0))[:, None]
        gap = other.mean - self.mean
        between = gap * (self.weight[:, None] * share) * gap
        return Moments(weight, self.mean + gap * share, self.squares + other.squares + between)

    def pooled(self) -> "Moments":
        """All groups as one."""
        xp = device_of(self.weight).xp
        weight = self.weight[None, :]
        total = xp.sum(weight, axis=1)
        # Measured from a group that has rows, a constant column keeps a spread of exactly zero.
        anchor = device_of(weight).take_rows(self.mean, xp.argmax(weight, axis=1))
        mean = anchor + weight @ (self.mean - anchor) / total
        between = weight @ (self.mean - mean) ** 2
        return Moments(total, mean, xp.sum(self.squares, axis=0, keepdims=True) + between)


def column_moments(rows: Rows, n_classes: int | None = None, argument: str = "X") -> Moments:
    """The moments of all rows, or of each class, whose codes are then `rows.y`."""
    device, n_groups = rows.device, n_classes or 1
    if (moments := _float32_moments(rows, n_classes)) is not None:
        return moments

    def of_block(block: Block) -> Moments:
        if isinstance(block.X, Sparse):
            return _sparse_moments(block)
        groups = block.y if n_classes else None
        return Moments(*group_moments(device, block.X, groups, n_groups, block.weight))

    at_least = max(16 * n_groups, 2**21 // rows.n_columns)
    moments = rows.reduce(of_block, height=rows.block_height(n_groups, at_least))
    require_squarable(device, moments.mean, moments.squares, argument)
    return moments


def _float32_moments(rows: Rows, n_classes: int | None) -> Moments | None:
    """None unless float64 copies of the rows would take longer than the launches that this adds."""
    device, xp = rows.device, rows.device.xp
    plain = rows.resident and rows.weight is None and not isinstance(rows.X, Sparse)
    if device.on_host or rows.dtype != xp.float32 or not plain:
        return None
    profile, n_groups = device.profile, n_classes or 1
    saved = profile.seconds(Cost(bytes=32 * rows.n_rows * rows.n_columns))
    if saved < profile.seconds(Cost(launches=30)) or rows.n_rows < 1024 * n_groups:
        return None

    def of_block(block: Block) -> Moments:
        groups = block.y if n_classes else None
        return Moments(*float32_group_moments(device, block.X, groups, n_groups))

    moments = rows.reduce(of_block, height=rows.block_height(copies=1))
    variance = moments.squares / moments.weight[:, None]
    in_range = (moments.squares == 0) | (xp.abs(xp.log(variance)) < 64)
    return moments if bool(xp.all(in_range)) else None


def target_moments(rows: Rows) -> Moments:
    def of_part(part: Rows) -> Moments:
        y = Rows(part.device, part.y, part.y.dtype, part.y.shape[1], weight=part.weight)
        return column_moments(y, None, "y")

    return rows.by_part(of_part)


def _sparse_moments(block: Block) -> Moments:
    device, X, xp = block.device, block.X, block.device.xp
    ones = device.full((1, X.shape[0]), 1.0)
    weight = block.weighted(ones)
    total = row_sums(device, weight)
    pattern = X.with_values(xp.ones_like(X.values))
    counts = pattern.combine_rows(ones)
    stored = counts if block.weight is None else pattern.combine_rows(weight)
    zeros = xp.where(counts < X.shape[0], total - stored, 0.0)
    mean = X.combine_rows(weight) / total
    deviations = X.values - X.spread(mean[0, :])
    # What rounding left in the mean would give a constant column a spread.
    error = (X.with_values(deviations).combine_rows(weight) - zeros * mean) / total
    squares = X.with_values(deviations**2).combine_rows(weight) + zeros * mean**2
    spread = squares - total * error**2
    return Moments(total, mean + error, xp.where(spread > 1e-9 * squares, spread, 0.0))


def require_squarable(device: Device, mean: Array, squares: Array, argument: str) -> None:
    """Refuse a column whose squares leave float64, and which would pass for a constant."""
    xp = device.xp
    usable = (squares < 1e305) & ((squares > 1e-295) | (mean == 0) | (xp.abs(mean) > 1e-130))
    if not bool(xp.all(usable)):
        raise ValueError(
            f"Column {int(xp.nonzero(~usable)[-1][0])} of {argument} has values too large or too "
            "small to square. Rescale it to lie between 1e-130 and 1e130."
        )
