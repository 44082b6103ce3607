"""The functions of `torch.cuda`, and `from_dlpack`, answered by the simulated device."""

import contextlib
from types import SimpleNamespace

import torch

from simulators import dlpack
from simulators.cuda.graphs import Graph


class Stream(contextlib.nullcontext):
    """There is one queue, so mistakes between streams go unseen."""

    def __init__(self, *args, **kwargs):
        super().__init__(self)

    def wait_stream(self, other):
        pass

    def synchronize(self):
        torch.cuda.synchronize()


def replace_runtime(gpu):
    host_from_dlpack = torch.from_dlpack

    def from_dlpack(source, **options):
        if not hasattr(source, "__dlpack__") or source.__dlpack_device__()[0] != dlpack.CUDA:
            return host_from_dlpack(source, **options)
        capsule = source.__dlpack__()
        if capsule.device != 0:
            raise RuntimeError("CUDA error: invalid device ordinal")
        with gpu.unobserved():
            tensor = gpu.place(torch.from_numpy(capsule.values))
        return torch.asarray(tensor, **options)

    def properties(*_):
        major, minor = gpu.card.capability
        return SimpleNamespace(
            name=gpu.card.name, major=major, minor=minor, total_memory=gpu.capacity
        )

    torch.from_dlpack = torch.utils.dlpack.from_dlpack = from_dlpack
    vars(torch.cuda).update(
        is_available=lambda: True,
        device_count=lambda: 1,
        current_device=lambda: 0,
        get_device_name=lambda *_: f"simulated {gpu.card.name}",
        get_device_capability=lambda *_: gpu.card.capability,
        get_device_properties=properties,
        is_bf16_supported=lambda *_, **__: True,
        is_current_stream_capturing=lambda: gpu.capture is not None,
        device=Stream,
        stream=Stream,
        Stream=Stream,
        current_stream=Stream,
        synchronize=lambda *_: gpu.wait(),
        empty_cache=lambda: None,
        mem_get_info=lambda *_: (gpu.capacity - gpu.allocated, gpu.capacity),
        get_per_process_memory_fraction=lambda *_: gpu.memory_fraction,
        set_per_process_memory_fraction=lambda share, *_: setattr(gpu, "memory_fraction", share),
        memory_allocated=lambda *_: gpu.allocated,
        memory_reserved=lambda *_: gpu.allocated,
        max_memory_allocated=lambda *_: gpu.peak,
        reset_peak_memory_stats=lambda *_: setattr(gpu, "peak", gpu.allocated),
        CUDAGraph=lambda: Graph(gpu),
        graph=lambda graph, pool=None, stream=None, **options: graph.capturing(stream),
    )
