"""The array libraries that a benchmark can run on, and what their hardware can do."""

import ctypes
import functools
import os
import platform
import re
import statistics
import threading
import time
from pathlib import Path

import numpy as np
import psutil


class NumpyBackend:
    device = "cpu"

    def put(self, array):
        return array

    def get(self, array):
        return np.asarray(array)

    def wait(self):
        """Let queued work finish."""

    def hardware(self):
        cpuinfo = Path("/proc/cpuinfo")
        model = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
        return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores"

    def peak_bytes(self, work):
        """Run the work, and return how far the process's memory rose."""
        if platform.libc_ver()[0] == "glibc":
            # Memory that was freed but kept would be reused unseen.
            ctypes.CDLL(None).malloc_trim(0)
        process, done = psutil.Process(), threading.Event()
        readings = [process.memory_info().rss]

        def watch():
            while not done.wait(0.004):
                readings.append(process.memory_info().rss)

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            work()
        finally:
            done.set()
            watcher.join()
        return max(readings) - readings[0]

    def seconds(self, work):
        self.wait()
        start = time.perf_counter()
        work()
        self.wait()
        return time.perf_counter() - start

    def _probe(self, array):
        """The floor of the host is NumPy's, whichever library holds the data."""
        return array if self.device == "cpu" else self.put(array)

    @functools.cache  # noqa: B019 (one backend lives as long as the process)
    def operations_a_second(self, dtype):
        size = 2048 if self.device == "cpu" else 512
        # A card with slow float64 would take many seconds over the size that a fast one needs.
        while (
            (seconds := self._product_seconds(size, dtype)) < 0.01
            and self.device == "gpu"
            and size < 8192
        ):
            size *= 2
        return 2 * size**3 / seconds

    def _product_seconds(self, size, dtype):
        A, B = (self._probe(np.ones((size, size), dtype)) for _ in range(2))
        return min(self.seconds(lambda: A @ B) for _ in range(5))

    @functools.cached_property
    def bytes_a_second(self):
        A, v = (self._probe(np.ones(shape, "f4")) for shape in ((2**17, 1024), 1024))
        count = 1 if self.device == "cpu" else 8  # one pass on a GPU is too brief to time
        times = [self.seconds(lambda: [A @ v for _ in range(count)]) for _ in range(5)]
        return count * 2**29 / statistics.median(times)


class TorchBackend(NumpyBackend):
    def __init__(self):
        import torch

        self.torch = torch

    def put(self, array):
        if not isinstance(array, np.ndarray):
            parts = map(self.put, (array.indptr, array.indices, array.data))
            return self.torch.sparse_csr_tensor(*parts, array.shape, check_invariants=True)
        return self.torch.from_numpy(array).to("cpu" if self.device == "cpu" else "cuda")

    def get(self, array):
        return array.numpy(force=True) if self.torch.is_tensor(array) else np.asarray(array)


class TorchCudaBackend(TorchBackend):
    device = "gpu"

    def wait(self):
        self.torch.cuda.synchronize()

    def hardware(self):
        cuda = self.torch.cuda
        capability = "{}.{}".format(*cuda.get_device_capability())
        return (
            f"{cuda.get_device_name()} ({cuda.mem_get_info()[1] / 1e9:.0f} GB, compute capability "
            f"{capability}); {super().hardware()}"
        )

    def peak_bytes(self, work):
        self.torch.cuda.reset_peak_memory_stats()
        before = self.torch.cuda.memory_allocated()
        work()
        return self.torch.cuda.max_memory_allocated() - before

    def tensor(self, array):
        """The data as the PyTorch peers take it."""
        return self.torch.from_numpy(array).cuda()


class CupyBackend(TorchCudaBackend):
    """Our side runs on CuPy. The peers still run on PyTorch."""

    def __init__(self):
        import cupy

        super().__init__()
        self.cupy = cupy

    def put(self, array):
        return self.cupy.asarray(array)

    def get(self, array):
        return array.get() if isinstance(array, self.cupy.ndarray) else super().get(array)

    def peak_bytes(self, work):
        pool = self.cupy.get_default_memory_pool()
        pool.free_all_blocks()
        before = pool.total_bytes()
        return super().peak_bytes(work) + pool.total_bytes() - before


BACKENDS = {
    "numpy": NumpyBackend,
    "torch": TorchBackend,
    "torch-cuda": TorchCudaBackend,
    "cupy": CupyBackend,
}
