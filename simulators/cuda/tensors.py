"""Finding tensors among arguments, and telling where each one lives."""

import torch


def tensors_in(value):
    if isinstance(value, torch.Tensor):
        return [value]
    found = []
    if isinstance(value, list | tuple):
        for part in value:
            if isinstance(part, torch.Tensor):
                found.append(part)
            elif isinstance(part, list | tuple):
                found += tensors_in(part)
    return found


def holder(tensor):
    """What views of one array share."""
    return tensor.untyped_storage() if tensor.layout is torch.strided else tensor


def on_device(tensor):
    return getattr(holder(tensor), "on_device", False)


def size(tensor):
    """The bytes that reading a tensor touches."""
    if tensor.layout is not torch.strided:
        return tensor._nnz() * (tensor.element_size() + 4)
    count = 1
    for length, stride in zip(tensor.shape, tensor.stride(), strict=True):
        count *= length if stride or not length else 1
    return count * tensor.element_size()
