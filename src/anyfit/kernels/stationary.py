"""Kernels of the distance r between rows, in units of a length scale: one, or one a column."""

import copy
import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from anyfit._backend import HOST, Array, Device, all_distances, column_sums, matmul, row_squares
from anyfit.kernels.base import Kernel, Pullback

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

    def _profile_and_slope(self, device: Device, s: Array) -> tuple[Array, Array]:
        """`profile` and its derivative."""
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
            return matmul(device, _swapped(device, A), B.mT)
        return matmul(device, A, _swapped(device, B).mT)

    def between(self, device: Device, A: Array, B: Array) -> Array:
        return self.profile(device, self._closeness(device, A, B))

    def magnitude(self, device: Device, prepared: Array) -> float:
        return 1 + _longest_squared(device, prepared)

    def gradients(self, device: Device, A: Array, B: Array, centre: Array, W: Array) -> list[Array]:
        return self._vjp(device, A, B, centre)[1](W)

    def vjp(self, device: Device, A: Array, B: Array, centre: Array) -> tuple[Array, Pullback]:
        return (self._vjp if self._built_in else super().vjp)(device, A, B, centre)

    def _vjp(self, device: Device, A: Array, B: Array, centre: Array) -> tuple[Array, Pullback]:
        left = self.prepare(device, A, centre)
        right = left if B is A else self.prepare(device, B, centre)
        s = self._closeness(device, left, right)
        K, slope = self._profile_and_slope(device, s)

        def pullback(W: Array) -> list[Array]:
            G = W * slope
            # Stretching a coordinate changes s by its squared difference, summed here by products.
            squares = _weighted_gaps(device, G, left, right, self._far(device, left, right))
            by_column = self._by_column(device, squares)
            one = not isinstance(self.length_scale, tuple) or len(self.length_scale) == 1
            by_scale = device.xp.sum(by_column) if one else by_column
            return [by_scale, *self._more_gradients(device, A, B, centre, s, W, G)]

        return K, pullback

    def _by_column(self, device: Device, by_coordinate: Array) -> Array:
        return by_coordinate

    def _more_gradients(
        self, device: Device, A: Array, B: Array, centre: Array, s: Array, W: Array, G: Array
    ) -> list[Array]:
        return []


def within(kernel: Kernel, extent: Array) -> Kernel:
    """`kernel.checked`, for all rows whose columns lie within `extent` of the centre."""

    def check(leaf: Kernel) -> Kernel:
        if not (isinstance(leaf, Stationary) and leaf._built_in):
            return leaf
        return leaf.checked(HOST, leaf.prepare(HOST, extent[None, :], 0 * extent))

    return kernel.mapped(check)


def _longest_squared(device: Device, prepared: Array) -> float:
    # Packed first, since CuPy reduces a strided array in one thread block.
    return -2 * float(device.xp.min(device.copy(prepared[:, -2])))


def _swapped(device: Device, prepared: Array) -> Array:
    parts = [prepared[..., :-2], prepared[..., -1:], prepared[..., -2:-1]]
    return device.xp.concat(parts, axis=-1)


def _weighted_gaps(device: Device, G: Array, A: Array, B: Array, far: bool) -> Array:
    """sum over i, k of G[i, k] (A[i, j] - B[k, j])^2, for each coordinate j of prepared rows."""
    if B is A and not far:
        sums, Z = (G + G.T) @ A, A[:, :-2]
        return column_sums(device, Z * (Z * sums[:, -1:] - sums[:, :-2]))
    xp, ones, A, B = device.xp, B[:, -1:], A[:, :-2], B[:, :-2]
    if far:
        return xp.stack([xp.sum(G * (A[:, j, None] - B[:, j]) ** 2) for j in range(A.shape[1])])
    width = A.shape[1]
    sums = G @ xp.concat([B, B * B, ones], axis=1)
    return column_sums(device, A * (A * sums[:, -1:] - 2 * sums[:, :width]) + sums[:, width:-1])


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

    def _profile_and_slope(self, device: Device, s: Array) -> tuple[Array, Array]:
        K = self.profile(device, s)
        return K, K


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

    def _terms(self, device: Device, s: Array) -> tuple[Array, Array, Array]:
        """k, and what its derivative needs: t, and the k of the next lower nu or else exp(-t)."""
        square = device.xp.abs(s) * (4 * float(self.nu))
        t = device.xp.sqrt(square)
        decay = device.xp.exp(-t)
        if self.nu == 0.5:
            return decay, t, decay
        linear = decay * (1 + t)
        return (linear, t, decay) if self.nu == 1.5 else (linear + decay * square / 3, t, linear)

    def profile(self, device: Device, s: Array) -> Array:
        return self._terms(device, s)[0]

    def _profile_and_slope(self, device: Device, s: Array) -> tuple[Array, Array]:
        K, t, lower = self._terms(device, s)
        if self.nu == 0.5:
            return K, device.xp.where(t > 0, lower / t, t)
        return K, lower * (3 if self.nu == 1.5 else 5 / 3)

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

    def _profile_and_slope(self, device: Device, s: Array) -> tuple[Array, Array]:
        K = self.profile(device, s)
        return K, K / (1 + device.xp.abs(s) / self.alpha)

    def _more_gradients(
        self, device: Device, A: Array, B: Array, centre: Array, s: Array, W: Array, G: Array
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
        self, device: Device, A: Array, B: Array, centre: Array, s: Array, W: Array, G: Array
    ) -> list[Array]:
        """ds / d log period is the sum of (p - q) sin(p - q) / length_scale^2, for angles p, q."""
        xp, width, A, B = device.xp, A.shape[1], A - centre, B - centre

        def one_side(X: Array, other: Array, G: Array) -> Array:
            own, pull = self._coordinates(device, X), G @ self._coordinates(device, other)
            sines = own[:, width:] * pull[:, :width] - own[:, :width] * pull[:, width:]
            return xp.sum(X * sines) * (2 * math.pi / self.period)

        return [one_side(A, B, G) + one_side(B, A, G.T)]
