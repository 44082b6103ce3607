"""The simulated card and its counts. No part of CuPy."""

from dataclasses import dataclass, field

from simulators.counts import Counts
from simulators.gpu import Gpu


class OutOfMemoryError(MemoryError):
    pass


@dataclass
class CupyCounts(Counts):
    #: The most elements that one thread block reduced, in a reduction that left the card idle.
    serial: int = 0
    #: Elements sorted.
    sorted: int = 0
    #: Bytes of strided operands that were copied for a product.
    bytes_packed: int = 0
    #: Index arrays that were out of range, which CuPy wraps in silence.
    wrapped_indices: int = 0
    #: Times that the driver was asked for the free memory.
    memory_queries: int = 0
    #: Distinct kernels, each of which CuPy would compile on first use. Kept only `by_line`.
    kernels: set = field(default_factory=set, repr=False)


class Ledger(Gpu):
    Counts, OutOfMemoryError = CupyCounts, OutOfMemoryError


ledger = Ledger()
