"""A simulated "cuda:0" for PyTorch's CPU build.

It refuses mixed devices, `.numpy()`, integer products and reads during a graph capture. It replays
graphs, runs out of memory, and models time. It has one queue, and no driver for Triton.
"""

import threading

from simulators.cuda.calls import Calls
from simulators.cuda.device import Device
from simulators.cuda.kernels import Kernels
from simulators.cuda.runtime import replace_runtime


def install():
    gpu = Device()
    replace_runtime(gpu)
    Kernels(gpu).__enter__()
    Calls(gpu).__enter__()
    start = threading.Thread._bootstrap_inner

    # PyTorch's modes belong to one thread, and a device to the whole process.
    def with_the_device(thread):
        with Kernels(gpu), Calls(gpu):
            start(thread)

    threading.Thread._bootstrap_inner = with_the_device
    return gpu
