"""Compressed matrices of floats, with int32 indices, as in CuPy 14.0."""

import cupy
import numpy as np
import scipy.sparse
from cupy._array import fresh, launch
from cupy._ledger import ledger


def issparse(value):
    return isinstance(value, spmatrix)


class spmatrix:
    ndim = 2

    def __init__(self, arg1, shape=None):
        if scipy.sparse.issparse(arg1):
            host = arg1.asformat(self.format)
            arg1, shape = map(cupy.asarray, (host.data, host.indices, host.indptr)), host.shape
        data, indices, indptr = arg1
        if not all(isinstance(p, cupy.ndarray) and p.ndim == 1 for p in (data, indices, indptr)):
            raise ValueError("data, indices, and indptr must be 1-D cupy arrays")
        if data.dtype.char not in "?fdFD":
            raise ValueError(f"cupyx.scipy.sparse does not support dtype {data.dtype}")
        ledger.counts.wait()
        self.data, self.shape, self.dtype = data, tuple(shape), data.dtype
        self.indices, self.indptr = (p.astype("i4", copy=False) for p in (indices, indptr))
        self._canonical = None

    def _host(self):
        parts = launch("cusparse", self.data, self.indices, self.indptr)
        return getattr(scipy.sparse, f"{self.format}_matrix")(tuple(parts), self.shape)

    def get(self):
        parts = tuple(part.get() for part in (self.data, self.indices, self.indptr))
        return getattr(scipy.sparse, f"{self.format}_matrix")(parts, self.shape)

    @property
    def has_canonical_format(self):
        if self._canonical is None:  # a kernel and a wait, once
            ledger.counts.wait()
            self._canonical = bool(self._host().has_canonical_format)
        return self._canonical

    @has_canonical_format.setter
    def has_canonical_format(self, value):
        self._canonical = bool(value)

    def sum_duplicates(self):
        if not self.has_canonical_format:
            host = self._host().copy()
            host.sum_duplicates()
            self.data, self.indices, self.indptr = map(
                fresh, (host.data, host.indices, host.indptr)
            )
            self._canonical = True

    def _rebuilt(self, kind, host):
        return kind(
            tuple(fresh(p.copy()) for p in (host.data, host.indices, host.indptr)), host.shape
        )

    def copy(self):
        return self._rebuilt(type(self), self._host())

    def tocsr(self):
        return self if self.format == "csr" else self._rebuilt(csr_matrix, self._host().tocsr())

    @property
    def T(self):
        other = csc_matrix if self.format == "csr" else csr_matrix
        return other((self.data, self.indices, self.indptr), self.shape[::-1])

    def toarray(self):
        # Really a sparse copy, a dense one by columns, and then that one by rows.
        return fresh(self._host().toarray(), "F").copy()

    def __matmul__(self, dense):
        self.sum_duplicates()
        return fresh(self._host() @ np.asarray(*launch("cusparse", dense)), "F")

    def __len__(self):
        raise TypeError("sparse array length is ambiguous; use shape[0] or .nnz")


class csr_matrix(spmatrix):
    format = "csr"


class csc_matrix(spmatrix):
    format = "csc"
