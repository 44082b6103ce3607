"""Cholesky factors that say how far they can be trusted."""

from dataclasses import dataclass

from anyfit._backend import (
    Array,
    Device,
    device_of,
    factor_and_inverse,
    row_squares,
    times_rows,
)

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
        device = device_of(B)
        inner = times_rows(device, device.cast(B.T, self.inverse.dtype), self.inverse.T)
        return device.float64(times_rows(device, inner, self.inverse).T)


def trusted_factor(device: Device, gram: Array, most: float = MOST_INFLATION) -> Factor | None:
    """The factor of a Gram matrix in which no column's variance inflation exceeds `most`."""
    xp = device.xp
    if (factors := factor_and_inverse(device, gram)) is None:
        return None
    sensitivity = row_squares(device, factors[1])
    if not float(xp.max(sensitivity * xp.linalg.diagonal(gram))) <= most:
        return None
    return Factor(*factors, sensitivity)


def submatrix(device: Device, matrix: Array, rows: Array, columns: Array) -> Array:
    return device.xp.take(device.take_rows(matrix, rows), columns, axis=1)


def placed(device: Device, values: Array, positions: Array, n_rows: int) -> Array:
    """A matrix of `n_rows` rows, zero but for `values` at ascending `positions`."""
    xp = device.xp
    if positions.shape[0] == n_rows:
        return values
    if positions.shape[0] == 0:
        return device.full((n_rows, values.shape[1]), 0.0)
    every = device.arange(n_rows)
    source = xp.minimum(xp.searchsorted(positions, every), positions.shape[0] - 1)
    present = device.take_rows(positions, source) == every
    return xp.where(present[:, None], device.take_rows(values, source), 0.0)
