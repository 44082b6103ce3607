"""A library and a device, with the portable definition of every operation the standard lacks.

Each library's subclass overrides an operation only where its own routine is faster.
"""

import functools
import importlib
import operator
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, TypeVar

import numpy as np
import psutil
import scipy.sparse

from anyfit._backend import distances, log_losses, moments, walking

if TYPE_CHECKING:
    from anyfit._backend.sparse import Sparse

Array: TypeAlias = Any
DType: TypeAlias = Any
Item = TypeVar("Item")
Result = TypeVar("Result")

MEGABYTE = 2**20


@functools.cache
def _name_of(_kind: Any, dtype: DType) -> str:
    # Keyed by kind as well, because dtypes of two libraries must not be compared.
    return dtype.name if isinstance(dtype, np.dtype) else str(dtype).rpartition(".")[2]


def dtype_name(array: Array) -> str:
    """The name of an array's dtype, spelled the same in every library: "float32"."""
    return _name_of(array.dtype.__class__, array.dtype)


@dataclass(frozen=True)
class Space:
    """One device of one Array API library, named by the module of its namespace."""

    module: str
    device: Any

    #: Whether SciPy can work on the arrays where they are.
    on_host: ClassVar[bool] = False
    #: The float types that matrix products accept, fastest first.
    product_dtypes: ClassVar[tuple[str, ...]] = ("float32", "float64")
    #: How much a float32 product may round its operands, which TF32 does behind our back.
    float32_operand_error: ClassVar[float] = 0.0

    @property
    def xp(self) -> Any:
        return _imported(self.module)

    @property
    def worker(self) -> "Space":
        """The space that does the arithmetic for arrays that live here."""
        return self

    def active(self) -> AbstractContextManager[Any]:
        """The context of every public call. Overflow is silent in it: results are checked."""
        return np.errstate(all="ignore")

    # Moving arrays

    def put(self, array: Array, dtype: DType = None) -> Array:
        """An array of any library as one of this space. It may share the original's memory."""
        from anyfit._backend.lookup import space_of

        source = space_of(array)
        array = self._own(array) if source == self else self._adopt(array, source)
        return array if dtype is None else self.cast(array, dtype)

    def cast(self, array: Array, dtype: DType) -> Array:
        return array if array.dtype == dtype else self.xp.astype(array, dtype)

    def wide(self, array: Array) -> Array:
        """The array in float64."""
        return self.cast(array, self.xp.float64)

    def copy(self, array: Array) -> Array:
        return self.xp.asarray(array, copy=True)

    def to_host(self, array: Array) -> Array:
        return np.from_dlpack(array, device="cpu")

    def holds(self, values: Array) -> bool:
        """Whether this space can store and index a NumPy array's values unchanged."""
        return values.dtype.kind in "biuf" and hasattr(self.xp, values.dtype.name)

    def _own(self, array: Array) -> Array:
        return array

    def _adopt(self, array: Array, source: "Space") -> Array:
        values = source.to_host(array)
        dtype = values.dtype.newbyteorder("=") if self.holds(values) else np.float64
        return self.xp.asarray(np.asarray(values, dtype), device=self.device)

    # Making arrays, in float64 unless told

    def full(self, shape: int | tuple[int, ...], value: float, dtype: DType = None) -> Array:
        shape = (shape,) if isinstance(shape, int) else shape
        dtype = self.xp.float64 if dtype is None else dtype
        return self.xp.full(shape, value, dtype=dtype, device=self.device)

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        return self.xp.empty(shape, dtype=dtype, device=self.device)

    def empty_like_rows(self, some: Array, n_rows: int) -> Array:
        """Room for `n_rows` rows like these, laid out so that they are quick to copy in."""
        return self.empty((n_rows, *some.shape[1:]), some.dtype)

    def arange(self, stop: int) -> Array:
        return self.xp.arange(stop, dtype=self.xp.int64, device=self.device)

    def diagonal_matrix(self, values: Array) -> Array:
        return self.xp.eye(values.shape[0], dtype=values.dtype, device=self.device) * values

    def take_rows(self, array: Array, rows: Array) -> Array:
        return self.xp.take(array, rows, axis=0)

    # Memory and cores

    def free_bytes(self) -> int:
        return psutil.virtual_memory().available

    def tile_bytes(self) -> int:
        """The working memory that one call may use beyond its input and its result."""
        return 256 * MEGABYTE

    def block_bytes(self) -> int:
        """The size of a block of rows that is read several times: on the host, a cache's worth."""
        return 2 * MEGABYTE

    def require_bytes(self, needed: float, purpose: str, remedy: str) -> None:
        """Refuse a job that cannot fit, before anything is allocated."""
        if needed > 64 * MEGABYTE and needed > (free := self.free_bytes()):
            raise ValueError(
                f"{purpose} would need {needed / 1e9:.3g} GB of memory, and {free / 1e9:.3g} GB "
                f"is free. {remedy}"
            )

    def n_workers(self) -> int:
        """How many items `fold` works on at once."""
        return 1

    def between_folds(self, wanted: bool = True) -> AbstractContextManager[None]:
        """For a loop of folds and small products, which should wake no threads of their own."""
        return nullcontext()

    def fold_in_turn(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Result:
        """`fold` on the calling thread, for items that are large or use the cores themselves."""
        return Space.fold(self, function, items)

    def fold(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        merge: Callable[[Result, Result], Result] = operator.add,
    ) -> Result:
        """Merge `function(item)` over the items, in their order. `merge` must be associative."""
        return functools.reduce(merge, map(function, items))

    # Small steps

    def replayable(self, step: Callable[..., None]) -> Callable[..., None]:
        """A function that does what `step` does, perhaps by replaying a recording of it.

        The step must work in place on arrays that outlive it, take all that changes as arrays,
        and neither read from the device nor send values to it.
        """
        return step

    def rectified(self, z: Array, bias: Array) -> Array:
        """`max(z + bias, 0)`. It may be written over z."""
        return self.xp.maximum(z + bias, self.xp.zeros_like(bias))

    def gated(self, values: Array, gates: Array) -> Array:
        """The values where the gates are positive, and else zero. It may be written over them."""
        return values * self.cast(gates > 0, values.dtype)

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
        """One step, in place, along `gradient + decay * params`. `rate` has one element."""
        gradient = gradient + decay * params
        first += (1 - first_decay) * (gradient - first)
        second += (1 - second_decay) * (gradient * gradient - second)
        params -= rate * first / (self.xp.sqrt(second) + 1e-8)

    # Reductions and selection

    def column_sums(self, X: Array) -> Array:
        return self.xp.sum(X, axis=0)

    def row_squares(self, X: Array) -> Array:
        """The squared length of each row."""
        return self.xp.sum(X * X, axis=1)

    def centred(self, X: Array, centre: Array) -> Array:
        """`X - centre`, for a float64 vector `centre`, as a new float64 array."""
        return X - centre

    def standardised(self, X: Array, centre: Array, factor: Array) -> Array:
        """`(X - centre) * factor`, for float64 vectors, rounded once to the dtype of X."""
        Z = X - centre
        Z *= factor
        return self.cast(Z, X.dtype)

    def design(self, X: Array, centre: Array, factor: Array, weight: Array | None) -> Array:
        """`(X - centre) * factor` beside a column of ones, in the dtype of `centre`.

        Each row is multiplied by the root of its weight.
        """
        Z = self.empty((X.shape[0], X.shape[1] + 1), centre.dtype)
        Z[:, :-1] = (X - centre) * factor
        Z[:, -1] = 1.0
        if weight is not None:
            Z *= self.cast(self.xp.sqrt(weight), Z.dtype)[:, None]
        return Z

    def probe_finite(self, X: Array) -> Array:
        """A scalar that is finite only if every value is. Huge values may overflow it too."""
        return self.xp.sum(X)

    def group_moments(
        self, X: Array, groups: Array | None, n_groups: int, weight: Array | None
    ) -> tuple[Array, Array, Array]:
        """Each group's weight, column means and sums of squared deviations, in float64."""
        return moments.group_moments(self, X, groups, n_groups, weight)

    def column_argmax(self, values: Array) -> Array:
        """The row of each column's largest value; the first, among equals."""
        return self.xp.argmax(values, axis=0)

    def smallest(self, values: Array, k: int) -> Array:
        """The positions of the k smallest values in each row, in any order."""
        return self.xp.argsort(values, axis=1)[:, :k]

    # Losses: each sample's, and its derivative with respect to z

    def logistic_loss(self, z: Array, y: Array) -> tuple[Array, Array]:
        return log_losses.logistic(self, z, y)

    def softmax_loss(self, z: Array, y: Array) -> tuple[Array, Array]:
        return log_losses.softmax(self, z, y)

    # Distances

    def all_distances(self, A: Array, B: Array, p: float) -> Array:
        """The Minkowski distance from every row of A to every row of B, in their dtype."""
        return distances.all_distances(self, A, B, p)

    def pair_sums(self, A: Array, B: Array, a: Array, b: Array, term: str) -> Array:
        """A term summed over the columns of rows `A[a]` and `B[b]`: see `distances.pair_sums`."""
        return distances.pair_sums(self, A, B, a, b, term)

    # Trees

    def walk(self, paths: walking.Paths, X: Array, residue: Array | None) -> Array:
        """The leaf of each row of X in each tree, with a row for each tree."""
        return walking.walk(self, paths, X, residue)

    def leaf_means(self, paths: walking.Paths, leaves: Array) -> Array:
        """The mean over the trees of those leaves' values, with a row for each row of X."""
        return walking.leaf_means(self, paths, leaves)

    # Linear algebra

    def times_rows(self, W: Array, X: Array) -> Array:
        """`W @ X.T`, where W has few rows and X many."""
        return W @ X.T

    def combine_rows(self, R: Array, X: Array) -> Array:
        """`R @ X`, where R has few rows and X many."""
        return R @ X

    def gram(self, X: Array) -> Array:
        return X.T @ X

    def combine_chosen(self, factors: Array, X: Array, rows: Array) -> Array:
        """`factors @ X[rows]`."""
        return factors @ self.take_rows(X, rows)

    def cholesky(self, A: Array) -> Array | None:
        """Upper triangular R with `R.T @ R == A`, or None if A is not positive definite."""
        try:
            R = self.xp.linalg.cholesky(A, upper=True)
        except np.linalg.LinAlgError:
            return None
        # Some libraries report failure with NaN alone.
        return R if bool(self.xp.all(self.xp.linalg.diagonal(R) > 0)) else None

    def solve_triangular(self, R: Array, B: Array, transposed: bool = False) -> Array:
        """Solve `R @ X = B`, or `R.T @ X = B`, for upper triangular R and a matrix B."""
        return self.xp.linalg.solve(R.T if transposed else R, B)

    def invert_triangular(self, R: Array) -> Array:
        return self.solve_triangular(R, self.diagonal_matrix(self.full(R.shape[0], 1.0, R.dtype)))

    def inverse_from_factor(self, R: Array) -> Array:
        """The inverse of `R.T @ R`. Only its upper triangle need be right."""
        inverse = self.invert_triangular(R)
        return inverse @ inverse.T

    def qr_reduce(self, A: Array, B: Array) -> tuple[Array, Array]:
        """`R` and `Q.T @ B` from the thin factorisation `A = Q @ R`."""
        Q, R = self.xp.linalg.qr(A)
        return R, Q.T @ B

    # Sparse matrices, as handles that only this space looks into

    def csr(self, values: Array, columns: Array, starts: Array, shape: tuple[int, int]) -> Any:
        parts = tuple(self.to_host(part) for part in (values, columns, starts))
        return scipy.sparse.csr_array(parts, shape=shape)

    def csr_transposed(self, matrix: Any) -> Any:
        return matrix.T

    def csr_times(self, matrix: Any, dense: Array) -> Array:
        return self.put(matrix @ self.to_host(dense))

    def sparse_times_rows(self, W: Array, X: "Sparse") -> Array:
        """`W @ X.T`."""
        return self.copy(self.csr_times(X.native, W.T).T)

    def sparse_combine_rows(self, R: Array, X: "Sparse") -> Array:
        """`R @ X`."""
        return self.csr_times(X.transposed, R.T).T

    def csr_dense(self, matrix: Any) -> Array:
        return self.put(matrix.toarray())


_imported = functools.cache(importlib.import_module)
