"""Where arrays live, and the few operations that the Array API standard lacks."""

from anyfit._backend.arrays import (
    Array,
    DType,
    dtype_name,
    is_array,
    is_chunked,
    is_extension_dtype,
    name_of,
    to_host,
)
from anyfit._backend.device import Device
from anyfit._backend.dispatch import COMPILED_WORK, Operation
from anyfit._backend.distances import all_distances, pair_sums
from anyfit._backend.elementwise import (
    centre_columns,
    clip,
    design_matrix,
    empty_like_rows,
    log_softmax,
    sigmoid,
    softplus,
    standardise_columns,
)
from anyfit._backend.linalg import (
    cholesky,
    cholesky_inverse,
    diagonal_matrix,
    eigh,
    factor_and_inverse,
    inverse_factors,
    invert_triangular,
    pivoted_qr_reduce,
    plus_diagonal,
    qr,
    qr_reduce,
    solve_triangular,
    svd,
)
from anyfit._backend.lookup import as_sparse, chunks, device_named, device_of
from anyfit._backend.moments import float32_group_moments, group_moments
from anyfit._backend.numpy_device import HOST, read_only
from anyfit._backend.products import (
    combine_chosen,
    combine_rows,
    dot,
    gram_by_slabs,
    gram_matrix,
    matmul,
    times_rows,
)
from anyfit._backend.profile import Cost
from anyfit._backend.reductions import (
    bincount,
    column_argmax,
    column_sums,
    row_squares,
    row_sums,
    sum_all,
)
from anyfit._backend.replay import replayable
from anyfit._backend.selection import k_smallest
from anyfit._backend.sparse import Sparse
from anyfit._backend.threads import (
    cancellation_flag,
    check_cancelled,
    limit_threads,
    map_reduce,
    n_threads,
    parallel_map,
)
from anyfit._backend.transfers import put_together, to_floats, to_host_together

__all__ = [
    "COMPILED_WORK",
    "HOST",
    "Array",
    "Cost",
    "DType",
    "Device",
    "Operation",
    "Sparse",
    "all_distances",
    "as_sparse",
    "bincount",
    "cancellation_flag",
    "centre_columns",
    "check_cancelled",
    "cholesky",
    "cholesky_inverse",
    "chunks",
    "clip",
    "column_argmax",
    "column_sums",
    "combine_chosen",
    "combine_rows",
    "design_matrix",
    "device_named",
    "device_of",
    "diagonal_matrix",
    "dot",
    "dtype_name",
    "eigh",
    "empty_like_rows",
    "factor_and_inverse",
    "float32_group_moments",
    "gram_by_slabs",
    "gram_matrix",
    "group_moments",
    "inverse_factors",
    "invert_triangular",
    "is_array",
    "is_chunked",
    "is_extension_dtype",
    "k_smallest",
    "limit_threads",
    "log_softmax",
    "map_reduce",
    "matmul",
    "n_threads",
    "name_of",
    "pair_sums",
    "parallel_map",
    "pivoted_qr_reduce",
    "plus_diagonal",
    "put_together",
    "qr",
    "qr_reduce",
    "read_only",
    "replayable",
    "row_squares",
    "row_sums",
    "sigmoid",
    "softplus",
    "solve_triangular",
    "standardise_columns",
    "sum_all",
    "svd",
    "times_rows",
    "to_floats",
    "to_host",
    "to_host_together",
]
