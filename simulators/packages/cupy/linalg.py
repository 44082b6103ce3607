"""As with cuSOLVER under the default errstate, failure gives NaN and never an exception."""

import numpy as np
from cupy._array import fresh, launch
from numpy.linalg import LinAlgError
from scipy.linalg import get_lapack_funcs

__all__ = ["LinAlgError", "cholesky", "eigh", "qr", "solve", "svd"]
lstsq = None  # imported by array_api_compat


def _floats(name, *arrays):
    if any(a.dtype == np.float16 for a in arrays):
        raise TypeError("float16 is unsupported in linalg")
    return launch(name, *arrays)


def cholesky(a):
    """Reads the lower triangle. NaN from the first bad pivot on."""
    (values,) = _floats("cusolver", a)
    L, info = get_lapack_funcs("potrf", (values,))(values, lower=True)
    if info > 0:
        L[info - 1 :, info - 1 :] = np.nan
    return fresh(np.tril(L))


def qr(a, mode="reduced"):
    return tuple(fresh(part, "F") for part in np.linalg.qr(*_floats("cusolver", a), mode))


def _or_nan(function, values, **options):
    try:
        return function(values, **options)
    except LinAlgError:
        return [np.nan * part for part in function(np.ones_like(values), **options)]


def eigh(a, UPLO="L"):
    parts = _or_nan(np.linalg.eigh, *_floats("cusolver", a), UPLO=UPLO)
    return tuple(fresh(part, "F") for part in parts)


def svd(a, full_matrices=True):
    parts = _or_nan(np.linalg.svd, *_floats("cusolver", a), full_matrices=full_matrices)
    return tuple(map(fresh, parts))


def solve(a, b):
    A, B = _floats("cusolver", a, b)
    if B.ndim > 1 and A.shape[:-1] != B.shape[:-1]:
        raise ValueError("a must have (..., M, M) shape and b must have (..., M, K)")
    try:
        return fresh(np.linalg.solve(A, B))
    except LinAlgError:
        return fresh(np.nan * B)
