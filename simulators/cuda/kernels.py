"""ATen's side of PyTorch: where results live, what CUDA refuses, and when the host must wait."""

import functools

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from simulators import cards
from simulators.cuda import costs
from simulators.cuda.products import PRODUCTS, computed
from simulators.cuda.tensors import on_device, size, tensors_in

_NO_KERNEL = {
    "empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided", "_unsafe_view",
    "lift_fresh", "_sparse_compressed_tensor_unsafe", "sparse_compressed_tensor", "promote_types",
    "sym_size", "resize_",
}  # fmt: skip
#: The host must wait for these, since their result decides a shape, an error or a Python value.
_WAITS = {
    "_local_scalar_dense", "nonzero", "_unique2", "unique_dim", "unique_consecutive",
    "masked_select", "bincount", "equal", "allclose", "_linalg_check_errors", "repeat_interleave",
    "_linalg_eigh", "_linalg_svd", "is_nonzero",
}  # fmt: skip


@functools.cache
def _describe(func):
    """An operation's name, whether it starts a kernel, and whether it takes host tensors."""
    name = func.overloadpacket.__name__
    mixes = name in ("copy_", "index") or name.startswith(("index_put", "_index_put"))
    return name, not (func.is_view or name in _NO_KERNEL), mixes


class Kernels(TorchDispatchMode):
    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    @classmethod
    def _should_skip_dynamo(cls):
        """Nothing here is compiled, so PyTorch's guard against that would only slow each call."""
        return False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunction():
            return self.call(func, args, kwargs or {})

    def call(self, func, args, kwargs):
        gpu, inputs = self.gpu, tensors_in(args)
        if kwargs:
            inputs += tensors_in([value for key, value in kwargs.items() if key != "out"])
        on_host = [tensor for tensor in inputs if not on_device(tensor)]
        if len(on_host) == len(inputs) and not gpu.thread.creating:
            return func(*args, **kwargs)
        name, is_kernel, mixes = _describe(func)
        strays = [tensor for tensor in on_host if tensor.ndim]
        if strays and not mixes:
            raise RuntimeError(
                f"Expected all tensors to be on the same device, but found cuda:0 and cpu in {name}"
            )
        if name in PRODUCTS and not inputs[0].is_floating_point():
            raise RuntimeError(f'"{name}_cuda" not implemented for {inputs[0].dtype}')
        masked = "index" in name and any(t.dtype == torch.bool for t in tensors_in(args[1:2]))
        waits, graph = name in _WAITS or strays or masked, gpu.capture
        if graph is not None:
            if waits:
                gpu.wait()
            graph.remember(func, args, kwargs)

        result = computed(gpu.card, func, name, args, kwargs)
        outputs = tensors_in(result)
        if name != "copy_":
            for tensor in outputs:
                gpu.place(tensor)
        if graph is not None or gpu.is_counting:
            is_kernel = is_kernel and any(tensor.numel() for tensor in outputs)
            cost = costs.seconds(gpu.card, name, inputs, outputs) if is_kernel else 0.0
            if graph is not None:
                graph.steps.append((func, name, args, kwargs, outputs, cost))
            elif is_kernel:
                gpu.counts.launch(name, cost)
            else:
                gpu.counts.host += cards.VIEW
        if waits:
            gpu.wait(**{"up" if on_device(inputs[0]) else "down": sum(map(size, strays))})
        return result
