"""Rows of the kernel matrices of a batch of problems, kept in a ring of bounded size.

They are computed on the data's device, for all the problems in one stack of products.
"""

from collections.abc import Sequence

import numpy as np

from anyfit._backend import (
    HOST,
    Array,
    Device,
    combine_chosen,
    map_reduce,
    n_threads,
    name_of,
    put_together,
    to_host,
)
from anyfit._inputs.arrays import require_in_range
from anyfit._inputs.blocks import equal_spans
from anyfit.kernels import Kernel


class KernelRows:
    """Problem p's matrix is the kernel between `prepared[rows[p]]` and `prepared[columns[p]]`.

    A call names some of the problems, and at most `height` rows of each. It answers on the host.
    """

    def __init__(
        self,
        device: Device,
        kernel: Kernel,
        prepared: Array,
        rows: Sequence[Array],
        columns: Sequence[Array],
        height: int,
        n_bytes: float,
    ) -> None:
        self.device, self.kernel, self.prepared = device, kernel, prepared
        self.rows, self.columns, self.height = _padded(rows), _padded(columns), height
        self.lengths = [len(own) for own in columns]
        count, n_columns = self.columns.shape
        item = device.xp.finfo(prepared.dtype).bits // 8
        # The columns are split so that a tile of new rows stays in the processor's cache, and its
        # few temporaries within a quarter of the budget.
        most = min(
            4 * device.block_bytes() * height // max(height, 1024), device.tile_bytes() // 12
        )
        width = max(1, most // (count * height * item))
        self.spans = equal_spans(n_columns, width, n_threads(device) if width < n_columns else 1)
        self.capacity = min(self.rows.size, int(n_bytes // (n_columns * item)))
        self.stores = [
            device.empty((self.capacity, s.stop - s.start), prepared.dtype) for s in self.spans
        ]
        #: The slot that holds each entry of `rows`, or -1; and the reverse.
        self.slot_of, self.row_in = np.full(self.rows.size + 1, -1), np.full(self.capacity, -1)
        self.next_slot = 0
        #: The problems last named, and their columns for each span.
        self.named: Sequence[int] = []
        self.operands: list[Array] = []

    def blocks(
        self, numbers: Sequence[int], left: Sequence[Array], right: Sequence[Array]
    ) -> list[Array]:
        """For each problem, the kernel between two sets of its rows."""
        device, problems = self.device, np.array(numbers)[:, None]
        sides = [self.rows[problems, _padded(side)] for side in (left, right)]
        positions = device.put(np.concatenate([side.ravel() for side in sides]))
        both, cut = device.take_rows(self.prepared, positions), sides[0].size
        A, B = (self._stacked(part, len(numbers)) for part in (both[:cut, :], both[cut:, :]))

        def of_span(span: slice) -> list[Array]:
            return [self.kernel.between_stacks(device, A[:, span, :], B)]

        shares = min(n_threads(device), len(self.spans))
        stack = self._joined(
            map_reduce(device, of_span, equal_spans(A.shape[1], A.shape[1], shares))
        )
        return [K[: len(a), : len(b)] for K, a, b in zip(stack, left, right, strict=True)]

    def combine(
        self, numbers: Sequence[int], rows: Sequence[Array], factors: Sequence[Array]
    ) -> list[Array]:
        """`factors @ K[rows]` for each problem."""
        device, xp, count = self.device, self.device.xp, len(numbers)
        operands = self._operands(numbers)
        keys = [
            own + number * self.rows.shape[1] for number, own in zip(numbers, rows, strict=True)
        ]
        held = [self.slot_of[own] >= 0 for own in keys]
        absent = [~mask for mask in held]
        slots = np.maximum(self.slot_of[_padded(keys, held, -1)], 0)
        new = _padded(keys, absent, -1)
        dtype = name_of(self.prepared.dtype)
        old_slots, positions, old_factors, new_factors = put_together(
            device,
            slots,
            self.rows.ravel()[new.ravel()],
            *(_padded(factors, masks).astype(dtype) for masks in (held, absent)),
        )
        fresh = self._stacked(device.take_rows(self.prepared, positions), count)
        any_held = any(mask.any() for mask in held)
        runs = None if any_held and new.max() < 0 else self._admit(new.ravel())

        def of_span(number: int) -> tuple[Array, Array]:
            """The sums over a span of columns, and the new rows there."""
            parts, K = [], None
            if any_held:
                parts.append(combine_chosen(device, old_factors, self.stores[number], old_slots))
            if runs is not None:
                K = self.kernel.between_stacks(device, fresh, operands[number])
                parts.append((new_factors[:, None, :] @ K)[:, 0, :])
            return sum(parts[1:], parts[0]), K

        def stored(number: int, total: Array, K: Array) -> list[Array]:
            """After the held rows have been read, since the new ones may overwrite them."""
            for source, target in runs or ():
                self.stores[number][target, :] = xp.reshape(K, (-1, K.shape[-1]))[source, :]
            return [total]

        if len(self.spans) == 1:
            # Read first, so that a GPU stores the rows while the host goes on.
            total, K = of_span(0)
            (sums,) = stored(0, to_host(total), K)
        else:
            numbered = range(len(self.spans))
            sums = self._joined(map_reduce(device, lambda k: stored(k, *of_span(k)), numbered))
        require_in_range(HOST, sums)
        return [own[: self.lengths[number]] for number, own in zip(numbers, sums, strict=True)]

    def _joined(self, tiles: list[Array]) -> Array:
        return to_host(self.device.xp.concat(tiles, axis=1) if len(tiles) > 1 else tiles[0])

    def _stacked(self, rows: Array, count: int) -> Array:
        return self.device.xp.reshape(rows, (count, -1, rows.shape[1]))

    def _operands(self, numbers: Sequence[int]) -> list[Array]:
        """The problems' columns as prepared rows, gathered again whenever one has finished."""
        if numbers == self.named:
            return self.operands
        device, columns = self.device, self.columns[numbers]
        self.named, self.operands = numbers, []
        if np.array_equal(columns, np.arange(self.prepared.shape[0])[None]):
            self.operands = [self.prepared[None, span, :] for span in self.spans]
        else:
            parts = put_together(device, *(columns[:, span].ravel() for span in self.spans))
            self.operands = [
                self._stacked(device.take_rows(self.prepared, part), len(numbers)) for part in parts
            ]
        return self.operands

    def _admit(self, rows: Array) -> list[tuple[slice, slice]]:
        """Give rows the oldest slots. Returns runs of the rows, with the slots that they take."""
        rows, start = rows[: self.capacity], self.next_slot
        if not len(rows):
            return []
        slots = (start + np.arange(len(rows))) % self.capacity
        self.slot_of[self.row_in[slots]] = -1
        self.slot_of[rows], self.row_in[slots] = slots, rows
        self.slot_of[-1] = -1  # padding
        self.next_slot = (start + len(rows)) % self.capacity
        first = min(len(rows), self.capacity - start)
        runs = [(slice(0, first), slice(start, start + first))]
        return runs + [(slice(first, len(rows)), slice(0, len(rows) - first))] * (first < len(rows))


def _padded(vectors: Sequence[Array], masks: Sequence[Array] = (), fill: int = 0) -> Array:
    """The vectors, or their masked entries, as the rows of a matrix with at least one column."""
    if masks:
        vectors = [vector[mask] for vector, mask in zip(vectors, masks, strict=True)]
    if len(vectors) == 1 and len(vectors[0]):
        return vectors[0][None, :]
    matrix = np.full((len(vectors), max(1, *map(len, vectors))), fill, vectors[0].dtype)
    for row, vector in zip(matrix, vectors, strict=True):
        row[: len(vector)] = vector
    return matrix
