"""Rows of the kernel matrix, computed on the data's device and kept in a ring of bounded size."""

import numpy as np

from anyfit._backend import Array, Device, combine_chosen, map_reduce, n_threads, to_host
from anyfit._inputs.arrays import require_in_range
from anyfit._inputs.blocks import equal_spans
from anyfit.kernels import Kernel


class KernelRows:
    def __init__(self, device: Device, kernel: Kernel, prepared: Array, n_bytes: float) -> None:
        self.device, self.kernel, self.prepared = device, kernel, prepared
        n_rows, item = prepared.shape[0], device.xp.finfo(prepared.dtype).bits // 8
        # The columns are split so that a tile of new rows stays in the processor's cache.
        width = max(1, device.block_bytes() // (256 * item))
        self.spans = equal_spans(n_rows, width, n_threads(device) if width < n_rows else 1)
        self.capacity = min(n_rows, int(n_bytes // (n_rows * item)))
        self.stores = [
            device.empty((self.capacity, s.stop - s.start), prepared.dtype) for s in self.spans
        ]
        #: The slot that holds each row, or -1; and the reverse.
        self.slot_of, self.row_in = np.full(n_rows + 1, -1), np.full(self.capacity, -1)
        self.next_slot = 0

    def block(self, rows: Array) -> Array:
        """The kernel among some rows, on the host."""
        some = self.device.take_rows(self.prepared, self.device.put(rows))
        matrix = require_in_range(self.device, self.kernel.between(self.device, some, some))
        return np.require(to_host(matrix), requirements=["C", "W"])

    def combine(self, rows: Array, factors: Array) -> Array:
        """`factors @ K[rows]`, on the host."""
        device, dtype = self.device, self.prepared.dtype
        slots = self.slot_of[rows]
        held, new = slots >= 0, rows[slots < 0]
        old_slots, old_factors = device.put(slots[held]), device.put(factors[held], dtype)
        fresh = device.take_rows(self.prepared, device.put(new))
        new_factors, runs = device.put(factors[~held], dtype), self._admit(new)

        def of_span(number: int) -> list[Array]:
            store = self.stores[number]
            # The held rows are read first, since the new ones may overwrite them.
            total = device.float64(combine_chosen(device, old_factors, store, old_slots))
            if len(new):
                K = self.kernel.between(device, fresh, self.prepared[self.spans[number], :])
                total = total + device.float64(new_factors @ K)
                for source, target in runs:
                    store[target, :] = K[source, :]
            return [total]

        sums = device.xp.concat(map_reduce(device, of_span, range(len(self.spans))))
        return to_host(require_in_range(device, sums))

    def _admit(self, rows: Array) -> list[tuple[slice, slice]]:
        """Give rows the oldest slots. Returns runs of the rows, with the slots that they take."""
        rows, start = rows[: self.capacity], self.next_slot
        if not len(rows):
            return []
        slots = (start + np.arange(len(rows))) % self.capacity
        self.slot_of[self.row_in[slots]] = -1
        self.slot_of[rows], self.row_in[slots] = slots, rows
        self.next_slot = (start + len(rows)) % self.capacity
        first = min(len(rows), self.capacity - start)
        runs = [(slice(0, first), slice(start, start + first))]
        return runs + [(slice(first, len(rows)), slice(0, len(rows) - first))] * (first < len(rows))
