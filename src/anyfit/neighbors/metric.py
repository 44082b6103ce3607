"""Distances, measured exactly: in float64, and in one order of additions on every backend.

Neighbours are ranked by a key that rises with the distance and needs no root.
"""

import math
from dataclasses import dataclass

from anyfit._backend import Array, Device, clip, keep_subnormals, map_reduce, pair_sums, row_squares
from anyfit._backend.distances import minkowski, ordered_sum, over_pairs

_TERMS = {1.0: "absolute", 2.0: "square", math.inf: "largest"}


@dataclass(frozen=True)
class Points:
    """Rows, with their squared lengths where the metric needs them."""

    X: Array
    squares: Array | None = None


class Minkowski:
    """(sum |a - b|^p)^(1/p). The key is the distance, or its square for p = 2."""

    def __init__(self, p: float) -> None:
        self.p = p

    def points(self, device: Device, X: Array) -> Points:
        return Points(X)

    def keys(self, device: Device, A: Points, B: Points, a: Array, b: Array) -> Array:
        """The key of each pair of rows `A[a]` and `B[b]`."""
        if self.p in _TERMS:
            return pair_sums(device, A.X, B.X, a, b, _TERMS[self.p])

        def norm(left: Array, right: Array) -> Array:
            return minkowski(device, device.xp.abs(left - right), self.p, ordered_sum)

        return over_pairs(device, A.X, B.X, a, b, norm)

    def distances(self, device: Device, keys: Array) -> Array:
        return device.xp.sqrt(keys) if self.p == 2 else keys

    def embedded(self, device: Device, X: Array) -> Array:
        """The rows as the points between which a filter measures the p-norm."""
        return X

    def reach(self, device: Device, keys: Array) -> Array:
        """A p-norm that embedded points cannot exceed if their key is within `keys`."""
        return self.distances(device, keys) * (1 + 1e-12)


class Cosine(Minkowski):
    """1 - cos(angle), which is half the squared distance between the rows' directions.

    A row of zeros is at distance 1 from every row. The key is -cos |cos|.
    """

    def __init__(self) -> None:
        super().__init__(2.0)

    def points(self, device: Device, X: Array) -> Points:
        every = device.arange(X.shape[0])
        step = max(1, device.block_bytes() // (8 * X.shape[1]))

        def squares(start: int) -> list[Array]:
            block = X[start : min(start + step, X.shape[0]), :]
            own = every[: block.shape[0]]
            return [pair_sums(device, block, block, own, own, "product")]

        return Points(X, device.xp.concat(map_reduce(device, squares, range(0, X.shape[0], step))))

    def keys(self, device: Device, A: Points, B: Points, a: Array, b: Array) -> Array:
        xp, dots = device.xp, pair_sums(device, A.X, B.X, a, b, "product")
        # One rounding of an exact ratio, so that counts at equal angles tie exactly.
        ratio = dots * dots / device.take_rows(B.squares, b) / device.take_rows(A.squares, a)
        ratio = clip(device, ratio, high=1.0)
        return xp.where(dots == 0, 0.0, xp.where(dots > 0, -ratio, ratio))

    def distances(self, device: Device, keys: Array) -> Array:
        # `sign` would wait for a GPU in PyTorch.
        sizes = device.xp.sqrt(device.xp.abs(keys))
        return 1 + device.xp.where(keys < 0, -sizes, sizes)

    def embedded(self, device: Device, X: Array) -> Array:
        X = device.float64(keep_subnormals(device, X))
        lengths = device.xp.sqrt(row_squares(device, X))
        return X / device.xp.where(lengths > 0, lengths, 1.0)[:, None]

    def reach(self, device: Device, keys: Array) -> Array:
        return device.xp.sqrt(2 * self.distances(device, keys) + 1e-13)
