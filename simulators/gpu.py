"""What the two simulators share: a card, its memory, and counting."""

import contextlib
import weakref

from simulators.cards import CARDS


class Gpu:
    #: Set by each simulator: its kind of `Counts`, and what it raises when memory runs out.
    Counts = OutOfMemoryError = None

    def __init__(self):
        self.card, self.capacity = CARDS["h100"], 2 * 10**9
        self.allocated = self.peak = self._allocated_before = 0
        self.counts, self.is_counting = self.Counts(), False

    @contextlib.contextmanager
    def counting(self, by_line=False):
        if self.is_counting:
            raise RuntimeError("Counts do not nest.")
        self.counts, self.is_counting = self.Counts(by_line=by_line), True
        self._allocated_before = self.allocated
        try:
            yield self.counts
        finally:
            self.counts, self.is_counting = self.Counts(), False

    def allocate(self, holder, nbytes):
        """Count some bytes as device memory for as long as their holder lives."""
        if self.allocated + nbytes > self.capacity:
            raise self.OutOfMemoryError(
                f"CUDA out of memory: {nbytes:,} bytes wanted, with {self.allocated:,} of "
                f"{self.capacity:,} in use on a simulated {self.card.name}"
            )
        self.allocated += nbytes
        self.peak = max(self.peak, self.allocated)
        rise = self.allocated - self._allocated_before
        self.counts.peak_bytes = max(self.counts.peak_bytes, rise)
        weakref.finalize(holder, self._free, nbytes).atexit = False

    def _free(self, nbytes):
        self.allocated -= nbytes
