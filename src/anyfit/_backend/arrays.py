"""What can be asked of an array of any library, importing none that the user has not."""

import functools
import sys
from typing import Any, TypeAlias

import array_api_compat as compat
import numpy as np

Array: TypeAlias = Any
DType: TypeAlias = Any


@functools.cache
def _name_of(_kind: Any, dtype: DType) -> str:
    # Keyed by kind as well, because dtypes of two libraries must not be compared.
    return dtype.name if isinstance(dtype, np.dtype) else str(dtype).rpartition(".")[2]


def name_of(dtype: DType) -> str:
    """The name of an array's dtype, spelled the same in every library: "float32"."""
    return _name_of(dtype.__class__, np.dtype(dtype) if isinstance(dtype, type) else dtype)


def dtype_name(array: Array) -> str:
    return _name_of(array.dtype.__class__, array.dtype)


def is_array(value: object) -> bool:
    """Whether this is an array of a library that anyfit answers in."""
    if isinstance(value, np.ndarray | np.generic):
        return True
    if compat.is_dask_array(value):
        raise TypeError(
            "A Dask array cannot be used here without gathering it. Call .compute() on it if it "
            "fits in memory."
        )
    return (
        compat.is_torch_array(value)
        or compat.is_cupy_array(value)
        or is_jax_array(value)
        or type(value).__module__.startswith("array_api_strict")
    )


def is_jax_array(value: object) -> bool:
    jax = sys.modules.get("jax")
    if not isinstance(value, getattr(jax, "Array", ())):
        return False
    if jax and isinstance(value, jax.core.Tracer):
        raise TypeError(
            "A JAX tracer has no values, so anyfit cannot run under jit, grad or vmap. Call it "
            "outside them, or through jax.pure_callback."
        )
    return True


def is_chunked(value: object) -> bool:
    """Whether this is a Dask array."""
    return type(value) is not np.ndarray and compat.is_dask_array(value)


def is_extension_dtype(dtype: DType) -> bool:
    """Whether it is one that ml_dtypes adds to NumPy, such as bfloat16 and the 8-bit floats."""
    return dtype.isbuiltin == 2 and dtype.type.__module__ == "ml_dtypes"


def widened(array: Array) -> Array:
    """A NumPy or CuPy array in one of the standard's dtypes, which holds the same values."""
    if not is_extension_dtype(array.dtype):
        return array
    return array.astype(np.int8 if "int" in array.dtype.name else np.float32)


def to_host(array: Array) -> Array:
    """The array in NumPy and one of its dtypes, on its own memory where that is the host's."""
    if isinstance(array, np.ndarray | np.generic):
        return widened(array)
    if compat.is_torch_array(array):
        in_numpy = not dtype_name(array).startswith(("bfloat16", "float8"))
        return (array if in_numpy else array.float()).numpy(force=True)
    if compat.is_cupy_array(array):
        return widened(array.get())
    if is_jax_array(array):
        return widened(np.asarray(array))
    return np.from_dlpack(array, device="cpu")
