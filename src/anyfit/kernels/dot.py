"""Kernels of the dot product."""

from dataclasses import dataclass
from numbers import Integral, Real

from anyfit._backend import Array, Space
from anyfit.kernels.base import Kernel


@dataclass(frozen=True)
class Linear(Kernel):
    """k(a, b) = a.b.

    Examples
    --------
    >>> Linear()([[1, 2]], [[3, 4]])
    array([[11.]])
    """

    def between(self, space: Space, A: Array, B: Array) -> Array:
        return A @ B.T

    def magnitude(self, space: Space, prepared: Array) -> float:
        return float(space.xp.max(space.row_squares(prepared)))


@dataclass(frozen=True)
class Polynomial(Kernel):
    """k(a, b) = (gamma a.b + coef0) ^ degree.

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

    def between(self, space: Space, A: Array, B: Array) -> Array:
        return _power(space, (self.gamma * A) @ B.T + float(self.coef0), int(self.degree))

    def gradients(self, space: Space, A: Array, B: Array, centre: Array, W: Array) -> list[Array]:
        dots, degree = (self.gamma * A) @ B.T, int(self.degree)
        return [
            degree * space.xp.sum(W * dots * _power(space, dots + float(self.coef0), degree - 1))
        ]

    def magnitude(self, space: Space, prepared: Array) -> float:
        largest = self.gamma * space.wide(space.row_squares(prepared)) + abs(float(self.coef0))
        return self.degree * float(space.xp.max(largest) ** int(self.degree))


def _power(space: Space, base: Array, degree: int) -> Array:
    """By squaring, which is many times faster than the general power of a negative number."""
    if degree < 2:
        return base if degree else space.xp.ones_like(base)
    even = _power(space, base * base, degree // 2)
    return even * base if degree % 2 else even
