"""Elementwise operations that take one pass over memory where the standard's take several."""

from typing import Any

import numpy as np

from anyfit._backend.arrays import Array
from anyfit._backend.device import Device
from anyfit._backend.dispatch import COMPILED_WORK, Operation
from anyfit._backend.numpy_device import read_only


@Operation
def clip(device: Device, x: Array, low: float | None = None, high: float | None = None) -> Array:
    """Use this for a bound that is a number: `maximum` would send it to a GPU, and wait."""
    x = x if low is None else device.xp.maximum(x, low)
    return x if high is None else device.xp.minimum(x, high)


@Operation
def softplus(device: Device, x: Array) -> Array:
    """log(1 + exp(x)), with all its digits at any size."""
    xp = device.xp
    return clip(device, x, 0.0) + xp.log1p(xp.exp(-xp.abs(x)))


@Operation
def sigmoid(device: Device, x: Array) -> Array:
    return 1 / (1 + device.xp.exp(-x))


@Operation
def log_softmax(device: Device, z: Array) -> Array:
    """Down each column."""
    xp = device.xp
    z = z - xp.max(z, axis=0)
    return z - xp.log(xp.sum(xp.exp(z), axis=0))


@log_softmax.register("numpy")
def _(device: Device, z: Array) -> Array:
    z = z - np.maximum.reduce(z)  # on a few values, `max` and `sum` take longer to call than to run
    return z - np.log(np.add.reduce(np.exp(z)))


@Operation
def centre_columns(device: Device, X: Array, centre: Array) -> Array:
    """`X - centre`, for a float64 vector `centre`, as a new float64 array."""
    return X - centre


@centre_columns.register("numpy")
def _(device: Device, X: Array, centre: Array) -> Array:
    if X.size < COMPILED_WORK or not X.flags.c_contiguous:
        return X - centre
    # NumPy's own allocation gets huge pages, and Numba's does not.
    return _standardise_into(X, centre, np.ones(len(centre)), np.empty(X.shape))


@Operation
def standardise_columns(device: Device, X: Array, centre: Array, factor: Array) -> Array:
    """`(X - centre) * factor`, for float64 vectors, rounded once to the dtype of X."""
    Z = X - centre
    Z *= factor
    return device.cast(Z, X.dtype)


@standardise_columns.register("numpy")
def _(device: Device, X: Array, centre: Array, factor: Array) -> Array:
    if X.size < COMPILED_WORK // 4 or not X.flags.c_contiguous:
        return standardise_columns.portable(device, X, centre, factor)
    return _standardise_into(X, centre, factor, np.empty_like(X))


def _standardise_into(X: Array, centre: Array, factor: Array, out: Array) -> Array:
    from anyfit._backend.loops import columns

    columns.standardise(read_only(X), read_only(centre), read_only(factor), out)
    return out


@Operation
def subtract_into(device: Device, A: Array, B: Array, out: Array) -> None:
    out[...] = A - B


@Operation
def design_matrix(
    device: Device,
    X: Array,
    centre: Array,
    factor: Array | None,
    weight: Array | None,
    spare: int = 0,
) -> Array:
    """`(X - centre) * factor` beside a column of ones, in the dtype of `centre`.

    Each row is multiplied by the root of its weight. `spare` more columns are left empty.
    """
    Z = device.empty((X.shape[0], X.shape[1] + 1 + spare), centre.dtype)
    design, columns = Z[:, : X.shape[1] + 1], Z[:, : X.shape[1]]
    subtract_into(device, X, centre, columns)
    if factor is not None:
        columns *= factor
    design[:, -1] = 1.0
    if weight is not None:
        design *= device.cast(device.xp.sqrt(weight), Z.dtype)[:, None]
    return Z


@design_matrix.register("numpy")
def _(
    device: Device,
    X: Array,
    centre: Array,
    factor: Array | None,
    weight: Array | None,
    spare: int = 0,
) -> Array:
    if X.size < COMPILED_WORK // 4:
        return design_matrix.portable(device, X, centre, factor, weight, spare)
    from anyfit._backend.loops import columns

    order: Any = "F" if X.strides[0] < X.strides[1] else "C"
    out = np.empty((len(X), X.shape[1] + 1 + spare), centre.dtype, order)
    factor = np.ones_like(centre) if factor is None else factor
    roots = np.ones(len(X), out.dtype) if weight is None else np.sqrt(weight).astype(out.dtype)
    columns.design(read_only(X, order == "C"), read_only(centre), read_only(factor), roots, out)
    return out


@Operation
def empty_like_rows(device: Device, some: Array, n_rows: int) -> Array:
    """Room for `n_rows` rows like these, laid out so that they are quick to copy in."""
    return device.empty((n_rows, *some.shape[1:]), some.dtype)


@empty_like_rows.register("numpy")
def _(device: Device, some: Array, n_rows: int) -> Array:
    return np.empty_like(some, shape=(n_rows, *some.shape[1:]))


@Operation
def keep_subnormals(device: Device, X: Array) -> Array:
    """X; in float64 where the library would take float32's subnormal numbers for zero."""
    return X
