"""Kernels of the dot product."""

from dataclasses import dataclass, field
from numbers import Integral, Real

import numpy as np

from anyfit._backend import Array, Device, matmul, row_squares
from anyfit._inputs.arrays import read_host_floats
from anyfit.kernels.base import Kernel


@dataclass(frozen=True)
class DotKernel(Kernel):
    """Rows are measured from `origin`, which is zero unless given."""

    origin: tuple[float, ...] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.origin is not None:
            origin = read_host_floats(self.origin, "origin").ravel()
            object.__setattr__(self, "origin", tuple(origin.tolist()))

    def prepare(self, device: Device, X: Array, centre: Array) -> Array:
        if self.origin is not None and len(self.origin) != X.shape[1]:
            raise ValueError(f"origin has {len(self.origin)} values for {X.shape[1]} columns.")
        return X if self.origin is None else X - device.put(np.array(self.origin))


@dataclass(frozen=True)
class Linear(DotKernel):
    """k(a, b) = a.b, for rows measured from `origin`, or from zero.

    Examples
    --------
    >>> Linear()([[1, 2]], [[3, 4]])
    array([[11.]])
    """

    def between(self, device: Device, A: Array, B: Array) -> Array:
        return matmul(device, A, B.mT)

    def magnitude(self, device: Device, prepared: Array) -> float:
        return float(device.xp.max(row_squares(device, prepared)))


@dataclass(frozen=True)
class Polynomial(DotKernel):
    """k(a, b) = (gamma a.b + coef0) ^ degree, for rows measured from `origin`, or from zero.

    Examples
    --------
    >>> Polynomial(degree=2)([[1, 2]], [[3, 4]])
    array([[144.]])
    """

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 1.0
    learned = ("gamma",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.degree, Integral) and self.degree >= 1):
            raise ValueError(f"degree must be an integer of at least 1, not {self.degree!r}.")
        if not (isinstance(self.coef0, Real) and abs(self.coef0) < float("inf")):
            raise ValueError(f"coef0 must be a number, not {self.coef0!r}.")

    def between(self, device: Device, A: Array, B: Array) -> Array:
        return _power(
            device, matmul(device, self.gamma * A, B.mT) + float(self.coef0), int(self.degree)
        )

    def gradients(self, device: Device, A: Array, B: Array, centre: Array, W: Array) -> list[Array]:
        A, B = (self.prepare(device, rows, centre) for rows in (A, B))
        dots, degree = (self.gamma * A) @ B.T, int(self.degree)
        return [
            degree * device.xp.sum(W * dots * _power(device, dots + float(self.coef0), degree - 1))
        ]

    def magnitude(self, device: Device, prepared: Array) -> float:
        largest = self.gamma * device.float64(row_squares(device, prepared)) + abs(
            float(self.coef0)
        )
        return self.degree * float(device.xp.max(largest) ** int(self.degree))


def _power(device: Device, base: Array, degree: int) -> Array:
    """By squaring, which is many times faster than the general power of a negative number."""
    if degree < 2:
        return base if degree else device.xp.ones_like(base)
    even = _power(device, base * base, degree // 2)
    return even * base if degree % 2 else even
