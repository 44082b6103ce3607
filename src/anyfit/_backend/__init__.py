"""Where arrays live, and the few operations that the Array API standard lacks."""

from anyfit._backend.host import HOST
from anyfit._backend.lookup import (
    as_sparse,
    chunks,
    is_array,
    is_chunked,
    space_named,
    space_of,
    to_host,
)
from anyfit._backend.space import Array, DType, Space, dtype_name
from anyfit._backend.sparse import Sparse

__all__ = [
    "HOST",
    "Array",
    "DType",
    "Space",
    "Sparse",
    "as_sparse",
    "chunks",
    "dtype_name",
    "is_array",
    "is_chunked",
    "space_named",
    "space_of",
    "to_host",
]
