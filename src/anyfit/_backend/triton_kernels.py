"""CUDA kernels for tensors, standing in for portable definitions."""

import functools
import logging
import subprocess

import torch
import triton
import triton.language as tl

from anyfit._backend.arrays import Array
from anyfit._backend.device import Device

TILE = 64
# What Triton raises without a C compiler, Python's headers, libcuda, or support for the card.
_SETUP_ERRORS = (
    AssertionError,
    ImportError,
    OSError,
    RuntimeError,
    subprocess.CalledProcessError,
    triton.TritonError,
)


@triton.jit
def empty_kernel(unused):  # type: ignore[no-untyped-def]
    pass


@functools.cache
def can_launch(device: Device) -> bool:
    """Tried on an empty kernel, so that an error in a real one is never taken for a bad setup."""
    try:
        empty_kernel[(1,)](0)
    except _SETUP_ERRORS as error:
        logging.getLogger("anyfit").warning(
            "Triton cannot run on %s, so Manhattan and Chebyshev distances take PyTorch's slower "
            "routine. It needs a C compiler and Python's headers. Its error was: %r",
            device.id,
            error,
        )
        return False
    return True


@triton.jit
def distance_tile(  # type: ignore[no-untyped-def]
    A, B, out, n_a, n_b, width, LARGEST: tl.constexpr, TILE: tl.constexpr
):
    """One tile of distances, held in registers. A and B are stored a column at a time."""
    tiles_a = (n_a + TILE - 1) // TILE
    i = tl.program_id(0) % tiles_a * TILE + tl.arange(0, TILE)
    k = tl.program_id(0) // tiles_a * TILE + tl.arange(0, TILE)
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
    # Only the first dimension of a grid may pass 65,535.
    grid = (triton.cdiv(n_a, TILE) * triton.cdiv(n_b, TILE),)
    distance_tile[grid](A.T.contiguous(), B.T.contiguous(), out, n_a, n_b, width, largest, TILE)
    return out
