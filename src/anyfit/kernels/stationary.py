"""Kernels of the distance r between rows, in units of a length scale: one, or one a column."""

import copy
import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from anyfit._backend import Array, Device, all_distances, row_squares
from anyfit.kernels.base import Kernel

# A product finds r^2 to within an epsilon of the rows' squared lengths. Beyond this one, that
# is too coarse, and the differences are taken directly.
_FARTHEST_SQUARED = 1e6


@dataclass(frozen=True)
class Stationary(Kernel):
    """A function of s = -r^2 / 2. A prepared row is its coordinates z, then -|z|^2 / 2, then 1."""

    length_scale: Any = 1.0
    learned: ClassVar[tuple[str, ...]] = ("length_scale",)
    same_variance_everywhere = True
    #: Whether the rows on one side are known to lie near the centre.
    _near = False

    def profile(self, device: Device, s: Array) -> Array:
        raise NotImplementedError

    def slope(self, device: Device, s: Array) -> Array:
        """The derivative of `profile`."""
        raise NotImplementedError

    def _scaled(self, device: Device, X: Array) -> Array:
        scales = np.atleast_1d(self.length_scale)
        if len(scales) not in (1, X.shape[1]):
            raise ValueError(f"length_scale has {len(scales)} values for {X.shape[1]} columns.")
        return X * (float(1 / scales[0]) if len(scales) == 1 else device.put(1 / scales, X.dtype))

    def _coordinates(self, device: Device, X: Array) -> Array:
        return self._scaled(device, X)

    def prepare(self, device: Device, X: Array, centre: Array) -> Array:
        Z = self._coordinates(device, X - centre)
        ones = device.full((Z.shape[0], 1), 1.0, Z.dtype)
        return device.xp.concat([Z, row_squares(device, Z)[:, None] / -2, ones], axis=1)

    def width(self, n_columns: int) -> int:
        return n_columns + 2

    def checked(self, device: Device, prepared: Array) -> Kernel:
        twin = copy.copy(self)
        object.__setattr__(twin, "_near", _longest_squared(device, prepared) <= _FARTHEST_SQUARED)
        return twin

    @property
    def _broadcasts(self) -> bool:
        return self._near

    def _far(self, device: Device, A: Array, B: Array) -> bool:
        """Only rows that are both far out can be close to each other and yet lose their digits."""
        if self._near:
            return False
        fewer, more = (A, B) if A.shape[0] <= B.shape[0] else (B, A)
        return all(_longest_squared(device, rows) > _FARTHEST_SQUARED for rows in (fewer, more))

    def _closeness(self, device: Device, A: Array, B: Array) -> Array:
        """s for each pair of rows."""
        if self._far(device, A, B):
            return all_distances(device, A[:, :-2], B[:, :-2], 2.0) ** 2 / -2
        if A.shape[-2] <= B.shape[-2]:
            return _swapped(device, A) @ B.mT
        return A @ _swapped(device, B).mT

    def between(self, device: Device, A: Array, B: Array) -> Array:
        return self.profile(device, self._closeness(device, A, B))

    def magnitude(self, device: Device, prepared: Array) -> float:
        return 1 + _longest_squared(device, prepared)

    def gradients(self, device: Device, A: Array, B: Array, centre: Array, W: Array) -> list[Array]:
        left, right = self.prepare(device, A, centre), self.prepare(device, B, centre)
        s = self._closeness(device, left, right)
        G = W * self.slope(device, s)
        # Stretching a coordinate changes s by its squared difference, summed here by products.
        squares = _weighted_gaps(device, G, left, right, self._far(device, left, right))
        by_column = self._by_column(device, squares)
        one = not isinstance(self.length_scale, tuple) or len(self.length_scale) == 1
        by_scale = device.xp.sum(by_column) if one else by_column
        return [by_scale, *self._more_gradients(device, A - centre, B - centre, s, W, G)]

    def _by_column(self, device: Device, by_coordinate: Array) -> Array:
        return by_coordinate

    def _more_gradients(
        self, device: Device, A: Array, B: Array, s: Array, W: Array, G: Array
    ) -> list[Array]:
        return []


def _longest_squared(device: Device, prepared: Array) -> float:
    # Packed first, since CuPy reduces a strided array in one thread block.
    return -2 * float(device.xp.min(device.copy(prepared[:, -2])))


def _swapped(device: Device, prepared: Array) -> Array:
    parts = [prepared[..., :-2], prepared[..., -1:], prepared[..., -2:-1]]
    return device.xp.concat(parts, axis=-1)


def _weighted_gaps(device: Device, G: Array, A: Array, B: Array, far: bool) -> Array:
    """sum over i, k of G[i, k] (A[i, j] - B[k, j])^2, for each coordinate j of prepared rows."""
    xp, A, B = device.xp, A[:, :-2], B[:, :-2]
    if far:
        return xp.stack([xp.sum(G * (A[:, j, None] - B[:, j]) ** 2) for j in range(A.shape[1])])
    width = A.shape[1]
    sums = G @ xp.concat([B, B * B, device.full((B.shape[0], 1), 1.0)], axis=1)
    return xp.sum(A * (A * sums[:, -1:] - 2 * sums[:, :width]) + sums[:, width:-1], axis=0)


