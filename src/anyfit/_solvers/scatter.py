"""The centred Gram matrix of X, and its product with y, summed over blocks of rows."""

from dataclasses import dataclass

from anyfit._backend import (
    Array,
    centre_columns,
    combine_rows,
    design_matrix,
    gram_by_slabs,
    gram_matrix,
)
from anyfit._inputs.blocks import Block, add_parts
from anyfit._inputs.rows import Rows
from anyfit._solvers.moments import require_squarable


@dataclass(frozen=True)
class Means:
    """The total weight of some rows, and their mean in X and in y."""

    weight: float
    x: Array
    y: Array

    def __add__(self, other: "Means") -> "Means":
        weight = self.weight + other.weight
        share = other.weight / weight
        return Means(
            weight, self.x + (other.x - self.x) * share, self.y + (other.y - self.y) * share
        )

    def gap_row(self, other: "Means") -> tuple[Array, Array]:
        """The row, of X and of y, whose squares are the scatter between two sets of rows."""
        size = (self.weight * (other.weight / (self.weight + other.weight))) ** 0.5
        return (size * (other.x - self.x))[None, :], (size * (other.y - self.y))[None, :]


@dataclass(frozen=True)
class Scatter:
    means: Means
    #: X'X and X'y of the centred, weighted rows, in float64.
    gram: Array
    cross: Array


def block_means(block: Block) -> Means:
    """Measured from the first row, so that the mean of a constant column is exact."""
    device = block.device
    n_rows, weight = block.X.shape[0], block.weight
    total = float(n_rows if weight is None else device.xp.sum(weight))
    weight = device.full(n_rows, 1.0) if weight is None else weight
    firsts = device.float64(block.X[0, :]), device.float64(block.y[0, :])
    x, y = (
        first + weight @ (part - first) / total
        for part, first in zip((block.X, block.y), firsts, strict=True)
    )
    return Means(total, x, y)


def deviations(block: Block, centre: Means) -> tuple[Array, Array]:
    """X and y less a centre, in float64, each row times the root of its weight."""
    X, y = centre_columns(block.device, block.X, centre.x), block.y - centre.y
    if block.weight is not None:
        roots = block.device.xp.sqrt(block.weight)[:, None]
        X *= roots
        y *= roots
    return X, y


def gram_height(rows: Rows, copies: float | None = None) -> int:
    """Tall enough that adding up the blocks' square results costs little."""
    height = rows.block_height(rows.n_columns, at_least=2 * rows.n_columns)
    if copies is None or rows.device.on_host:
        return height
    return rows.block_height(2 * rows.y.shape[1], copies=copies)


def scatter_of(rows: Rows) -> Scatter:
    """One pass about a guess at the mean, or a second if the guess proves to cost digits."""
    xp = rows.device.xp
    centre = block_means(rows.sample(64).block())
    scatter = _scatter_about(rows, centre)
    missed = scatter.means.weight / 10 * (scatter.means.x - centre.x) ** 2
    if bool(xp.any(missed > xp.linalg.diagonal(scatter.gram))):
        scatter = _scatter_about(rows, scatter.means)
    require_squarable(rows.device, scatter.means.x, xp.linalg.diagonal(scatter.gram), "X")
    return scatter


def float32_scatter_of(rows: Rows) -> Scatter:
    """From float32 products, which leave it about six digits. Nothing is checked."""
    # About a median, whole numbers stay whole, and their sums exact.
    xp, sample = rows.device.xp, rows.sample(63).block()
    x, y = (xp.sort(part, axis=0)[part.shape[0] // 2, :] for part in (sample.X, sample.y))
    return _scatter_about(rows, Means(1.0, x, y))


def _scatter_about(rows: Rows, centre: Means) -> Scatter:
    """The products are in the precision of `centre.x`."""
    device, total, narrow = rows.device, rows.total_weight, centre.x.dtype == rows.device.xp.float32

    # A few targets join the columns, which spares a GPU a pass over them.
    size, n_targets = rows.n_columns + 1, centre.y.shape[0]
    spare = n_targets if narrow or (n_targets <= 8 and not device.on_host) else 0

    def sums(block: Block) -> tuple[Array, Array]:
        Z = design_matrix(device, block.X, centre.x, None, block.weight, spare)
        y = block.y - centre.y
        if block.weight is not None:
            y *= Z[:, size - 1 : size]
        if not spare:
            return gram_matrix(device, Z), combine_rows(device, y.T, Z)
        Z[:, size:] = device.cast(y, Z.dtype)
        gram = (gram_by_slabs if narrow else gram_matrix)(device, Z)
        return gram[:size, :size], gram[size:, :size]

    copies = 1.5 if narrow else 64 / device.xp.finfo(rows.dtype).bits
    squares, products = rows.reduce(sums, add_parts, gram_height(rows, copies))
    gram, x_sums = squares[:-1, :-1], squares[-1, :-1]
    cross, y_sums = products[:, :-1].T, products[:, -1]
    x, y = x_sums / total, y_sums / total
    gram = gram - x_sums[:, None] * x
    return Scatter(Means(total, centre.x + x, centre.y + y), gram, cross - x_sums[:, None] * y)
