"""CUDA kernels for tensors, standing in for portable definitions."""

import torch
import triton
import triton.language as tl

from anyfit._backend.arrays import Array

TILE = 64


@triton.jit
def distance_tile(  # type: ignore[no-untyped-def]
    A, B, out, n_a, n_b, width, LARGEST: tl.constexpr, TILE: tl.constexpr
):
    """One tile of distances, held in registers. A and B are stored a column at a time."""
    i = tl.program_id(1) * TILE + tl.arange(0, TILE)
    k = tl.program_id(0) * TILE + tl.arange(0, TILE)
    left, right = A + i, B + k
    total = tl.zeros((TILE, TILE), dtype=out.dtype.element_ty)
    for _ in range(width):
        a = tl.load(left, mask=i < n_a, other=0.0)
        b = tl.load(right, mask=k < n_b, other=0.0)
        gap = tl.abs(a[:, None] - b[None, :])
        total = tl.maximum(total, gap) if LARGEST else total + gap
        left += n_a
        right += n_b
    inside = (i < n_a)[:, None] & (k < n_b)[None, :]
    tl.store(out + i.to(tl.int64)[:, None] * n_b + k[None, :], total, mask=inside)


def all_distances(A: Array, B: Array, largest: bool) -> Array:
    """Manhattan or Chebyshev distances from every row of A to every row of B."""
    (n_a, width), n_b = A.shape, B.shape[0]
    out = torch.empty((n_a, n_b), dtype=A.dtype, device=A.device)
    grid = (triton.cdiv(n_b, TILE), triton.cdiv(n_a, TILE))
    distance_tile[grid](A.T.contiguous(), B.T.contiguous(), out, n_a, n_b, width, largest, TILE)
    return out
