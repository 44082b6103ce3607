"""Every layout of a sparse tensor, as compressed rows."""

from typing import Any

import torch

from anyfit._backend.arrays import Array

_SPARSE = (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc, torch.sparse_bsr, torch.sparse_bsc)


def is_sparse(tensor: Any) -> bool:
    """False for an ordinary tensor. Any other kind is refused."""
    if tensor.layout in _SPARSE:
        return True
    for found, kind, remedy in (
        (tensor.is_nested, "nested", "Stack or pad its rows"),
        (tensor.is_quantized, "quantized", "Call .dequantize()"),
        (tensor.is_meta, "meta", "Pass one that has values"),
        (tensor.layout != torch.strided, tensor.layout, "Call .to_dense()"),
    ):
        if found:
            raise TypeError(f"A {kind} tensor cannot be read. {remedy}.")
    return False


def csr_parts(matrix: Any) -> tuple[Array, Array, Array]:
    """The values, columns and row starts of a sparse matrix."""
    place, matrix = matrix.device, matrix.detach()
    # Only the CPU and CUDA have compressed rows.
    matrix = matrix if matrix.is_cuda else matrix.cpu()
    if matrix.layout in (torch.sparse_bsr, torch.sparse_bsc):
        matrix = matrix.to_sparse_coo()
    if matrix.dense_dim():
        matrix = _without_dense_dimensions(matrix.coalesce())
    matrix = matrix.to_sparse_csr()
    values, columns, starts = (
        part.to(place) for part in (matrix.values(), matrix.col_indices(), matrix.crow_indices())
    )
    return values, columns, starts


def _without_dense_dimensions(hybrid: Any) -> Any:
    """A hybrid matrix stores whole rows."""
    if not hybrid.sparse_dim():
        return hybrid.to_dense()
    stored = hybrid.values().to_sparse_coo()
    rows, columns = stored.indices()
    places = torch.stack([hybrid.indices()[0][rows], columns])
    return torch.sparse_coo_tensor(
        places, stored.values(), hybrid.shape, device=hybrid.device, check_invariants=False
    )
