"""NumPy, with LAPACK, threads and Numba kernels standing in for the portable definitions."""

import math
import operator
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs, solve_triangular

from anyfit._backend import threads
from anyfit._backend.moments import about_the_mean
from anyfit._backend.space import Array, DType, Item, Result, Space
from anyfit._backend.sparse import Sparse
from anyfit._backend.walking import Paths

# Below this many operations a kernel does not repay loading Numba.
_KERNEL_WORK = 150_000
_KERNEL_LOSSES = 2000
# OpenBLAS multiplies without first copying its operands up to these sizes.
_UNPACKED_OPERATIONS = 1_000_000
_UNPACKED_OUTPUTS = 1200


def _kernels() -> Any:
    from anyfit._backend import numba_kernels

    return numba_kernels


def _frozen(array: Array, by_rows: bool = True) -> Array:
    """A read-only view, contiguous `by_rows`, so that each kernel is compiled for few layouts."""
    view = (np.ascontiguousarray(array) if by_rows else array).view()
    view.flags.writeable = False
    return view


def _lapack_threads(A: Array) -> AbstractContextManager[None]:
    """One thread for a middling matrix: SciPy's idle threads would spin against NumPy's."""
    return threads.CORES.borrowed() if 512 < A.size < 2_000_000 else nullcontext()


