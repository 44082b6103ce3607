"""Filters: cheap scores that rule rows out, and are never wrong to do so.

A filter scores a tile of queries against rows, and turns a distance into the highest score that a
row within that distance can have.
"""

import threading
from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np

from anyfit._backend import (
    Array,
    Device,
    DType,
    all_distances,
    clip,
    keep_subnormals,
    map_reduce,
    n_threads,
    row_squares,
)
from anyfit._backend.profile import Profile
from anyfit._inputs.blocks import equal_spans
from anyfit._inputs.rows import Rows
from anyfit.neighbors.metric import Minkowski

# cuBLAS may split a product's sums into slices and add those in float16 (split-K), by default and
# in both libraries. It does so to fill the card: we allow for slices as short as this,
_SHORTEST_SLICE = 64
# and for as many as bring the results up to this number, which is several times the largest card's.
_MOST_PARTIAL_SUMS = 2**24


class Probe(Protocol):
    """A filter, readied for one block of queries."""

    #: Whether its scores fall well short of the distances, so that its best rows may be poor.
    rough: bool

    def scores(self, queries: slice, span: slice) -> Array:
        """A row for each of some queries and a column for each row of the span."""

    def limits(self, reach: Array) -> Array:
        """For each query, the highest score of a row within `reach` of it, in float64."""


Filter = Callable[[Array], Probe]


class DirectProbe:
    """The distances themselves, in the data's precision."""

    rough = False

    def __init__(self, rows: Rows, p: float, queries: Array) -> None:
        self.rows, self.p = rows, p
        self.queries = queries if queries.dtype == rows.dtype else rows.device.float64(queries)

    def scores(self, queries: slice, span: slice) -> Array:
        device = self.rows.device
        X = device.cast(self.rows.X[span, :], self.queries.dtype)
        return all_distances(device, self.queries[queries, :], X, self.p)

    def limits(self, reach: Array) -> Array:
        xp, width = self.rows.device.xp, self.rows.n_columns
        error = (width + 8) * float(xp.finfo(self.queries.dtype).eps)
        # CuPy takes subnormal float32 values, and differences, for zero.
        lost = 4 * width * float(xp.finfo(self.rows.dtype).smallest_normal)
        return reach * (1 + error) + lost


class ProductFilter:
    """|q - x|^2 - |q|^2 = |x|^2 - 2 q.x, as one matrix product with a bound on its error.

    Points are centred, scaled, and pulled into a ball that the product's dtype can square, which
    lengthens no distance. With a `basis`, only those directions are kept, and the length of the
    rest: by Cauchy-Schwarz the score can only fall.
    """

    def __init__(
        self,
        rows: Rows,
        metric: Minkowski,
        frame: "Frame",
        dtype: DType,
        *,
        keeps_rows: bool = True,
        operand_error: float = 0.0,
        basis: Array = None,
    ) -> None:
        self.rows, self.metric, self.frame, self.dtype = rows, metric, frame, dtype
        self.keeps_rows, self.basis = keeps_rows, basis
        xp = rows.device.xp
        self.exact_dtype = xp.float64 if dtype == xp.float64 else xp.float32
        floats = xp.finfo(dtype)
        self.is_float16 = floats.bits == 16
        self.ball = 100.0 if self.is_float16 else float(floats.max) ** 0.4
        # Relative to |q|^2 + |x|^2. Sums lose up to an epsilon a term. Narrowing the operands and
        # the result loses two, and adding up to three slices of a split sum two more.
        self.error = (rows.n_columns + 8) * float(xp.finfo(self.exact_dtype).eps)
        if basis is not None:
            self.error *= 2
        self.error += 4 * (float(floats.eps) + operand_error)
        underflow = float(floats.smallest_normal) * (float(floats.eps) if self.is_float16 else 1)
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
            Z = clip(device, Z, -self.ball, self.ball)
            Z *= clip(device, self.ball / xp.sqrt(row_squares(device, Z)), high=1.0)[:, None]
            squares = row_squares(device, Z)
        if self.basis is not None:
            Z = Z @ self.basis
            rest = clip(device, squares - row_squares(device, Z), 0.0) + self.error * squares
            Z = xp.concat([Z, xp.sqrt(rest)[:, None]], axis=1)
        return Z, squares

    def with_column(self, Z: Array, column: Array | float) -> Array:
        """Z and one more column, padded with zeros to the width that tensor cores want."""
        device, (height, width) = self.rows.device, Z.shape
        padding = -(width + 1) % 8 if self.is_float16 else 0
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
        """Lift all rows once, if they are to be kept."""
        with self._lock:
            if self._lifted is None and self.keeps_rows:
                self._lifted = self.rows.map(lambda block: self._lift(block.X))

    def lifted(self, span: slice) -> Array:
        self.prepare()
        return self._lift(self.rows.X[span, :]) if self._lifted is None else self._lifted[span, :]


