"""Linear support vector machines: minimise |w|^2 / 2 + C sum(weight loss)."""

import functools
from dataclasses import replace
from typing import Any, ClassVar

from anyfit._backend import Array, Cost
from anyfit._base import rules
from anyfit._base.iterative import IterativeModel, sampling_phase
from anyfit._base.linear import LinearClassifier
from anyfit._base.model import generator
from anyfit._inputs.rows import Rows
from anyfit._solvers.descent import descend, run_epoch, steps_on_host
from anyfit._solvers.free_descent import well_posed
from anyfit._solvers.losses import HingeLoss, SquaredHingeLoss
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.stopping import Solution, Stopping
from anyfit.svm.linear_dual import solve_in_dual
from anyfit.svm.primal import solve_primal


class LinearSVC(LinearClassifier, IterativeModel):
    """Minimise |w|^2 / 2 + C sum(weight max(0, 1 - y (w.x + b))^2).

    The intercept is not penalised. The solver takes columns of any scale, but their units weigh
    the penalty. More than two classes are learned one against the rest.

    Parameters
    ----------
    C : float, default=1.0
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", optional
    tol : float, default=1e-4
        Stop when each objective is estimated to be within this fraction of its minimum.
    max_iter : int, default=1000
        The most rounds.
    random_state : int or NumPy generator, optional
        As for `LogisticRegression`.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    coef_ : array of shape (1, n_features) for two classes, else (n_classes, n_features)
    intercept_ : array of shape (1,) or (n_classes,)
    loss_history : list of float
        The objective before each round, over C and the total weight, summed over the classes.

    Examples
    --------
    >>> LinearSVC().fit([[2000], [2009], [2015], [2024]], [0, 0, 1, 1]).predict([[2011], [2013]])
    array([0, 1])
    """

    _accepts_sparse = True
    _notices_nan = True
    _rules: ClassVar = {"C": rules.POSITIVE, "loss": rules.one_of("hinge", "squared_hinge")}

    C: float
    loss: str
    fit_intercept: bool
    random_state: Any

    def __init__(
        self,
        *,
        C: float = 1.0,
        loss: str = "squared_hinge",
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_iter: int = 1000,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    @property
    def _fits_in_parts(self) -> bool:
        return getattr(self, "learning_rate", None) is None

    def _fits_on_host(self, n_rows: int, n_columns: int) -> bool:
        if self.loss != "hinge":
            return super()._fits_on_host(n_rows, n_columns)
        # Its many rounds take small steps, on the few rows near the margin.
        size = 4 * n_rows * n_columns
        return self._device.host_is_quicker(Cost(30_000, 160 * size, waits=1500), size)

    def _fit(self, rows: Rows) -> None:
        n_outputs = 1 if len(self._labels) == 2 else len(self._labels)
        loss = HingeLoss() if self.loss == "hinge" else SquaredHingeLoss()
        penalty = 1 / (float(self.C) * rows.total_weight)
        objective = LinearObjective(rows, loss, n_outputs, penalty, bool(self.fit_intercept))
        solution, origin = self._solve(objective, self._stopping())
        self._record(solution)
        self._set_plane(rows, solution.params[:, :-1], solution.params[:, -1], origin, rows.dtype)

    def _solve(self, objective: LinearObjective, stopping: Stopping) -> tuple[Solution, Array]:
        objective, columns, origin = well_posed(objective, sampling_phase(self.random_state))
        solution = solve_in_dual(objective, stopping)
        return solution or solve_primal(objective, columns, stopping), origin


class LinearSVM(LinearSVC):
    """Minimise |w|^2 / 2 + C sum(weight max(0, 1 - y (w.x + b))).

    It is `LinearSVC` with `loss="hinge"` by default, and with the textbook keywords.

    Parameters
    ----------
    learning_rate : float, optional
        Use subgradient descent on shuffled mini-batches with this step, from zero, on the data as
        given, and on the objective over C and the total weight.
    n_iterations : int, optional
        Run exactly this many epochs, or rounds of the default solver.
    batch_size : int, default=32

    Examples
    --------
    >>> LinearSVM(C=10).fit([[0], [1], [3], [4]], [0, 0, 1, 1]).weights.round(4)
    array([1.])
    """

    learning_rate: float | None
    batch_size: int

    def __init__(
        self,
        *,
        C: float = 1.0,
        loss: str = "hinge",
        fit_intercept: bool = True,
        class_weight: Any = None,
        learning_rate: float | None = None,
        n_iterations: int | None = None,
        batch_size: int = 32,
        tol: float = 1e-4,
        max_iter: int = 1000,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def _fits_on_host(self, n_rows: int, n_columns: int) -> bool:
        if self.learning_rate is None:
            return super()._fits_on_host(n_rows, n_columns)
        return steps_on_host(self._device, n_rows, n_columns, self.batch_size)

    def _solve(self, objective: LinearObjective, stopping: Stopping) -> tuple[Solution, Array]:
        if self.learning_rate is None:
            return super()._solve(objective, stopping)
        objective = objective.in_float64()
        rate, rng = float(self.learning_rate), generator(self.random_state)

        def epoch(params: Array, *_: Any) -> Array:
            return run_epoch(objective, params, self.batch_size, rng, rate)

        @functools.cache
        def optimum() -> float:
            # A subgradient says nothing of the distance left, so the optimum itself is found.
            posed, columns, _ = well_posed(objective)
            quiet = replace(stopping, max_iter=50, verbose=False)
            return posed(solve_primal(posed, columns, quiet).params)[0]

        def gap(params: Array, _: Array) -> float:
            return objective(params)[0] - optimum()

        return descend(objective, epoch, gap, objective.zeros(), stopping, noisy=True), None
