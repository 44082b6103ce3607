"""The triangular solve."""

import numpy as np
from cupy._array import fresh, launch
from scipy.linalg import get_blas_funcs


def solve_triangular(a, b, trans=0, lower=False):
    """In the dtype of `a` alone, and silent about a zero pivot, as cuBLAS's trsm is."""
    A, B = launch("cublas", a, b)
    if A.shape != (len(B), len(B)):
        raise ValueError("incompatible dimensions")
    if len(A) == 0:
        raise RuntimeError("CUBLAS_STATUS_INVALID_VALUE")  # a leading dimension of zero
    A = A.astype(np.promote_types(A.dtype, "f"))
    columns = (B[:, None] if B.ndim == 1 else B).astype(A.dtype)
    solved = get_blas_funcs("trsm", (A,))(1.0, A, columns, lower=lower, trans_a=trans)
    return fresh(solved.reshape(B.shape), "F")