class _ProductProbe:
    def __init__(self, source: ProductFilter, queries: Array) -> None:
        self.source, self.rough = source, source.basis is not None
        Z, squares = source.coordinates(queries)
        self.squares = squares
        self.factors = source.with_column(-2 * Z, 1.0)
        self.offsets = source.slack - (1 - source.error) * source.rows.device.float64(squares)

    def scores(self, queries: slice, span: slice) -> Array:
        source, lifted = self.source, self.source.lifted(span)
        scores = self.factors[queries, :] @ lifted.T
        if source.is_float16:
            n_scores, width = scores.shape[0] * scores.shape[1], source.rows.n_columns
            n_slices = min(width // _SHORTEST_SLICE + 1, _MOST_PARTIAL_SUMS // n_scores)
            if n_slices > 3:
                squares = source.rows.device.cast(self.squares[queries], source.dtype)
                scores -= n_slices * 2.0**-10 * (squares[:, None] + lifted[:, width])
        return scores

    def limits(self, reach: Array) -> Array:
        return (reach * self.source.frame.scale) ** 2 + self.offsets


class Frame:
    """A centre and a scale, from a sample, that put nearly all rows within a length of 16."""

    def __init__(self, device: Device, sample: Array) -> None:
        self.device, xp = device, device.xp
        wide = sample[:: max(1, sample.shape[0] // 128), :]
        wide = device.float64(keep_subnormals(device, wide))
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
        Z = (X if narrow else device.float64(keep_subnormals(device, X))) - self.centre
        Z *= self.scale
        return device.cast(Z, dtype)


def product_filters(rows: Rows, metric: Minkowski, profile: Profile) -> list[Filter]:
    """Filters for the Euclidean distance, from the quickest to the sharpest."""
    device, xp = rows.device, rows.device.xp
    # A sum kept in float16 has no useful bound. In few columns, neighbours lie too close for it.
    half = profile.fast_float16 and not profile.float16_accumulation and rows.n_columns >= 8
    # A GPU's products are bound by their output, and gain little from fewer columns.
    projectable = not profile.wait and rows.n_columns >= 96 and rows.n_rows >= 4096
    sample = metric.embedded(
        device, rows.sample(2048 if projectable else rows.sample_size).block().X
    )
    frame = Frame(device, sample)
    in_dtype = partial(ProductFilter, rows, metric, frame)
    # What the filters keep comes to about one more copy of the rows.
    filters = [
        in_dtype(xp.float32, keeps_rows=not half, operand_error=profile.float32_operand_error),
        in_dtype(xp.float64, keeps_rows=False),
    ]
    if half:
        filters.insert(0, in_dtype(xp.float16))
    if projectable:
        basis = _principal_directions(
            device,
            frame.place(sample, xp.float32),
            max(rows.n_columns // 8, min(64, rows.n_columns // 3)),
        )
        if basis is not None:
            filters.insert(0, in_dtype(xp.float32, basis=basis))
    filters[0].prepare()
    return [*filters]


def _principal_directions(device: Device, Z: Array, count: int) -> Array | None:
    """Orthonormal directions that hold most of the sample's spread; None if no few do."""
    xp = device.xp
    Z = clip(device, Z, -100.0, 100.0)
    draws = np.random.default_rng(0).standard_normal((Z.shape[1], min(count, 256)))
    basis = device.put(draws, Z.dtype)
    parts = [Z[span, :] for span in equal_spans(Z.shape[0], Z.shape[0], n_threads(device))]

    def improved(basis: Array) -> Array:
        image = map_reduce(device, lambda part: part.T @ (part @ basis), parts)
        return device.cast(xp.linalg.qr(device.float64(image))[0], Z.dtype)

    for _ in range(3):
        basis = improved(basis)
    kept = xp.sum(row_squares(device, Z @ basis)) / xp.sum(row_squares(device, Z))
    return basis if float(kept) > 0.75 else None
