"""The state of a least-squares problem: all that its solution needs of the rows.

For centred, weighted X and y, the state is their means and a system (A, B) of at most
n_features rows with A'A = X'X and A'B = X'y. Two states merge by stacking their systems.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

from anyfit._backend import (
    Array,
    Device,
    cholesky,
    combine_rows,
    device_of,
    diagonal_matrix,
    plus_diagonal,
    qr_reduce,
    row_squares,
    solve_triangular,
    times_rows,
)
from anyfit._inputs.arrays import EPSILON_64
from anyfit._inputs.blocks import Block, add_parts
from anyfit._inputs.rows import Rows
from anyfit._solvers.factors import (
    MOST_INFLATION,
    placed,
    submatrix,
    trusted_factor,
)
from anyfit._solvers.mixed_precision import refined_system, saves_time
from anyfit._solvers.moments import require_squarable
from anyfit._solvers.refinement import MOST_ROWS, refined
from anyfit._solvers.scatter import (
    Means,
    Scatter,
    block_means,
    deviations,
    gram_height,
    scatter_of,
)

#: Up to this many operations, the accurate route is also the quicker.
SMALL_PROBLEM = 2_000_000


@dataclass(frozen=True)
class Summary:
    means: Means
    A: Array
    B: Array
    n_rows: int
    #: The relative rounding of each column in the input.
    rounding: Array

    @cached_property
    def squares(self) -> Array:
        """The centred sum of squares of each column."""
        return row_squares(device_of(self.A), self.A.T)

    def __add__(self, other: "Summary") -> "Summary":
        device = device_of(self.A)
        xp = device.xp
        x, y = self.means.gap_row(other.means)
        A, B = _compressed(device, xp.concat([self.A, other.A, x]), xp.concat([self.B, other.B, y]))
        rounding = xp.maximum(self.rounding, other.rounding)
        return Summary(self.means + other.means, A, B, self.n_rows + other.n_rows, rounding)

    def with_mean_row(self) -> tuple[Array, Array]:
        """The system of the uncentred rows."""
        xp, size = device_of(self.A).xp, self.means.weight**0.5
        return (
            xp.concat([self.A, size * self.means.x[None, :]]),
            xp.concat([self.B, size * self.means.y[None, :]]),
        )


def column_noise(
    device: Device, squares: Array, means: Means, n_rows: int, rounding: Array | float
) -> Array:
    """The length of each column's error: the input's rounding, and that of our own sums."""
    xp = device.xp
    spread = xp.sqrt(squares)
    size = xp.hypot(spread, means.weight**0.5 * means.x)
    return rounding * size + (16 + n_rows**0.5) * EPSILON_64 * spread


def summarise(rows: Rows, ridge: float = 0.0, mixed: bool = False) -> Summary:
    """The state of some rows. `ridge` promises that at least this much penalty will be added.

    `mixed` precision leaves solutions exact, but not the sums of squares that the state implies.
    """
    rows, device = rows.dense(), rows.device
    n_rows, width = rows.n_rows, rows.n_columns
    device.require_bytes(
        # At the peak of the costliest route, that of nearly dependent columns.
        8 * min(n_rows, width) * (4 * width + 5 * min(n_rows, width)),
        f"Least squares on {n_rows:,} rows and {width:,} columns",
        "Use fewer columns, SGDRegressor, or Ridge with a positive alpha on sparse data.",
    )
    rounding = rows.column_rounding()
    if n_rows > width and n_rows * width * (width + 8) > SMALL_PROBLEM:
        if mixed and saves_time(rows) and (found := refined_system(rows)):
            return Summary(*found, n_rows, rounding)
        scatter = scatter_of(rows)
        system = _from_gram(rows, scatter, rounding, ridge)
        if system is not None:
            return Summary(scatter.means, *system, n_rows, rounding)

    def of_block(block: Block) -> Summary:
        means = block_means(block)
        X, y = deviations(block, means)
        if X.shape[0] <= width:
            X, y = _without_spare_row(block, X), _without_spare_row(block, y)
        A, B = _compressed(device, X, y)
        if width < n_rows == X.shape[0] <= MOST_ROWS and block.weight is None:
            B = refined(block, means.x, (X, y), A, B)
        return Summary(means, A, B, block.X.shape[0], rounding)

    height = n_rows if n_rows <= width else max(width, gram_height(rows))
    summary = rows.reduce(of_block, height=height)
    require_squarable(device, summary.means.x, summary.squares, "X")
    return summary


def _compressed(device: Device, A: Array, B: Array) -> tuple[Array, Array]:
    return qr_reduce(device, A, B) if A.shape[0] > A.shape[1] else (A, B)


def _without_spare_row(block: Block, centred: Array) -> Array:
    """Centred rows are dependent: a reflection makes the first one zero, and it is dropped."""
    xp = block.device.xp
    weight = block.weighted(block.device.full(centred.shape[0], 1.0))
    direction = xp.sqrt(weight / xp.sum(weight))
    if centred.shape[0] == 1:
        return centred[:0, :]
    rest = centred[1:, :]
    rest -= (direction[1:] / (1 + direction[0]))[:, None] * centred[0, :]
    return rest


def _from_gram(
    rows: Rows, scatter: Scatter, rounding: Array, ridge: float
) -> tuple[Array, Array] | None:
    """The system by Cholesky, or None where that would lose digits that matter."""
    device, xp = rows.device, rows.device.xp
    gram, width = scatter.gram, rows.n_columns
    squares = xp.linalg.diagonal(gram)
    most = MOST_INFLATION * (1 if rows.dtype == xp.float64 else 1000)
    if (factor := trusted_factor(device, gram, most)) is not None:
        return factor.R, factor.inverse.T @ scatter.cross
    # With a trace of jitter, a dependent column leaves a tiny pivot and harms no other.
    jitter = xp.where(squares > 0, (16 + width) * EPSILON_64 * squares, 1.0)
    if (R := cholesky(device, plus_diagonal(device, gram, jitter))) is None:
        return None
    varies = squares > 0
    clear = varies & (xp.linalg.diagonal(R) ** 2 * most > squares)
    kept, doubtful = xp.nonzero(clear)[0], xp.nonzero(varies & ~clear)[0]
    if kept.shape[0] == 0:
        return gram[:1, :], scatter.cross[:1, :]
    factor = trusted_factor(device, submatrix(device, gram, kept, kept), most)
    if factor is None or doubtful.shape[0]:
        if ridge > 0 and trusted_factor(device, plus_diagonal(device, gram, ridge)):
            A = R * device.float64(varies)
            return A, solve_triangular(device, R, scatter.cross, transposed=True)
        if factor is None:
            return None
    B = factor.inverse.T @ device.take_rows(scatter.cross, kept)
    A = placed(device, factor.R.T, kept, width)
    if doubtful.shape[0] == 0:
        return A.T, B
    recipes = factor.solve(submatrix(device, gram, kept, doubtful))
    # Most dependences involve few columns, and only those need be read again.
    parts = recipes**2 * device.take_rows(squares, kept)[:, None]
    used = xp.nonzero(xp.any(parts > 1e-18 * device.take_rows(squares, doubtful), axis=1))[0]
    noise = column_noise(device, squares, scatter.means, rows.n_rows, rounding)
    recipes = _confirmed_recipes(rows, scatter, device.take_rows(kept, used), doubtful, noise)
    if recipes is None:
        return None
    dependent = xp.take(factor.R, used, axis=1) @ recipes
    return (A + placed(device, dependent.T, doubtful, width)).T, B


def _confirmed_recipes(
    rows: Rows, scatter: Scatter, sources: Array, doubtful: Array, noise: Array
) -> Array | None:
    """The doubtful columns in terms of the sources, if the rows bear that out within `noise`.

    A Gram matrix cannot tell a dependent column from a nearly dependent one.
    """
    device, xp, gram = rows.device, rows.device.xp, scatter.gram
    factor = trusted_factor(device, submatrix(device, gram, sources, sources), math.inf)
    if factor is None:
        return None
    recipes = factor.solve(submatrix(device, gram, sources, doubtful))
    directions = xp.concat([-recipes, diagonal_matrix(device, device.full(doubtful.shape[0], 1.0))])
    involved = xp.concat([sources, doubtful])
    centre = replace(scatter.means, x=device.take_rows(scatter.means.x, involved))

    def sums(block: Block) -> tuple[Array, Array]:
        X, _ = deviations(block._replace(X=xp.take(block.X, involved, axis=1)), centre)
        residuals = times_rows(device, directions.T, X)
        return row_squares(device, residuals), combine_rows(device, residuals, X)

    residual, overlap = rows.reduce(sums, add_parts, gram_height(rows))
    # The part of the residual that the sources explain is the error of the recipes.
    explained = factor.inverse.T @ overlap[:, : sources.shape[0]].T
    allowed = device.take_rows(noise, involved) ** 2 @ directions**2
    if bool(xp.any(residual - row_squares(device, explained.T) > allowed)):
        return None
    return recipes + factor.inverse @ explained
