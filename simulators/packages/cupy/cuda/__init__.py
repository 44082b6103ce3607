"""Devices and memory. Streams are accepted and ignored."""

from contextlib import contextmanager, nullcontext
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

    def __init__(self):
        self._start = ledger.peak = ledger.allocated
        self._limit = 0

    def malloc(self, size):
        raise NotImplementedError("Arrays are allocated by NumPy, and only counted.")

    def set_limit(self, size=None, fraction=None):
        self._limit = int(fraction * ledger.capacity) if size is None else size

    def get_limit(self):
        return self._limit

    def used_bytes(self):
        return ledger.allocated

    def free_bytes(self):
        return 0

    def free_all_blocks(self):
        self._start = ledger.peak = ledger.allocated

    def total_bytes(self):
        return ledger.peak - self._start


default_pool = MemoryPool()
_allocators = [default_pool.malloc]


def get_allocator():
    return _allocators[-1]


@contextmanager
def using_allocator(allocator):
    _allocators.append(allocator)
    try:
        yield
    finally:
        _allocators.pop()


class Stream(nullcontext):
    def __init__(self, non_blocking=False):
        super().__init__(self)

    def synchronize(self):
        ledger.counts.wait()
