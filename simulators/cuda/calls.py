"""Python's side of PyTorch: devices as arguments and attributes, and the ways off the device."""

import time

import torch
from torch.overrides import TorchFunctionMode

from simulators import dlpack
from simulators.cuda.tensors import on_device

_ATTRIBUTES = {"device": torch.device("cuda", 0), "is_cuda": True, "is_cpu": False}
_CONVERSIONS = {"tensor", "as_tensor", "asarray"}
_MOVES = {"to", "cuda", "cpu", *_CONVERSIONS}
_FROM_HOST_DATA = {"new_tensor", *_CONVERSIONS}
_EXPORTS = {"numpy", "__array__", "tolist", "__dlpack__", "__dlpack_device__"}


def _is_cuda(place):
    if isinstance(place, str | torch.device):
        return torch.device(place).type == "cuda"
    return type(place) is int


class Calls(TorchFunctionMode):
    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_function__(self, func, types, args=(), kwargs=None):
        gpu = self.gpu
        gpu.count_host_code()
        try:
            return self.call(func, args, kwargs or {})
        finally:
            gpu.returned_at = time.perf_counter()

    def call(self, func, args, kwargs):
        name = getattr(func, "__name__", "")
        if name == "__get__":
            key = getattr(func.__self__, "__name__", "")
            return _ATTRIBUTES[key] if key in _ATTRIBUTES and on_device(args[0]) else func(*args)
        if name in _MOVES and args and isinstance(args[0], torch.Tensor):
            return self.move(func, name, *args, **kwargs)
        if name in _EXPORTS and on_device(args[0]):
            return self.export(func, name, *args, **kwargs)
        if "device" in kwargs and name != "device" and _is_cuda(kwargs["device"]):
            return self.create(func, name, args, {**kwargs, "device": "cpu"})
        if name == "one_hot" and on_device(args[0]):  # makes its result out of the modes' sight
            return self.create(func, name, args, kwargs)
        return func(*args, **kwargs)

    def move(self, func, name, tensor, /, *args, device=None, **kwargs):
        here = on_device(tensor)
        places = [_is_cuda(a) for a in (*args, device) if isinstance(a, str | torch.device)]
        places += [on_device(a) for a in args if isinstance(a, torch.Tensor)]
        there = name == "cuda" if name in ("cuda", "cpu") else next(iter(places), here)
        moved = tensor if there == here else self.gpu.transfer(tensor, there)
        rest = [a for a in args if not isinstance(a, str | torch.device)]
        if name in ("cuda", "cpu") or not (rest or kwargs):
            return moved
        return func(moved, *rest, **kwargs)

    def export(self, func, name, tensor, /, *args, **kwargs):
        if name == "__dlpack_device__":
            return dlpack.CUDA, 0
        if name == "__dlpack__" and tuple(kwargs.get("dl_device") or ()) != (dlpack.CPU, 0):
            with torch._C._DisableTorchDispatch():
                return dlpack.Capsule(tensor.numpy(), 0)
        if name in ("numpy", "__array__") and not kwargs.get("force"):
            raise TypeError(
                "can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first."
            )
        return func(self.gpu.transfer(tensor, False), *args, **kwargs)

    def create(self, func, name, args, kwargs):
        if name in _FROM_HOST_DATA:
            return self.gpu.transfer(func(*args, **kwargs), True)
        self.gpu.thread.creating = True
        try:
            return func(*args, **kwargs)
        finally:
            self.gpu.thread.creating = False
