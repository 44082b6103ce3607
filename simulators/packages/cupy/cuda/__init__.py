"""Devices and memory. Streams are accepted and ignored."""

from contextlib import nullcontext
from types import SimpleNamespace

from cupy._ledger import OutOfMemoryError, ledger
from cupy.cuda.device import Device, current  # noqa: F401


def _mem_info():
    ledger.counts.memory_queries += 1
    return ledger.capacity - ledger.allocated, ledger.capacity


runtime = SimpleNamespace(getDevice=current, getDeviceCount=lambda: 2, memGetInfo=_mem_info)
memory = SimpleNamespace(OutOfMemoryError=OutOfMemoryError)


class MemoryPool:
    """Holds nothing back, so it never fragments. Its total is the peak since it was made."""

    malloc = None

    def __init__(self):
        self._start = ledger.peak = ledger.allocated

    def free_bytes(self):
        return 0

    def total_bytes(self):
        return ledger.peak - self._start


def using_allocator(_):
    return nullcontext()


class Stream(nullcontext):
    def __init__(self, non_blocking=False):
        super().__init__(self)

    def synchronize(self):
        ledger.counts.wait()
