"""Filters: cheap scores that rule rows out, and are never wrong to do so.

A filter scores a tile of queries against rows, and turns a distance into the highest score that a
row within that distance can have.
"""

import threading
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from anyfit._backend import Array, Device, DType, all_distances, row_squares
from anyfit._inputs.rows import Rows
from anyfit.neighbors.metric import Minkowski


class Probe(Protocol):
    """A filter, readied for one block of queries."""

    #: Whether its scores fall well short of the distances, so that its best rows may be poor.
    rough: bool

    def scores(self, span: slice) -> Array:
        """A row for each query and a column for each row of the span."""

    def limits(self, reach: Array) -> Array:
        """For each query, the highest score of a row within `reach` of it, in float64."""


Filter = Callable[[Array], Probe]


class DirectProbe:
    """The distances themselves, in the data's precision."""

    rough = False

    def __init__(self, rows: Rows, p: float, queries: Array) -> None:
        self.rows, self.p = rows, p
        self.queries = queries if queries.dtype == rows.dtype else rows.device.float64(queries)

    def scores(self, span: slice) -> Array:
        device = self.rows.device
        X = device.cast(self.rows.X[span, :], self.queries.dtype)
        return all_distances(device, self.queries, X, self.p)

    def limits(self, reach: Array) -> Array:
        floats = self.rows.device.xp.finfo(self.queries.dtype)
        error = (self.rows.n_columns + 8) * float(floats.eps)
        return reach * (1 + error) + float(floats.smallest_normal)


class ProductFilter:
    """|q - x|^2 - |q|^2 = |x|^2 - 2 q.x, as one matrix product with a bound on its error.

    Points are centred, scaled, and pulled into a ball that the product's dtype can square, which
    lengthens no distance. With a `basis`, only those directions are kept, and the length of the
    rest: by Cauchy-Schwarz the score can only fall.
    """

    def __init__(
        self, rows: Rows, metric: Minkowski, frame: "Frame", dtype: DType, basis: Array = None
    ) -> None:
        self.rows, self.metric, self.frame, self.dtype = rows, metric, frame, dtype
        self.basis = basis
        device, xp = rows.device, rows.device.xp
        self.exact_dtype = xp.float64 if dtype == xp.float64 else xp.float32
        floats = xp.finfo(dtype)
        self.ball = 100.0 if floats.bits == 16 else float(floats.max) ** 0.4
        # Sums lose up to an epsilon a term. Narrowing the operands and the result loses a few.
        self.error = (rows.n_columns + 8) * float(xp.finfo(self.exact_dtype).eps)
        if basis is not None:
            self.error = 2 * self.error + 4 * device.profile.float32_operand_error
        self.error += 4 * float(floats.eps)
        underflow = float(floats.smallest_normal) * (float(floats.eps) if floats.bits == 16 else 1)
        self.slack = 8 * self.ball * rows.n_columns**0.5 * underflow
        self._lock = threading.Lock()
        self._lifted: Array = None

    def __call__(self, queries: Array) -> Probe:
        return _ProductProbe(self, queries)

    def coordinates(self, X: Array) -> tuple[Array, Array]:
        """The points that enter the product, and their squared lengths."""
        device, xp = self.rows.device, self.rows.device.xp
        Z = self.frame.place(self.metric.embedded(device, X), self.exact_dtype)
        squares = row_squares(device, Z)
        if not float(xp.max(squares)) <= self.ball**2:
            Z = xp.minimum(xp.maximum(Z, -self.ball), self.ball)
            Z *= xp.minimum(self.ball / xp.sqrt(row_squares(device, Z)), 1.0)[:, None]
            squares = row_squares(device, Z)
        if self.basis is not None:
            Z = Z @ self.basis
            rest = xp.maximum(squares - row_squares(device, Z), 0.0) + self.error * squares
            Z = xp.concat([Z, xp.sqrt(rest)[:, None]], axis=1)
        return Z, squares

    def with_column(self, Z: Array, column: Array | float) -> Array:
        """Z and one more column, padded with zeros to the width that tensor cores want."""
        device, (height, width) = self.rows.device, Z.shape
        padding = -(width + 1) % 8 if device.xp.finfo(self.dtype).bits == 16 else 0
        out = device.empty((height, width + 1 + padding), self.dtype)
        out[:, :width] = Z
        out[:, width] = column
        if padding:
            out[:, width + 1 :] = 0.0
        return out

    def _lift(self, X: Array) -> Array:
        Z, squares = self.coordinates(X)
        return self.with_column(Z, (1 - self.error) * squares)

    def prepare(self) -> None:
        """Lift all rows once, unless that takes more than one more copy of them."""
        with self._lock:
            if self._lifted is None and self.dtype != self.rows.device.xp.float64:
                self._lifted = self.rows.map(lambda block: self._lift(block.X))

    def lifted(self, span: slice) -> Array:
        self.prepare()
        return self._lift(self.rows.X[span, :]) if self._lifted is None else self._lifted[span, :]


