"""The device's state: what is placed on it, what is being captured, and copies to and from it."""

import contextlib
import threading
import time
import weakref

import torch

from simulators.cuda.clock import TimedCounts
from simulators.cuda.tensors import holder, size
from simulators.gpu import Gpu


class _Thread(threading.local):
    #: Whether the call in progress asked for its result on the device.
    creating = False
    #: The graph that this thread is capturing.
    capture = None


class Device(Gpu):
    Counts, OutOfMemoryError = TimedCounts, torch.OutOfMemoryError
    memory_fraction = 1.0

    def __init__(self):
        super().__init__()
        self.thread, self.returned_at = _Thread(), time.perf_counter()
        #: The graph that any thread is capturing, and all that hold a recording.
        self.capturing, self.graphs = None, weakref.WeakSet()
        #: Each stream that has been captured on, for which cuBLAS keeps a workspace for good.
        self.capture_streams = set()

    @property
    def capture(self):
        return self.thread.capture

    @contextlib.contextmanager
    def counting(self, by_line=False):
        with super().counting(by_line) as counts:
            self.returned_at = time.perf_counter()
            yield counts
            self.count_host_code()

    def count_host_code(self):
        """Charge the time since the last call of PyTorch returned."""
        if self.is_counting:
            self.counts.host_code(time.perf_counter() - self.returned_at)

    @contextlib.contextmanager
    def unobserved(self):
        """Plain PyTorch on the CPU, at no cost."""
        self.count_host_code()
        try:
            with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
                yield
        finally:
            self.returned_at = time.perf_counter()

    def place(self, tensor):
        memory = holder(tensor)
        if not getattr(memory, "on_device", False):
            self.allocate(memory, size(tensor) if memory is tensor else memory.nbytes())
            memory.on_device = True
        return tensor

    def wait(self, up=0, down=0):
        if self.capture is not None:
            raise RuntimeError("CUDA error: operation not permitted when stream is capturing")
        self.counts.wait(up, down)

    def transfer(self, tensor, to_device):
        with torch._C._DisableTorchDispatch():
            twin = tensor.clone()
        self.wait(**{"up" if to_device else "down": size(tensor)})
        return self.place(twin) if to_device else twin
