"""Wide data, through the products of its rows.

Under a penalty on |w|^2, the best w is a combination of the rows. So n rows pose a problem of n
unknowns, however many columns they have.
"""

from dataclasses import replace

from anyfit._backend import Array, DType, gram_matrix, map_reduce, n_threads, plus_diagonal
from anyfit._inputs.blocks import equal_spans
from anyfit._inputs.rows import Rows
from anyfit._solvers.factors import MOST_INFLATION, Factor, trusted_factor

# Smaller data is quick by any route.
_FEWEST_VALUES = 2**20
# The variance inflation up to which products in float32 leave four digits.
_MOST_NARROW_INFLATION = 100


def is_wide(rows: Rows) -> bool:
    in_memory = rows.resident and not rows.is_sparse
    large = rows.n_rows * rows.n_columns > _FEWEST_VALUES
    return in_memory and large and 2 <= rows.n_rows <= rows.n_columns / 2


class RowSpace:
    def __init__(self, rows: Rows) -> None:
        self.rows, self.device = rows.settled(), rows.device
        self.dtype = (
            self.device.xp.float64 if self.device.profile.float32_operand_error else rows.dtype
        )
        self._products: Array = None

    def products(self, dtype: DType) -> Array:
        """X X', summed over tiles of columns."""
        device, X = self.device, self.rows.X
        if self._products is None or self._products.dtype != dtype:
            n_rows, width = X.shape
            device.require_bytes(40.0 * n_rows**2, f"A fit to {n_rows:,} wide rows", "Use fewer.")
            tile = width if X.dtype == dtype else max(256, device.tile_bytes() // (32 * n_rows))
            # Each worker holds a sum and a product, and those must fit the budget.
            shared = 16 * n_rows**2 * n_threads(device) <= device.tile_bytes()
            spans = equal_spans(width, tile, n_threads(device) if shared else 1)
            self._products = map_reduce(
                device,
                lambda span: gram_matrix(device, device.cast(X[:, span], dtype).T),
                spans,
                parallel=shared,
            )
        return self._products

    def factor(self, diagonal: Array) -> Factor | None:
        """Of X X' plus a diagonal, in float32 while that will do; None if float64 will not."""
        device, wide = self.device, self.device.xp.float64
        matrix = plus_diagonal(device, self.products(self.dtype), device.cast(diagonal, self.dtype))
        most = MOST_INFLATION if self.dtype == wide else _MOST_NARROW_INFLATION
        factor = trusted_factor(device, matrix, most)
        if factor or self.dtype == wide:
            return factor
        self.dtype = wide
        return self.factor(diagonal)

    def combine(self, R: Array, dtype: DType = None) -> Array:
        """`R @ X`, from products in float64 unless told."""
        rows = replace(self.rows, y=R.T, dtype=dtype or self.device.xp.float64)
        height = rows.block_height(at_least=4 * R.shape[0])
        return rows.reduce(lambda block: block.combine(block.y.T), height=height)

    def times(self, W: Array) -> Array:
        """`X @ W.T`, in float64."""
        rows = self.rows.in_float64()
        return rows.map(lambda block: block.times(W).T, rows.block_height(at_least=4 * W.shape[0]))
