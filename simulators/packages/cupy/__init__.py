"""A simulated CuPy 14, backed by NumPy. Check any name that you add against CuPy's source.

It has: no implicit conversion and no NumPy operands; 0-d results; results stored by rows; indices
that wrap; NaN from a failed factorisation; float16 products summed in float32; TF32; flushed
subnormals; a poisoned `empty`; two devices; a memory cap; raw kernels, run from their source.

It lacks: CUDA's compiler; its libraries' rounding, workspaces and size limits; CuPy's own type
promotion; streams; time.
"""

import builtins

import numpy as np
from cupy import _array, cuda, fft, linalg  # noqa: F401
from cupy._array import fresh, launch, matmul, ndarray, operand, view  # noqa: F401
from cupy._ledger import ledger
from cupy._raw import RawKernel  # noqa: F401

from simulators import dlpack

__version__ = "14.3.0"

_SHARED_WITH_NUMPY = """bool_ complex64 complex128 complexfloating dtype finfo float16 float32
    float64 floating iinfo inf int8 int16 int32 int64 integer intp isdtype issubdtype nan number pi
    signedinteger uint8 uint16 uint32 uint64 unsignedinteger"""
for _name in _SHARED_WITH_NUMPY.split():
    globals()[_name] = getattr(np, _name)
_ELEMENTWISE = """abs arccos arccosh arcsin arcsinh arctan arctan2 arctanh cos exp expm1 hypot
    invert isfinite isinf isnan left_shift log log1p logaddexp maximum minimum power right_shift
    round sign sin sqrt subtract tanh"""
for _name in _ELEMENTWISE.split():
    globals()[_name] = _array.elementwise(getattr(np, _name))
for _name in ["all", "any", "argmax", "argmin", "max", "mean", "min", "sum"]:
    globals()[_name] = _array.reduction(getattr(np, _name))

tensordot = einsum = None  # Dask looks them up; anyfit calls neither


def get_default_memory_pool():
    return cuda.default_pool


def is_available():
    return True


def asnumpy(a, stream=None, order="C"):
    return a.get(order=order) if isinstance(a, ndarray) else np.asarray(a, order=order)


def array(obj, dtype=None, copy=True, order="K"):
    if not isinstance(obj, ndarray):
        values = np.array(obj, dtype, order=order)
        ledger.counts.wait(up=values.nbytes)
        return fresh(values.astype(values.dtype.newbyteorder("="), copy=False), "K")
    if obj.device != cuda.Device():
        obj, copy = obj.copy(), False
    return obj.astype(obj.dtype if dtype is None else dtype, order, copy=builtins.bool(copy))


def asarray(a, dtype=None, order=None):
    return array(a, dtype, None, order or "K")


def ascontiguousarray(a):
    return a if operand(a).flags.c_contiguous else a.copy()


def from_dlpack(x, /):
    if x.__dlpack_device__()[0] != dlpack.CUDA:
        raise TypeError("CPU arrays cannot be directly imported to CuPy. Use `cupy.array`.")
    capsule = x.__dlpack__()
    return view(capsule.values, capsule.device)


def full(shape, fill_value, dtype=None, order="C"):
    return fresh(np.full(shape, *launch("fill", fill_value), dtype), order)


def empty(shape, dtype=float, order="C"):
    """Poisoned, since pooled memory is never fresh zeros."""
    return fresh(np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 113, dtype), order)


def zeros(shape, dtype=float, order="C"):
    return full(shape, 0, dtype, order)


def ones(shape, dtype=float, order="C"):
    return full(shape, 1, dtype, order)


def _like(function):
    def call(a, dtype=None, order="K", subok=None, shape=None):
        ledger.counts.launch("fill")
        return fresh(function(a._values, dtype, order, shape=shape), "K")

    return call


zeros_like, ones_like, empty_like = map(_like, (np.zeros_like, np.ones_like, np.ones_like))


def arange(start, stop=None, step=1, dtype=None):
    start, stop = (0, start) if stop is None else (start, stop)
    return fresh(np.arange(*launch("arange", start, stop, step), dtype=dtype))


def linspace(start, stop, num=50, endpoint=True, dtype=None):
    return fresh(np.linspace(*launch("linspace", start, stop), num, endpoint, dtype=dtype))


def eye(N, M=None, k=0, dtype=float):
    ledger.counts.launch("fill")
    return fresh(np.eye(N, M, k, dtype))


def _viewing(function):
    return lambda a, *args, **options: view(function(a._values, *args, **options), a._device)


broadcast_to, moveaxis, swapaxes, flip = map(
    _viewing, (np.broadcast_to, np.moveaxis, np.swapaxes, np.flip)
)


def diagonal(a, offset=0, axis1=0, axis2=1):
    return view(a._values.diagonal(offset, axis1, axis2), a._device)


def reshape(a, /, shape, order="C"):
    return a.reshape(shape, order=order)


def _arrays(name, *arrays):
    if not builtins.all(isinstance(a, ndarray) for a in arrays):
        raise TypeError(f"{name} takes only cupy arrays")
    return launch(name, *arrays)


def concatenate(tup, axis=0):
    return fresh(np.concatenate(_arrays("concatenate", *tup), axis))


def stack(tup, axis=0):
    return fresh(np.stack(_arrays("concatenate", *tup), axis))


def where(condition, x, y):
    return _array.elementwise(np.where)(condition.astype("?", copy=False), x, y)


def take(a, indices, axis=None):
    values, indices = _arrays("take", a, asarray(indices))
    length = values.size if axis is None else values.shape[axis]
    return fresh(np.take(values, _array.wrapped(indices, length), axis))


def take_along_axis(a, indices, axis):
    values, indices = _arrays("take", a, indices)
    return fresh(np.take_along_axis(values, _array.wrapped(indices, values.shape[axis]), axis))


def nonzero(a):
    """Waits for the count, and gives the columns of one matrix."""
    places = fresh(np.argwhere(*_arrays("nonzero", a)))
    ledger.counts.wait()
    return tuple(places[:, i] for i in range(a.ndim))


def count_nonzero(a, axis=None):
    return _array.reduction(np.count_nonzero)(a, axis)


def cumsum(a, axis=None, dtype=None):
    return fresh(np.cumsum(*_arrays("cumsum", a), axis, dtype))


def triu(m, k=0):
    return fresh(np.triu(*_arrays("triu", m), k))


def searchsorted(a, v, side="left", sorter=None):
    return fresh(np.searchsorted(*_arrays("searchsorted", a, v), side))


def _sorting(function):
    def call(a, axis=-1, kind=None):
        if kind not in (None, "stable"):
            raise ValueError("kind can only be None or 'stable'")
        ledger.counts.sorted += a.size
        return fresh(function(*_arrays("thrust", a), axis, kind="stable"))

    return call


sort, argsort = _sorting(np.sort), _sorting(np.argsort)


def unique(ar, return_index=False, return_inverse=False, return_counts=False, *, equal_nan=True):
    ledger.counts.wait()
    wanted = return_index, return_inverse, return_counts
    found = np.unique(*_arrays("thrust", ar), *wanted, equal_nan=equal_nan)
    return tuple(map(fresh, found)) if builtins.any(wanted) else fresh(found)


_OURS = ("builtins", "dlpack", "fresh", "launch", "ledger", "np", "operand", "view")
__all__ = [name for name in dir() if name[0] != "_" and name not in _OURS]
