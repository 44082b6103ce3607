"""A pretend "mps" device for PyTorch's CPU build: Apple's GPU, which has no float64.

It refuses float64, `.numpy()` and mixed devices. It counts nothing.
"""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

_ATTRIBUTES = {"device": torch.device("mps", 0), "is_mps": True, "is_cpu": False}


def _kind(place):
    return torch.device(place).type if isinstance(place, str | torch.device) else None


def _as(kind, tensor):
    if kind is MpsTensor and tensor.dtype in (torch.float64, torch.complex128):
        raise TypeError("The MPS framework does not support float64. Use float32 instead.")
    with torch._C.DisableTorchFunction():
        return torch.Tensor._make_subclass(kind, tensor.detach())


class MpsTensor(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if name == "__get__" and func.__self__.__name__ in _ATTRIBUTES:
            return _ATTRIBUTES[func.__self__.__name__]
        if name in ("numpy", "__array__", "__dlpack__") and not kwargs.get("force"):
            raise TypeError("can't convert mps:0 device type tensor to numpy.")
        with torch._C.DisableTorchFunction():
            tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
            if any(t.ndim and not isinstance(t, cls) for t in tensors):
                raise RuntimeError(f"Expected all tensors to be on the same device in {name}")
            if name == "cpu" or (name == "to" and "cpu" in map(_kind, args[1:])):
                return _as(torch.Tensor, args[0].clone())
            args = [a for a in args if name != "to" or _kind(a) is None]
            result = func(*args, **kwargs) if name != "to" or args[1:] or kwargs else args[0]
            if name == "numpy":
                return result.copy()
        return tree_map_only(torch.Tensor, lambda tensor: _as(cls, tensor), result)

    def __reduce_ex__(self, protocol):
        return _as, (MpsTensor, self.cpu())


class Mps(TorchFunctionMode):
    """Within this context, a tensor can be made on "mps" or moved there."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if name != "device" and _kind(kwargs.get("device")) == "mps":
            return _as(MpsTensor, func(*args, **{**kwargs, "device": "cpu"}))
        if name == "to" and len(args) == 2 and _kind(args[1]) == "mps":
            return args[0] if isinstance(args[0], MpsTensor) else _as(MpsTensor, args[0].clone())
        return func(*args, **kwargs)
