"""Cholesky factors that say how far they can be trusted."""

from dataclasses import dataclass

from anyfit._backend import Array, Space, space_of

#: A Gram matrix squares the condition number. Up to this inflation it still leaves ten digits.
MOST_INFLATION = 1e6


@dataclass(frozen=True)
class Factor:
    """`gram == R.T @ R`."""

    R: Array
    inverse: Array
    #: The diagonal of the Gram matrix's inverse.
    sensitivity: Array

    def solve(self, B: Array) -> Array:
        space = space_of(B)
        with space.between_folds(B.shape[1] <= 8):
            inner = space.times_rows(space.cast(B.T, self.inverse.dtype), self.inverse.T)
            return space.wide(space.times_rows(inner, self.inverse).T)


def trusted_factor(space: Space, gram: Array, most: float = MOST_INFLATION) -> Factor | None:
    """The factor of a Gram matrix in which no column's variance inflation exceeds `most`."""
    xp = space.xp
    if (R := space.cholesky(gram)) is None:
        return None
    inverse = space.invert_triangular(R)
    sensitivity = space.row_squares(inverse)
    if not float(xp.max(sensitivity * xp.linalg.diagonal(gram))) <= most:
        return None
    return Factor(R, inverse, sensitivity)


def plus_diagonal(space: Space, matrix: Array, values: Array | float) -> Array:
    size = matrix.shape[0]
    flat = space.xp.reshape(space.copy(matrix), (-1,))
    flat[:: size + 1] += values
    return space.xp.reshape(flat, (size, size))


def submatrix(space: Space, matrix: Array, rows: Array, columns: Array) -> Array:
    return space.xp.take(space.take_rows(matrix, rows), columns, axis=1)


def placed(space: Space, values: Array, positions: Array, n_rows: int) -> Array:
    """A matrix of `n_rows` rows, zero but for `values` at ascending `positions`."""
    xp = space.xp
    if positions.shape[0] == n_rows:
        return values
    if positions.shape[0] == 0:
        return space.full((n_rows, values.shape[1]), 0.0)
    every = space.arange(n_rows)
    source = xp.minimum(xp.searchsorted(positions, every), positions.shape[0] - 1)
    present = space.take_rows(positions, source) == every
    return xp.where(present[:, None], space.take_rows(values, source), 0.0)
