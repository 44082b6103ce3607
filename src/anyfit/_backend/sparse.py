"""One sparse matrix type for every library."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import scipy.sparse

from anyfit._backend.arrays import Array, to_host
from anyfit._backend.device import Device
from anyfit._backend.dispatch import COMPILED_WORK, Operation
from anyfit._backend.numpy_device import read_only


@dataclass(frozen=True)
class Sparse:
    """Compressed rows with no repeated entry. Row i is `values[starts[i]:starts[i + 1]]`."""

    device: Device
    values: Array
    columns: Array
    starts: Array
    shape: tuple[int, int]

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    @cached_property
    def native(self) -> Any:
        """The library's own sparse matrix."""
        return csr_matrix(self.device, self.values, self.columns, self.starts, self.shape)

    @cached_property
    def transposed(self) -> Any:
        return csr_transpose(self.device, self.native)

    def times_rows(self, W: Array) -> Array:
        """`W @ X.T`."""
        return sparse_times_rows(self.device, W, self)

    def combine_rows(self, R: Array) -> Array:
        """`R @ X`."""
        return sparse_combine_rows(self.device, R, self)

    def dense(self) -> Array:
        return csr_to_dense(self.device, self.native)

    def with_values(self, values: Array) -> "Sparse":
        return replace(self, values=values)

    def spread(self, by_column: Array) -> Array:
        """For each stored value, the entry of its column."""
        device = self.device
        return device.take_rows(by_column, device.cast(self.columns, device.xp.int64))

    def float64_on(self, device: Device) -> "Sparse":
        """The matrix on another device, in float64: it is never centred, so it needs the digits."""
        columns, starts = device.put(self.columns), device.put(self.starts)
        return Sparse(
            device, device.put(self.values, device.xp.float64), columns, starts, self.shape
        )

    def row_span(self, start: int, stop: int) -> "Sparse":
        if stop - start == self.shape[0]:
            return self
        stored = slice(int(self.starts[start]), int(self.starts[stop]))
        starts = self.starts[start : stop + 1] - stored.start
        shape = (stop - start, self.shape[1])
        return Sparse(self.device, self.values[stored], self.columns[stored], starts, shape)

    def take_rows(self, rows: Array) -> "Sparse":
        device, xp = self.device, self.device.xp
        starts = device.cast(self.starts, xp.int64)
        first = device.take_rows(starts, rows)
        new_starts = xp.cumulative_sum(
            device.take_rows(starts, rows + 1) - first, include_initial=True
        )
        positions = device.arange(int(new_starts[-1]))
        owners = xp.searchsorted(new_starts, positions, side="right") - 1
        positions = positions + device.take_rows(first - new_starts[:-1], owners)
        return Sparse(
            device,
            device.take_rows(self.values, positions),
            device.take_rows(self.columns, positions),
            device.cast(new_starts, self.starts.dtype),
            (rows.shape[0], self.shape[1]),
        )


@Operation
def csr_matrix(
    device: Device, values: Array, columns: Array, starts: Array, shape: tuple[int, int]
) -> Any:
    """The library's own sparse matrix, or SciPy's for a library that has none."""
    return scipy.sparse.csr_array(tuple(map(to_host, (values, columns, starts))), shape=shape)


@Operation
def csr_transpose(device: Device, matrix: Any) -> Any:
    return matrix.T


@Operation
def csr_matmul(device: Device, matrix: Any, dense: Array) -> Array:
    return device.put(matrix @ to_host(dense))


@Operation
def csr_to_dense(device: Device, matrix: Any) -> Array:
    return device.put(matrix.toarray())


@Operation
def sparse_times_rows(device: Device, W: Array, X: Sparse) -> Array:
    return device.copy(csr_matmul(device, X.native, W.T).T)


@sparse_times_rows.register("numpy")
def _(device: Device, W: Array, X: Sparse) -> Array:
    if len(X.values) < COMPILED_WORK // 4:
        return sparse_times_rows.portable(device, W, X)
    from anyfit._backend.loops import products

    return products.sparse_times(*map(read_only, (W, X.values, X.columns, X.starts)))


@Operation
def sparse_combine_rows(device: Device, R: Array, X: Sparse) -> Array:
    return csr_matmul(device, X.transposed, R.T).T


@sparse_combine_rows.register("numpy")
def _(device: Device, R: Array, X: Sparse) -> Array:
    if len(X.values) < COMPILED_WORK // 4:
        return sparse_combine_rows.portable(device, R, X)
    from anyfit._backend.loops import products

    parts = map(read_only, (R, X.values, X.columns, X.starts))
    return products.sparse_combine(*parts, X.shape[1])