class HostSpace(Space):
    on_host = True

    def cast(self, array: Array, dtype: DType) -> Array:
        return array.astype(dtype, copy=False)

    def copy(self, array: Array) -> Array:
        return np.array(array, order="C")

    def to_host(self, array: Array) -> Array:
        return array

    def holds(self, values: Array) -> bool:
        return True

    def _adopt(self, array: Array, source: Space) -> Array:
        return source.to_host(array)

    def empty_like_rows(self, some: Array, n_rows: int) -> Array:
        return np.empty_like(some, shape=(n_rows, *some.shape[1:]))

    def take_rows(self, array: Array, rows: Array) -> Array:
        # take is the faster, but first copies the whole of an array that is not contiguous.
        return (
            array.take(rows, axis=0)
            if array.flags.c_contiguous and array.flags.aligned
            else array[rows]
        )

    def n_workers(self) -> int:
        return threads.n_workers()

    def between_folds(self, wanted: bool = True) -> AbstractContextManager[None]:
        return threads.CORES.borrowed() if wanted else nullcontext()

    def fold(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        merge: Callable[[Result, Result], Result] = operator.add,
    ) -> Result:
        if len(items) > 1 and (workers := min(len(items), self.n_workers())) > 1:
            return threads.fold(function, items, merge, workers)
        return super().fold(function, items, merge)

    def column_sums(self, X: Array) -> Array:
        return np.ones(X.shape[0], X.dtype) @ X

    def row_squares(self, X: Array) -> Array:
        return np.einsum("ij,ij->i", X, X)

    def centred(self, X: Array, centre: Array) -> Array:
        if X.size < _KERNEL_WORK or not X.flags.c_contiguous:
            return X - centre
        # NumPy's own allocation gets huge pages, and Numba's does not.
        out = np.empty(X.shape)
        _kernels().standardise(_frozen(X), _frozen(centre), _frozen(np.ones(len(centre))), out)
        return out

    def standardised(self, X: Array, centre: Array, factor: Array) -> Array:
        if X.size < _KERNEL_WORK // 4 or not X.flags.c_contiguous:
            return super().standardised(X, centre, factor)
        out = np.empty_like(X)
        _kernels().standardise(_frozen(X), _frozen(centre), _frozen(factor), out)
        return out

    def design(self, X: Array, centre: Array, factor: Array, weight: Array | None) -> Array:
        if X.size < _KERNEL_WORK // 4:
            return super().design(X, centre, factor, weight)
        order: Any = "F" if X.strides[0] < X.strides[1] else "C"
        out = np.empty((len(X), X.shape[1] + 1), centre.dtype, order)
        roots = np.ones(len(X), out.dtype) if weight is None else np.sqrt(weight).astype(out.dtype)
        _kernels().design(_frozen(X, order == "C"), _frozen(centre), _frozen(factor), roots, out)
        return out

    def rectified(self, z: Array, bias: Array) -> Array:
        return _kernels().rectify(np.ascontiguousarray(z), _frozen(bias))

    def gated(self, values: Array, gates: Array) -> Array:
        return _kernels().gate(np.ascontiguousarray(values), _frozen(gates))

    def adam_update(
        self,
        params: Array,
        gradient: Array,
        decay: Array,
        first: Array,
        second: Array,
        rate: Array,
        first_decay: float,
        second_decay: float,
    ) -> None:
        numbers = np.array([rate[0], 1 - first_decay, 1 - second_decay, 1e-8], params.dtype)
        _kernels().adam_update(params, gradient, decay, first, second, numbers)

    def probe_finite(self, X: Array) -> Array:
        # Not by BLAS, whose threads would go on spinning against ours.
        return np.einsum(X, range(X.ndim), ()) if X.dtype.char in "fd" else X.sum()

    def group_moments(
        self, X: Array, groups: Array | None, n_groups: int, weight: Array | None
    ) -> tuple[Array, Array, Array]:
        if X.size < _KERNEL_WORK // 4:
            return super().group_moments(X, groups, n_groups, weight)
        groups = np.zeros(len(X), np.int64) if groups is None else groups
        weight = np.ones(len(X)) if weight is None else weight
        sums = _kernels().group_sums(_frozen(X), _frozen(groups), _frozen(weight), n_groups)
        return about_the_mean(self, *sums)

    def column_argmax(self, values: Array) -> Array:
        if values.size < _KERNEL_WORK // 16 or (values.flags.f_contiguous and len(values) > 16):
            return values.argmax(axis=0)
        return _kernels().column_argmax(_frozen(values))

    def smallest(self, values: Array, k: int) -> Array:
        return np.argpartition(values, k - 1, axis=1)[:, :k]

    def logistic_loss(self, z: Array, y: Array) -> tuple[Array, Array]:
        if z.size < _KERNEL_LOSSES:
            return super().logistic_loss(z, y)
        odds = np.exp(np.copysign(z[0], -1))
        values = np.log1p(odds)
        _kernels().finish_logistic(_frozen(z[0]), _frozen(y), values, odds)
        return values, odds[None]

    def softmax_loss(self, z: Array, y: Array) -> tuple[Array, Array]:
        if z.size < _KERNEL_LOSSES:
            return super().softmax_loss(z, y)
        y, odds = _frozen(y), np.empty(z.shape, z.dtype)
        own = _kernels().start_softmax(_frozen(z), y, odds)
        surplus = _kernels().finish_softmax(np.exp(odds, out=odds), y)
        return np.log1p(surplus) - own, odds

    def all_distances(self, A: Array, B: Array, p: float) -> Array:
        if p not in (1, math.inf) or len(A) * B.size < _KERNEL_WORK:
            return super().all_distances(A, B, p)
        return _kernels().all_distances(_frozen(A), _frozen(B), p == math.inf)

    def pair_sums(self, A: Array, B: Array, a: Array, b: Array, term: str) -> Array:
        if len(a) * A.shape[1] < _KERNEL_WORK // 8:
            return super().pair_sums(A, B, a, b, term)
        kernels = _kernels()
        arrays = (_frozen(array) for array in (self.wide(A), B, a, b))
        return kernels.pair_sums(*arrays, kernels.TERMS.index(term))

    def walk(self, paths: Paths, X: Array, residue: Array | None) -> Array:
        if residue is not None or paths.residue is not None:
            return super().walk(paths, X, residue)
        leaves = np.empty((len(paths.starts) - 1, len(X)), np.int32)
        arrays = map(_frozen, (paths.starts, paths.links, paths.threshold))
        _kernels().walk(*arrays, _frozen(X, False), np.empty((2, len(X)), np.uint32), leaves)
        return leaves

    def leaf_means(self, paths: Paths, leaves: Array) -> Array:
        sums = np.zeros((leaves.shape[1], paths.values.shape[1]))
        arrays = map(_frozen, (paths.starts, paths.value_of, paths.values))
        _kernels().add_leaves(*arrays, leaves.astype(np.int32, copy=False), sums)
        return sums / len(leaves)

    def times_rows(self, W: Array, X: Array) -> Array:
        if (split := _in_slabs(len(W), X)) is None:
            return _product(W, X.T)
        slabs, rest = split
        products = (W @ slabs.mT).transpose(1, 0, 2).reshape(len(W), -1)
        return np.concatenate([products, W @ rest.T], axis=1)

    def combine_rows(self, R: Array, X: Array) -> Array:
        if (split := _in_slabs(len(R), X)) is None:
            return _product(R, X)
        slabs, rest = split
        cut = len(X) - len(rest)
        factors = R[:, :cut].reshape(len(R), len(slabs), -1).transpose(1, 0, 2)
        return (factors @ slabs).sum(axis=0) + R[:, cut:] @ rest

    def gram(self, X: Array) -> Array:
        return _product(X.T, X)

    def combine_chosen(self, factors: Array, X: Array, rows: Array) -> Array:
        return _kernels().combine_chosen(_frozen(factors), _frozen(X), _frozen(rows))

    def sparse_times_rows(self, W: Array, X: Sparse) -> Array:
        if len(X.values) < _KERNEL_WORK // 4:
            return super().sparse_times_rows(W, X)
        return _kernels().sparse_times(*map(_frozen, (W, X.values, X.columns, X.starts)))

    def sparse_combine_rows(self, R: Array, X: Sparse) -> Array:
        if len(X.values) < _KERNEL_WORK // 4:
            return super().sparse_combine_rows(R, X)
        parts = map(_frozen, (R, X.values, X.columns, X.starts))
        return _kernels().sparse_combine(*parts, X.shape[1])

    def cholesky(self, A: Array) -> Array | None:
        # A is symmetric, so its transpose serves and is in the order that LAPACK wants.
        with _lapack_threads(A):
            R, failed = get_lapack_funcs("potrf", (A,))(A.T)
        return None if failed or not np.all(R.diagonal() > 0) else R

    def solve_triangular(self, R: Array, B: Array, transposed: bool = False) -> Array:
        with _lapack_threads(B):
            return solve_triangular(R, B, trans=int(transposed), check_finite=False)

    def invert_triangular(self, R: Array) -> Array:
        with _lapack_threads(R):
            return get_lapack_funcs("trtri", (R,))(R)[0]

    def inverse_from_factor(self, R: Array) -> Array:
        with _lapack_threads(R):
            return get_lapack_funcs("potri", (R,))(R)[0]

    def qr_reduce(self, A: Array, B: Array) -> tuple[Array, Array]:
        # The recursive factorisation is mostly matrix products, and Q is never formed.
        factorise, apply = get_lapack_funcs(("geqrt", "gemqrt"), (A, B))
        rank = min(A.shape)
        with _lapack_threads(A):
            packed, factors, _ = factorise(min(rank, 64), A)
            rotated, _ = apply(packed[:, :rank], factors, B, trans="T")
        return np.triu(packed[:rank]), rotated[:rank].copy()


def _product(A: Array, B: Array) -> Array:
    """`@` keeps the GIL for a small result, and is slow on outer products. `dot` copies strides."""
    small = A.shape[0] * B.shape[1] <= 500 and B.flags.forc
    return np.dot(A, B) if small or len(B) == 1 else A @ B


def _in_slabs(n_outputs: int, X: Array) -> tuple[Array, Array] | None:
    """X as a stack of slabs that BLAS multiplies unpacked, and the rows left over."""
    n_rows, width = X.shape
    height = min(_UNPACKED_OPERATIONS // (n_outputs * width), _UNPACKED_OUTPUTS // n_outputs)
    if n_outputs == 1 or width < 32 or not 16 <= height < n_rows or not X.flags.c_contiguous:
        return None
    cut = n_rows - n_rows % height
    return X[:cut].reshape(-1, height, width), X[cut:]


HOST = HostSpace("array_api_compat.numpy", "cpu")
