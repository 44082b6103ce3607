"""Matrix products, with the precision that a card and PyTorch's switches give them."""

import torch

PRODUCTS = {"mm", "addmm", "bmm", "baddbmm", "mv", "addmv", "dot", "addmm_"}
#: A tensor core adds this many terms before it rounds.
_DEPTH = 16


def computed(card, func, name, args, kwargs):
    """The result of any ATen operation."""
    if name not in PRODUCTS:
        return func(*args, **kwargs)
    *added, left, right = (a for a in args if isinstance(a, torch.Tensor))
    switches, dense = torch.backends.cuda.matmul, left.layout == right.layout == torch.strided
    if not dense or left.dtype != right.dtype:
        return func(*args, **kwargs)
    if left.dtype == torch.float32 and card.has_tf32 and switches.fp32_precision == "tf32":
        return func(*added, _tf32(left), _tf32(right), **kwargs)
    if left.element_size() != 2:
        return func(*args, **kwargs)

    dtype = next((a for a in args if isinstance(a, torch.dtype)), left.dtype)
    if left.dtype == torch.float16 and switches.allow_fp16_accumulation:
        if dtype != torch.float16:
            raise RuntimeError("A float32 result is not supported with allow_fp16_accumulation")
        result = _summed_in_float16(left.float(), right.float())
    else:
        result = left.float() @ right.float()
    if added:
        result *= kwargs.get("alpha", 1)
        if beta := kwargs.get("beta", 1):
            result += beta * added[0].float()
    out = added[0] if name.endswith("_") else kwargs.get("out")
    return result.to(dtype) if out is None else out.resize_(result.shape).copy_(result)


def _tf32(tensor):
    """Ten bits of each fraction. Cutting off the rest is the worst that a card may do."""
    return (tensor.view(torch.int32) & -(2**13)).view(torch.float32)


def _summed_in_float16(left, right):
    total, inner = 0.0, max(right.ndim - 2, 0)
    for a, b in zip(left.split(_DEPTH, -1), right.split(_DEPTH, inner), strict=True):
        total = (a @ b + total).half()
    return total.float()