@dataclass(frozen=True)
class RBF(Stationary):
    """k = exp(-r^2 / 2). scikit-learn's `gamma` is 1 / (2 length_scale^2).

    Examples
    --------
    >>> RBF(length_scale=[3, 4])([[0, 0]], [[3, 4]]).round(3)
    array([[0.368]])
    """

    def profile(self, device: Device, s: Array) -> Array:
        return device.xp.exp(s)

    slope = profile


@dataclass(frozen=True)
class Matern(Stationary):
    """With t = sqrt(2 nu) r, k = exp(-t) times 1, 1 + t or 1 + t + t^2 / 3.

    These are for `nu` = 0.5, 1.5 and 2.5: functions with no, one or two derivatives.

    Examples
    --------
    >>> Matern(nu=0.5)([[0]], [[1]]).round(3)
    array([[0.368]])
    """

    nu: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nu not in (0.5, 1.5, 2.5):
            raise ValueError(f"nu must be 0.5, 1.5 or 2.5, not {self.nu!r}. RBF is its limit.")

    def _closeness(self, device: Device, A: Array, B: Array) -> Array:
        s = super()._closeness(device, A, B)
        if self.nu > 0.5 or self._far(device, A, B):
            return s
        # The root would turn the rounding between equal rows into a visible distance.
        rounding = 16 * float(device.xp.finfo(s.dtype).eps) * B[..., None, :, -2]
        return device.xp.where(s < rounding, s, device.full((), 0.0, s.dtype))

    def _decay(self, device: Device, s: Array) -> tuple[Array, Array]:
        t = device.xp.sqrt(device.xp.abs(s) * (4 * float(self.nu)))
        return t, device.xp.exp(-t)

    def profile(self, device: Device, s: Array) -> Array:
        t, decay = self._decay(device, s)
        if self.nu == 0.5:
            return decay
        return decay * (1 + t if self.nu == 1.5 else 1 + t * (1 + t / 3))

    def slope(self, device: Device, s: Array) -> Array:
        t, decay = self._decay(device, s)
        if self.nu == 0.5:
            return device.xp.where(t > 0, decay / t, 0.0)
        return decay * (3 if self.nu == 1.5 else (1 + t) * (5 / 3))

    def magnitude(self, device: Device, prepared: Array) -> float:
        return math.inf if self.nu == 0.5 else super().magnitude(device, prepared)


@dataclass(frozen=True)
class RationalQuadratic(Stationary):
    """k = (1 + r^2 / (2 alpha)) ^ -alpha: a mixture of RBF kernels of many length scales.

    Examples
    --------
    >>> RationalQuadratic(alpha=1)([[0]], [[2]]).round(3)
    array([[0.333]])
    """

    alpha: float = 1.0
    learned = ("length_scale", "alpha")

    def profile(self, device: Device, s: Array) -> Array:
        return device.xp.exp(-self.alpha * device.xp.log1p(device.xp.abs(s) / self.alpha))

    def slope(self, device: Device, s: Array) -> Array:
        return self.profile(device, s) / (1 + device.xp.abs(s) / self.alpha)

    def _more_gradients(
        self, device: Device, A: Array, B: Array, s: Array, W: Array, G: Array
    ) -> list[Array]:
        xp = device.xp
        u = xp.abs(s) / self.alpha
        return [self.alpha * xp.sum(G * (u - (1 + u) * xp.log1p(u)))]


@dataclass(frozen=True)
class Periodic(RBF):
    """k = exp(-2 sum over columns of sin^2(pi (a - b) / period) / length_scale^2).

    That is an RBF kernel of each column wound round a circle. `length_scale` has no unit.

    Examples
    --------
    >>> Periodic(period=7)([[0]], [[14]]).round(3)
    array([[1.]])
    """

    period: float = 1.0
    learned = ("length_scale", "period")

    def _coordinates(self, device: Device, X: Array) -> Array:
        xp, angles = device.xp, X * (2 * math.pi / self.period)
        return xp.concat([self._scaled(device, f(angles)) for f in (xp.cos, xp.sin)], axis=1)

    def width(self, n_columns: int) -> int:
        return 2 * n_columns + 2

    def _by_column(self, device: Device, by_coordinate: Array) -> Array:
        return device.xp.sum(device.xp.reshape(by_coordinate, (2, -1)), axis=0)

    def _more_gradients(
        self, device: Device, A: Array, B: Array, s: Array, W: Array, G: Array
    ) -> list[Array]:
        """ds / d log period is the sum of (p - q) sin(p - q) / length_scale^2, for angles p, q."""
        xp, width = device.xp, A.shape[1]

        def one_side(X: Array, other: Array, G: Array) -> Array:
            own, pull = self._coordinates(device, X), G @ self._coordinates(device, other)
            sines = own[:, width:] * pull[:, :width] - own[:, :width] * pull[:, width:]
            return xp.sum(X * sines) * (2 * math.pi / self.period)

        return [one_side(A, B, G) + one_side(B, A, G.T)]
