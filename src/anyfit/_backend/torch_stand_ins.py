"""PyTorch's own routines, standing in for portable definitions."""

import importlib.util
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from anyfit._backend import distances, elementwise, linalg, reductions, replay, selection, sparse
from anyfit._backend.arrays import Array
from anyfit._backend.cuda_graphs import Replay
from anyfit._backend.device import Device


@elementwise.clip.register("torch")
def _(device: Device, x: Array, low: float | None = None, high: float | None = None) -> Array:
    return torch.clamp(x, low, high)


@elementwise.softplus.register("torch")
def _(device: Device, x: Array) -> Array:
    return torch.nn.functional.softplus(x, threshold=40)  # the default costs float64 digits


@elementwise.sigmoid.register("torch")
def _(device: Device, x: Array) -> Array:
    return torch.sigmoid(x)


@elementwise.log_softmax.register("torch")
def _(device: Device, z: Array) -> Array:
    return torch.log_softmax(z, 0)


@elementwise.subtract_into.register("torch")
def _(device: Device, A: Array, B: Array, out: Array) -> None:
    torch.sub(A, B, out=out)


@reductions.row_squares.register("torch")
def _(device: Device, X: Array) -> Array:
    # The norm takes one pass over a large matrix, where the product and its sum take three.
    return torch.linalg.vector_norm(X, dim=1).square_() if X.numel() > 2**18 else (X * X).sum(1)


@reductions.mean_and_variance.register("torch")
def _(device: Device, X: Array) -> tuple[Array, Array]:
    variance, mean = torch.var_mean(X, dim=1, correction=0)
    return mean.double(), variance.double()


@linalg.cholesky.register("torch")
def _(device: Device, A: Array) -> Array | None:
    R, failed = torch.linalg.cholesky_ex(A, upper=True)
    # NaN need not count as failure, but it spreads to the last pivot.
    return R if bool((R[-1, -1] > 0) > failed) else None


def _factor_and_inverse(device: Device, A: Array) -> tuple[Array, Array]:
    """Of a matrix or of a stack, in one call of each routine."""
    R, failed = torch.linalg.cholesky_ex(A, upper=True)
    R.diagonal(0, -2, -1).masked_fill_(failed[..., None].bool(), math.nan)
    return R, linalg.invert_triangular(device, R)


linalg.factor_and_inverse.register("torch")(_factor_and_inverse)


@linalg.inverse_factors.register("torch")
def _(device: Device, matrices: Sequence[Array], diagonals: Array) -> Array:
    stack = torch.stack(list(matrices))
    stack.diagonal(0, -2, -1).add_(diagonals)
    return _factor_and_inverse(device, stack)[1]


@linalg.solve_triangular.register("torch")
def _(device: Device, R: Array, B: Array, transposed: bool = False) -> Array:
    return torch.linalg.solve_triangular(R.mT if transposed else R, B, upper=not transposed)


@sparse.csr_matrix.register("torch")
def _(device: Device, values: Array, columns: Array, starts: Array, shape: tuple[int, int]) -> Any:
    return torch.sparse_csr_tensor(
        starts, columns, values, shape, device=device.id, check_invariants=False
    )


@sparse.csr_transpose.register("torch")
def _(device: Device, matrix: Any) -> Any:
    return matrix.t().to_sparse_csr()


@sparse.csr_matmul.register("torch")
def _(device: Device, matrix: Any, dense: Array) -> Array:
    return matrix @ dense.contiguous()


@sparse.csr_to_dense.register("torch")
def _(device: Device, matrix: Any) -> Array:
    return matrix.to_dense()


@replay.replaying.register("torch")
def _(device: Device, step: Callable[..., None]) -> Replay:
    return Replay(step)


@replay.replayed_launch_cost.register("torch")
def _(device: Device) -> float:
    return 0.25


@selection.k_smallest.register("torch")
def _(device: Device, values: Array, k: int) -> Array:
    return torch.topk(values, k, dim=1, largest=False, sorted=False).indices


@selection.take_in_rows.register("torch")
def _(device: Device, values: Array, positions: Array) -> Array:
    return torch.gather(values, 1, positions)


@distances.all_distances.register("torch")
def _(device: Device, A: Array, B: Array, p: float) -> Array:
    if p not in (1, math.inf):
        return distances.all_distances.portable(device, A, B, p)
    # Triton comes with PyTorch's CUDA builds for Linux only.
    if importlib.util.find_spec("triton"):
        from anyfit._backend import triton_kernels

        if triton_kernels.can_launch(device):
            return triton_kernels.all_distances(A, B, p == math.inf)
    return torch.cdist(A, B, p)
