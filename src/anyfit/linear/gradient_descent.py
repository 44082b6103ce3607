"""Least squares by full-batch descent."""

from dataclasses import replace

from anyfit._backend import Cost
from anyfit._base.iterative import IterativeModel
from anyfit._base.linear import LinearRegressor
from anyfit._inputs.rows import Rows
from anyfit._solvers.compressed import CompressedSquares
from anyfit._solvers.fixed_descent import descend_fixed
from anyfit._solvers.free_descent import FreeDescent
from anyfit._solvers.losses import SquaredLoss
from anyfit._solvers.moments import target_moments
from anyfit._solvers.objective import LinearObjective

# Compressing the rows costs about one pass over them for this many columns.
_COLUMNS_A_PASS = 20


class LinearRegressionGD(LinearRegressor, IterativeModel):
    """Least squares by full-batch descent on half the mean squared error.

    With a `learning_rate`, each step is w -= learning_rate X'(X w + b - y) / n. Without one, the
    steps are quasi-Newton ones in whitened columns, and a few suffice on any scale.

    Parameters
    ----------
    learning_rate : float, optional
        Use this fixed step, from zero, on the data as given.
    n_iterations : int, optional
        Take exactly this many steps.
    fit_intercept : bool, default=True
    tol : float, default=1e-6
        Stop when the error is estimated to be within this fraction of its minimum.
    max_iter : int, default=10000
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    coef_ : array of shape (n_features,)
    intercept_ : scalar
    loss_history : list of float
        The mean squared error before each step.
    n_iter_ : int

    Examples
    --------
    >>> model = LinearRegressionGD(learning_rate=0.1, n_iterations=1000)
    >>> model.fit([[0], [1], [2]], [1, 3, 5]).weights.round(6)
    array([2.])
    """

    _many_targets = False

    def __init__(
        self,
        learning_rate: float | None = None,
        n_iterations: int | None = None,
        *,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        verbose: bool = False,
    ) -> None:
        self.learning_rate = learning_rate
        self.n_iterations = n_iterations
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def _fits_on_host(self, n_rows: int, n_columns: int) -> bool:
        # Fixed steps are many, and each works on a compressed square of the rows.
        n_steps = self.n_iterations or (4 if self.learning_rate is None else 1000)
        size, side = 4 * n_rows * n_columns, min(n_rows, n_columns)
        moved = 8 * size + 16.0 * n_steps * side * n_columns
        cost = Cost(400 + 8 * n_steps, moved, 0, 1.0 * n_rows * n_columns * side, 15 + n_steps)
        return self._device.host_is_quicker(cost, size)

    def _fit(self, rows: Rows) -> None:
        objective = LinearObjective(rows, SquaredLoss(), 1, 0.0, bool(self.fit_intercept))
        stopping, target = self._stopping(), target_moments(rows)
        variance = float(target.variance[0, 0])
        level, unit, origin = 0.0, 1.0, None
        if self.learning_rate is None:
            level, unit = self.fit_intercept * float(target.mean[0, 0]), variance**0.5 or 1.0
            y = rows.device.float64(rows.y) - level
            objective = replace(objective, rows=replace(rows, y=y / unit))
            descent = FreeDescent(objective, objective.zeros()[:, -1])
            solution, origin = descent.solve(0.0, stopping), descent.origin
        else:
            n_steps = self.n_iterations or self.max_iter
            compress = rows.n_columns <= min(rows.n_rows, _COLUMNS_A_PASS * n_steps)
            solution = descend_fixed(
                objective,
                float(self.learning_rate),
                stopping,
                evaluate=CompressedSquares(rows, self.fit_intercept) if compress else None,
                floor=stopping.tol * (variance or float(target.mean[0, 0]) ** 2),
            )
        self._record(solution, 2 * unit**2)
        params = unit * solution.params
        self._set_fitted_plane(rows, params[:, :-1], params[:, -1] + level, origin)
