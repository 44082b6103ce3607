"""Support vector classification."""

import itertools
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.metaestimators import available_if

from anyfit._backend import Array, clip, to_host
from anyfit._base import Classifier, rules
from anyfit._base.lazy import by_chunk
from anyfit._base.model import generator
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit.kernels import Kernel
from anyfit.svm.dual import DualSolution, Problem
from anyfit.svm.machine import KernelMachine
from anyfit.svm.probability import coupled, fit_sigmoid, held_out_values, stratified_folds


class SVC(KernelMachine, Classifier):
    """Minimise |f|^2 / 2 + C sum(weight max(0, 1 - y (f(x) + b))), through the exact dual.

    Parameters
    ----------
    C : float, default=1.0
    kernel : str, kernel or function, default="rbf"
        "rbf" is exp(-gamma |a - b|^2), "poly" (gamma a.b + coef0)^degree, "linear" a.b. With
        "precomputed", X holds each row's kernel with the training rows. Or any kernel from
        `anyfit.kernels`, or a function of two blocks of rows that returns their matrix.
    degree : int, default=3
    gamma : "scale", "auto" or float, default="scale"
        "scale" is one over the sum of the columns' variances, and "auto" one over their number.
    coef0 : float, default=0.0
    multiclass : {"ovo", "ovr"}, default="ovo"
        Train a machine for each pair of classes, or for each class against the rest.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` has a column for each class, or for each pair.
    probability : bool, default=False
        Also fit sigmoids to the decisions of five held-out folds, for `predict_proba`.
    class_weight : dict or "balanced", optional
    tol : float, default=1e-3
        The largest violation of the optimality conditions that is left.
    cache_size : float, optional
        Megabytes for kernel rows. By default three quarters of the device's working budget.
    max_iter : int, default=-1
        The most steps for one machine; -1 for 500 a row, and at least 500,000.
    random_state : int or NumPy generator, optional
        For the folds of `probability`.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    support_, support_vectors_ : the positions of the support vectors, by class, and their rows
    n_support_ : array of shape (n_classes,)
    dual_coef_ : array of shape (n_classes - 1, n_support), or (n_classes, n_support) for "ovr"
    intercept_ : array with a value for each machine
    coef_ : array with a row for each machine, for the linear kernel

    Examples
    --------
    >>> xor = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> SVC().fit(xor, [0, 1, 1, 0]).predict(xor)
    array([0, 1, 1, 0])
    """

    _rules: ClassVar = {
        **KernelMachine._rules,
        "multiclass": rules.one_of("ovo", "ovr"),
        "decision_function_shape": rules.one_of("ovr", "ovo"),
        "probability": rules.FLAG,
    }

    _sigmoids: Array
    multiclass: str
    decision_function_shape: str
    probability: bool
    random_state: Any

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        multiclass: str = "ovo",
        decision_function_shape: str = "ovr",
        probability: bool = False,
        class_weight: Any = None,
        tol: float = 1e-3,
        cache_size: float | None = None,
        max_iter: int = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def _fit(self, rows: Rows) -> None:
        if (self.multiclass, self.decision_function_shape) == ("ovr", "ovo"):
            raise ValueError("decision_function_shape='ovo' needs multiclass='ovo'.")
        device, n_classes = rows.device, len(self._labels)
        costs, codes = self._costs(rows), to_host(rows.y)
        members = [np.flatnonzero((codes == k) & (costs > 0)) for k in range(n_classes)]
        self._by_pairs = self.multiclass == "ovo" and n_classes > 2

        def against(winner: int, others: Array) -> Problem:
            own = np.sort(np.concatenate([members[winner], others]))
            signs = np.where(codes[own] == winner, 1.0, -1.0)
            bounds = signs * costs[own]
            return Problem(own, signs, np.minimum(bounds, 0), np.maximum(bounds, 0))

        pairs = list(itertools.combinations(range(n_classes), 2))
        if self._by_pairs:
            problems = [against(first, members[second]) for first, second in pairs]
        else:
            winners = range(n_classes == 2, n_classes)
            problems = [against(k, np.flatnonzero((codes != k) & (costs > 0))) for k in winners]
        kernel, prepared = self._prepare(rows, self.tol)
        solutions = self._solve(kernel, prepared, problems, self.tol)

        support = np.flatnonzero(np.bincount(np.concatenate([s.rows for s in solutions])))
        support = support[np.argsort(codes[support], kind="stable")]
        counts = np.bincount(codes[support], minlength=n_classes)
        dual = self._laid_out(solutions, support, codes, pairs)
        edges = np.r_[0, np.cumsum(counts)] if self._by_pairs else np.array([0, len(support)])
        self._keep_support(rows, prepared, support, dual, edges)
        self._pairs = device.put(
            np.array(pairs if self._by_pairs else [], np.int64).reshape(-1, 2).T
        )
        self._intercepts = device.put(np.array([solution.intercept for solution in solutions]))
        self.dual_coef_, self.n_support_ = device.put(dual.copy()), device.put(counts)
        self.n_iter_ = max(solution.n_steps for solution in solutions)
        self._set_intercepts(self._intercepts, self._by_machine)
        with self._threads():
            self._sigmoids = (
                self._calibrate(rows, kernel, prepared, problems) if self.probability else None
            )

    def _laid_out(
        self, solutions: list[DualSolution], support: Array, codes: Array, pairs: list[Any]
    ) -> Array:
        """A support vector meets every class but its own, so pairs need a row fewer."""
        column_of = np.zeros(len(codes), np.int64)
        column_of[support] = np.arange(len(support))
        dual = np.zeros((len(self._labels) - 1 if self._by_pairs else len(solutions), len(support)))
        for number, solution in enumerate(solutions):
            row: Array = number
            if self._by_pairs:
                first, second = pairs[number]
                row = np.where(codes[solution.rows] == first, second - 1, first)
            dual[row, column_of[solution.rows]] = solution.beta
        return dual

    def _calibrate(
        self, rows: Rows, kernel: Kernel, prepared: Array, problems: list[Problem]
    ) -> Array:
        device, rng = self._device, generator(self.random_state)
        folds = [stratified_folds(problem.target, rng) for problem in problems]
        parts = [p.take(~held) for p, own in zip(problems, folds, strict=True) for held in own]
        solutions = self._solve(kernel, prepared, parts, self.tol)
        # A class of one row cannot be held out, and then nothing is.
        judged = [[held if held.any() else ~held for held in own] for own in folds]
        chosen = [p.rows[mask] for p, own in zip(problems, judged, strict=True) for mask in own]
        decisions = iter(held_out_values(device, kernel, prepared, solutions, chosen))
        sigmoids, weight = [], rows.host_sample_weight()
        for problem, own in zip(problems, judged, strict=True):
            values = np.zeros(len(problem.rows))
            for mask in own:
                values[mask] = next(decisions)
            sigmoids.append(fit_sigmoid(values, problem.target > 0, weight[problem.rows]))
        return device.put(np.array(sigmoids))

    def _by_machine(self, sums: Array) -> Array:
        """From the groups' sums to the machines': a pair's is the sum of its two classes'."""
        if not self._by_pairs:
            return sums
        take, height = self._device.take_rows, len(self._labels) - 1
        first, second = self._pairs[0, :], self._pairs[1, :]
        return take(sums, first * height + second - 1) + take(sums, second * height + first)

    def _decisions(self, block: Block) -> Array:
        return self._by_machine(self._group_sums(block)) + self._intercepts[:, None]

    def _scores(self, block: Block) -> Array:
        device, xp, decisions = block.device, block.device.xp, self._decisions(block)
        if not self._by_pairs:
            return decisions
        classes = device.arange(len(self._labels))
        sides = device.float64(classes[:, None] == self._pairs[0, :])
        sides -= device.float64(classes[:, None] == self._pairs[1, :])
        # Class k comes second in k pairs, and wins those that the first does not.
        votes = sides @ device.float64(decisions >= 0) + device.float64(classes)[:, None]
        # The summed decisions stay within a third of a vote, and so only break ties.
        confidence = sides @ decisions
        return votes + confidence / (3 * (xp.abs(confidence) + 1))

    def _per_row(self, X: Any, function: Callable[[Block], Array]) -> Array:
        with self._query(X) as (rows, user_device):
            dtype = self._answer_dtype(rows)
            return user_device.put(
                self._answer(rows, lambda block: rows.device.cast(function(block), dtype).T)
            )

    @by_chunk
    def decision_function(self, X: Any) -> Array:
        """For two classes, a value that is positive for the second. Else see the parameters."""
        self._require_fitted()
        if len(self._labels) == 2:
            return self._per_row(X, self._decisions)[:, 0]
        return self._per_row(
            X, self._decisions if self.decision_function_shape == "ovo" else self._scores
        )

    def _has_probabilities(self) -> bool:
        if not self.probability or getattr(self, "_sigmoids", True) is None:
            raise AttributeError("predict_proba needs a fit with probability=True.")
        return True

    @available_if(_has_probabilities)
    @by_chunk
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class. Near a boundary, the likeliest may not be `predict`'s."""

        def of_block(block: Block) -> Array:
            xp = block.device.xp
            logits = self._sigmoids[:, :1] * self._decisions(block) + self._sigmoids[:, 1:]
            wins = 1 / (1 + xp.exp(-clip(block.device, logits, -30.0, 30.0)))
            if self._by_pairs:
                return coupled(block.device, wins, len(self._labels))
            return (
                xp.concat([1 - wins, wins])
                if len(self._labels) == 2
                else wins / xp.sum(wins, axis=0)
            )

        return self._per_row(X, of_block)