class _ProductProbe:
    def __init__(self, source: ProductFilter, queries: Array) -> None:
        self.source, self.rough = source, source.basis is not None
        Z, squares = source.coordinates(queries)
        self.factors = source.with_column(-2 * Z, 1.0)
        self.offsets = source.slack - (1 - source.error) * source.rows.device.float64(squares)

    def scores(self, span: slice) -> Array:
        return self.factors @ self.source.lifted(span).T

    def limits(self, reach: Array) -> Array:
        return (reach * self.source.frame.scale) ** 2 + self.offsets


class Frame:
    """A centre and a scale, from a sample, that put nearly all rows within a length of 16."""

    def __init__(self, device: Device, sample: Array) -> None:
        self.device, xp = device, device.xp
        wide = device.float64(sample[:: max(1, sample.shape[0] // 128), :])
        # The median is not dragged away by a stray value, which would cost every row its digits.
        self.centre = device.cast(
            xp.sort(wide, axis=0, stable=False)[wide.shape[0] // 2, :], sample.dtype
        )
        lengths = xp.sort(row_squares(device, wide - self.centre))
        typical = float(lengths[lengths.shape[0] * 49 // 50]) or float(lengths[-1]) or 1.0
        self.scale = 16 / typical**0.5

    def place(self, X: Array, dtype: DType) -> Array:
        """Centre before narrowing, so that an offset costs no digits."""
        device = self.device
        narrow = dtype == device.xp.float32 and 1e-25 < self.scale < 1e25
        Z = (X if narrow else device.float64(X)) - self.centre
        Z *= self.scale
        return device.cast(Z, dtype)


def product_filters(rows: Rows, metric: Minkowski) -> list[Any]:
    """Filters for the Euclidean distance, from the quickest to the sharpest."""
    device, xp = rows.device, rows.device.xp
    half = device.profile.fast_float16
    # Half-precision products are bound by their output, and gain nothing from fewer columns.
    projectable = not half and rows.n_columns >= 96 and rows.n_rows >= 4096
    sample = metric.embedded(
        device, rows.sample(2048 if projectable else rows.sample_size).block().X
    )
    frame = Frame(device, sample)
    dtypes = [xp.float16 if half else xp.float32, xp.float64]
    filters = [ProductFilter(rows, metric, frame, dtype) for dtype in dtypes]
    if projectable:
        basis = _principal_directions(
            device,
            frame.place(sample, xp.float32),
            max(rows.n_columns // 8, min(64, rows.n_columns // 3)),
        )
        if basis is not None:
            filters.insert(0, ProductFilter(rows, metric, frame, xp.float32, basis))
    filters[0].prepare()
    return filters


def _principal_directions(device: Device, Z: Array, count: int) -> Array | None:
    """Orthonormal directions that hold most of the sample's spread; None if no few do."""
    xp = device.xp
    Z = xp.minimum(xp.maximum(Z, -100.0), 100.0)
    draws = np.random.default_rng(0).standard_normal((Z.shape[1], min(count, 256)))
    basis = device.put(draws, Z.dtype)
    for _ in range(3):
        basis = device.cast(xp.linalg.qr(device.float64(Z.T @ (Z @ basis)))[0], Z.dtype)
    kept = xp.sum(row_squares(device, Z @ basis)) / xp.sum(row_squares(device, Z))
    return basis if float(kept) > 0.75 else None
