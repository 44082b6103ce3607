"""What SVC and SVR share: the kernel, solving dual problems, and summing over support vectors."""

import itertools
import math
import operator
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from anyfit._backend import Array, Cost, limit_threads, map_reduce, to_host
from anyfit._base import Model, rules
from anyfit._inputs.arrays import require_in_range
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.moments import column_moments
from anyfit.kernels import RBF, Kernel, Linear, Polynomial
from anyfit.svm.batches import Batch, batches
from anyfit.svm.cache import KernelRows
from anyfit.svm.dual import FEW_ROWS, DualSolution, Problem, solve_duals
from anyfit.svm.special_kernels import FromFunction, Precomputed

# With fewer rows than this, float32 saves no time worth having.
_FEW_ROWS = 2048


class KernelMachine(Model):
    # `support_` counts the rows of X, whatever their weight.
    _keeps_weightless_rows = True
    _rules: ClassVar = {
        "C": rules.POSITIVE,
        "kernel": rules.one_of("rbf", "linear", "poly", "precomputed")
        | rules.Rule(
            "a kernel from anyfit.kernels, or a function",
            lambda k: callable(k) and not isinstance(k, type),
        ),
        "degree": rules.integer(1),
        "gamma": rules.one_of("scale", "auto") | rules.POSITIVE,
        "coef0": rules.FINITE,
        "epsilon": rules.NON_NEGATIVE,
        "tol": rules.POSITIVE,
        "cache_size": rules.NONE | rules.POSITIVE,
        "max_iter": rules.integer(1) | rules.number("-1", lambda n: n == -1, Integral),
    }

    C: float
    kernel: Any
    degree: int
    gamma: Any
    coef0: float
    tol: float
    cache_size: float | None
    max_iter: int
    verbose: bool

    #: None for a precomputed kernel.
    _kernel: Kernel | Callable[[Array, Array], Array] | None
    _centre: Array
    #: The support vectors as the kernel prepares them, and the edges of their groups.
    _prepared: Array
    _edges: tuple[int, ...]
    #: A row for each sum that a group contributes to, and a column for each support vector.
    _coefficients: Array

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags

    def _fits_on_host(self, n_rows: int, n_columns: int) -> bool:
        if not isinstance(self.kernel, str | Kernel):
            return False  # a function is given arrays on the GPU in any case
        # A small problem needs its whole matrix, and a large one the rows of its support vectors.
        entries = n_rows * min(n_rows, 700 + n_rows / 3)
        flops = 0 if self.kernel == "precomputed" else 2 * n_columns * entries
        # An exponential takes the host as long as several passes over memory.
        entry_bytes = 8 if self.kernel == "linear" else 20 if self.kernel == "poly" else 40
        cost = Cost(120 + n_rows / 20, entry_bytes * entries, 0, flops, waits=25 + n_rows / 100)
        if n_rows > _FEW_ROWS:
            cost = cost._replace(float32_flops=flops, float64_flops=0)
        return self._device.host_is_quicker(cost, 4 * n_rows * n_columns)

    def _costs(self, rows: Rows) -> Array:
        """Each row's bound on its coefficient, on the host."""
        return float(self.C) * (
            np.ones(rows.n_rows) if rows.weight is None else to_host(rows.weight)
        )

    def _choose_kernel(self, rows: Rows) -> None:
        moments = column_moments(rows.weighty())
        self._centre = moments.mean[0, :]
        if not isinstance(self.kernel, str):
            if (self.gamma, self.degree, self.coef0) != ("scale", 3, 0):
                raise ValueError(
                    "gamma, degree and coef0 are for named kernels. Set the kernel's own."
                )
            self._kernel = self.kernel
        elif self.kernel == "precomputed":
            if rows.n_rows != rows.n_columns:
                raise ValueError(
                    f"A precomputed X must be a square matrix, not {tuple(rows.X.shape)}."
                )
            self._kernel = None
        elif self.kernel == "linear":
            # The coefficients sum to zero, so a shift changes only the intercept, and saves digits.
            self._kernel = Linear(origin=self._centre)
        else:
            spread = float(rows.device.xp.sum(moments.variance)) or 1.0
            gamma = {"scale": 1 / spread, "auto": 1 / rows.n_columns}.get(self.gamma, self.gamma)
            polynomial = Polynomial(self.degree, gamma, self.coef0)
            self._kernel = RBF((2 * gamma) ** -0.5) if self.kernel == "rbf" else polynomial

    def _working_kernel(self) -> Kernel:
        if isinstance(self._kernel, Kernel):
            return self._kernel

        def call(A: Array, B: Array) -> Array:
            blocks = (self._device.copy(block) for block in (A, B))
            return self._call("kernel", self._kernel, (A.shape[0], B.shape[0]), *blocks)

        return FromFunction(call)

    def _prepare(self, rows: Rows, tol: float) -> tuple[Kernel, Array]:
        """The kernel and its rows: in float32 if that leaves the residuals good to `tol`."""
        device, xp = rows.device, rows.device.xp
        self._choose_kernel(rows)
        if self._kernel is None:
            return Precomputed(rows.X), device.float64(device.arange(rows.n_rows))[:, None]
        kernel = self._working_kernel()

        def prepared(dtype: Any) -> Array:
            return rows.map(lambda block: self._prepared_block(kernel, block.X, dtype))

        if rows.n_rows > _FEW_ROWS and not device.profile.float32_operand_error:
            narrow = prepared(xp.float32)
            error = 2.0**-23 * kernel.magnitude(device, narrow) * float(self._costs(rows).max())
            if 32 * error < tol:
                return kernel.checked(device, narrow), narrow
            del narrow
        wide = prepared(xp.float64)
        return kernel.checked(device, wide), wide

    def _prepared_block(self, kernel: Kernel, X: Array, dtype: Any) -> Array:
        device = self._device
        return device.cast(kernel.prepare(device, device.float64(X), self._centre), dtype)

    def _solve(
        self, kernel: Kernel, prepared: Array, problems: Sequence[Problem], tol: float
    ) -> list[DualSolution]:
        """Batches go side by side. A lone one shares its kernel rows among the cores."""
        device = self._device
        n_bytes = 0.75 * device.tile_bytes() if self.cache_size is None else self.cache_size * 2**20
        lengths = [len(problem.rows) for problem in problems]

        def solve(batch: Batch) -> dict[int, DualSolution]:
            own = [problems[number] for number in batch.numbers]
            rows, reports = [problem.rows for problem in own], [_Progress(bar, tol) for _ in own]
            cache = KernelRows(device, kernel, prepared, rows, rows, batch.size, batch.n_bytes)
            solutions = solve_duals(own, cache, tol, self.max_iter, reports)
            for report in reports:
                report(0.0)
            return dict(zip(batch.numbers, solutions, strict=True))

        name, layout = type(self).__name__, "{l_bar}{bar}| {elapsed}"
        with (
            tqdm(
                desc=name, total=len(problems), bar_format=layout, disable=not self.verbose
            ) as bar,
            self._threads(),
        ):
            groups = batches(device, prepared, lengths, n_bytes)
            solved = map_reduce(device, solve, groups, operator.or_, sum(lengths) >= FEW_ROWS)
        solutions = [solved[number] for number in range(len(problems))]
        if not all(solution.converged for solution in solutions):
            warnings.warn(
                f"{name} did not converge in {max(s.n_steps for s in solutions):,} steps. Scale "
                "the columns, lower C, or raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return solutions

    def _keep_support(
        self, rows: Rows, prepared: Array, support: Array, coefficients: Array, edges: Array
    ) -> None:
        device = rows.device
        self.support_ = device.put(support)
        self._support = device.copy(self.support_)
        self._prepared = device.take_rows(prepared, self._support)
        self._coefficients = device.put(coefficients, prepared.dtype)
        self._edges = tuple(edges.tolist())
        kept = self._support[:0] if self._kernel is None else self._support
        self.support_vectors_ = device.cast(device.take_rows(rows.X, kept), rows.dtype)

    def _set_intercepts(self, intercepts: Array, by_machine: Callable[[Array], Array]) -> None:
        """`intercept_`, and `coef_` where the kernel is linear, for the rows as they were given."""
        device, xp = self._device, self._device.xp
        self.intercept_ = device.copy(intercepts)
        if isinstance(self._kernel, Linear):
            dual, support = device.float64(self._coefficients), device.float64(self._prepared)
            spans = (slice(*edge) for edge in itertools.pairwise(self._edges))
            self.coef_ = by_machine(xp.concat([dual[:, span] @ support[span, :] for span in spans]))
            if self._kernel.origin is not None:
                self.intercept_ -= self.coef_ @ device.put(np.array(self._kernel.origin))

    def _answer(self, rows: Rows, function: Callable[[Block], Array]) -> Array:
        n_sums = self._coefficients.shape[0] * (len(self._edges) - 1)
        with self._threads():
            return rows.answer(function, 8 * n_sums + 2 * rows.n_columns + 512, at_least=512)

    def _threads(self) -> AbstractContextManager[None]:
        """A user's function may not be safe in threads."""
        return limit_threads(None if isinstance(self._kernel, Kernel | None) else 1)

    def _group_sums(self, block: Block) -> Array:
        """`_coefficients @ K` for each group of support vectors, stacked, in float64."""
        device, xp = block.device, block.device.xp
        kernel, dtype = self._working_kernel(), self._prepared.dtype
        if self._kernel is not None:
            queries = self._prepared_block(kernel, block.X, dtype)
            kernel = kernel.checked(device, self._prepared if self._edges[-1] else queries)

        def tile(span: slice) -> Array:
            if self._kernel is None:
                return device.float64(xp.take(block.X, self._support[span], axis=1)).T
            return kernel.between(device, self._prepared[span, :], queries)

        n_queries, groups = block.X.shape[0], []
        step = max(256, device.block_bytes() // (4 * n_queries))
        for first, stop in itertools.pairwise(self._edges):
            total = device.full((self._coefficients.shape[0], n_queries), 0.0)
            for start in range(first, stop, step):
                span = slice(start, min(start + step, stop))
                total += device.float64(self._coefficients[:, span] @ tile(span))
            groups.append(total)
        return require_in_range(device, xp.concat(groups))


class _Progress:
    """Shows a problem's progress as the share of digits won."""

    def __init__(self, bar: Any, tol: float) -> None:
        self.bar, self.tol = bar, tol
        self.needed = self.shown = 0.0

    def __call__(self, violation: float) -> None:
        left = math.log(max(violation / self.tol, 1.0))
        self.needed = max(self.needed, left)
        done = max(self.shown, 0.999999 * (1 - left / self.needed if left else 1.0))
        self.bar.update(done - self.shown)
        self.shown = done
