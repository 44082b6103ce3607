"""Least squares by mini-batch descent."""

from dataclasses import replace
from typing import Any, Self

from anyfit._backend import Array
from anyfit._base.iterative import IterativeModel
from anyfit._base.linear import LinearRegressor
from anyfit._base.model import generator
from anyfit._inputs.rows import Rows
from anyfit._solvers.descent import descend, run_epoch, steps_on_host
from anyfit._solvers.fixed_descent import NewtonGap
from anyfit._solvers.losses import SquaredLoss
from anyfit._solvers.moments import target_moments
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.stopping import Stopping
from anyfit._solvers.whitened_steps import Stream, WhitenedSteps


class SGDRegressor(LinearRegressor, IterativeModel):
    """Minimise mean(weight (x.w + b - y)^2) / 2 + alpha |w|^2 / 2 over shuffled mini-batches.

    Without a `learning_rate`, the steps are taken in whitened columns and shrink as rows are
    seen, so that the data need no scaling.

    Parameters
    ----------
    learning_rate : float, optional
        Use this fixed step, from zero, on the data as given.
    n_iterations : int, optional
        Run exactly this many epochs in `fit`.
    batch_size : int, default=32
    alpha : float, default=0.0
    fit_intercept : bool, default=True
    tol : float, default=1e-3
        Stop when the objective is estimated to be within this fraction of its minimum.
    max_iter : int, default=1000
        The most epochs.
    shuffle : bool, default=True
    random_state : int or NumPy generator, optional
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    coef_ : array of shape (n_features,)
    intercept_ : scalar
    loss_history : list of float
        The mean squared error, plus alpha |w|^2, before each epoch.
    n_iter_ : int

    Examples
    --------
    >>> area = [[50], [80], [120], [200]]
    >>> model = SGDRegressor(random_state=0).fit(area, [170, 260, 380, 620])
    >>> model.predict([[100]]).round()
    array([320.])
    """

    _many_targets = False

    def __init__(
        self,
        learning_rate: float | None = None,
        n_iterations: int | None = None,
        *,
        batch_size: int = 32,
        alpha: float = 0.0,
        fit_intercept: bool = True,
        tol: float = 1e-3,
        max_iter: int = 1000,
        shuffle: bool = True,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.learning_rate = learning_rate
        self.n_iterations = n_iterations
        self.batch_size = batch_size
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.verbose = verbose

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run one epoch over these rows, from the present weights."""
        return self._train(X, y, sample_weight, partial=True)

    def _fits_on_host(self, n_rows: int, n_columns: int) -> bool:
        return steps_on_host(self._device, n_rows, n_columns, self.batch_size)

    def _fit(self, rows: Rows) -> None:
        self._descend(rows, self._stopping())

    def _partial_fit(self, rows: Rows) -> None:
        earlier = getattr(self, "_losses", [])
        self._descend(rows, replace(self._stopping(), n_iterations=1))
        self._losses = earlier + self._losses
        self.n_iter_ = len(self._losses)

    def _descend(self, rows: Rows, stopping: Stopping) -> None:
        objective = LinearObjective(
            rows.in_float64(), SquaredLoss(), 1, float(self.alpha), bool(self.fit_intercept)
        )
        # Each call of partial_fit shuffles anew.
        rng = generator(self.random_state, stream=getattr(self, "n_iter_", 0))
        shuffler = rng if self.shuffle else None
        params = objective.zeros()
        if hasattr(self, "coef_"):
            params[:, :-1] = rows.device.put(self.coef_, params.dtype)
            params[:, -1] = rows.device.put(self.intercept_) + self._intercept_error
        target = target_moments(rows)
        floor = stopping.tol * (float(target.variance[0, 0]) or float(target.mean[0, 0]) ** 2)
        if self.learning_rate is None:
            stream = Stream.of(rows, getattr(self, "_stream", None))
            steps = WhitenedSteps(objective, stream, self.batch_size, shuffler)
            solution = steps.descend(params, stopping, floor)
            self._stream = steps.stream
            self._set_regression(rows, solution.params[:, :-1], *steps.centre, stream.variance)
        else:
            rate = float(self.learning_rate)

            def epoch(params: Array, *_: Any) -> Array:
                return run_epoch(objective, params, self.batch_size, shuffler, rate)

            gap = NewtonGap(objective)
            solution = descend(objective, epoch, gap, params, stopping, floor=floor, noisy=True)
            self._set_fitted_plane(rows, solution.params[:, :-1], solution.params[:, -1], None)
        self._record(solution, 2.0)
