"""Support vector regression."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from anyfit._backend import Array, to_host
from anyfit._base import Regressor
from anyfit._inputs.rows import Rows
from anyfit.svm.dual import Problem
from anyfit.svm.machine import KernelMachine


class SVR(KernelMachine, Regressor):
    """Minimise |f|^2 / 2 + C sum(weight max(0, |f(x) + b - y| - epsilon)), through the dual.

    It takes the kernel and solver parameters of `SVC`. `C` and `epsilon` are in the unit of y, and
    so is `tol`, unless the standard deviation of y is below one: then it is a share of that.

    Parameters
    ----------
    epsilon : float, default=0.1
        Errors within this cost nothing.

    Attributes
    ----------
    support_, support_vectors_ : the positions of the support vectors, and their rows
    dual_coef_ : array of shape (1, n_support)
    intercept_ : array of shape (1,)
    coef_ : array of shape (1, n_features), for the linear kernel

    Examples
    --------
    >>> model = SVR(kernel="linear", C=10, epsilon=0).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.predict([[3]]).round(2)
    array([7.])
    """

    _many_targets = False

    epsilon: float

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        C: float = 1.0,
        epsilon: float = 0.1,
        tol: float = 1e-3,
        cache_size: float | None = None,
        max_iter: int = -1,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def _fit(self, rows: Rows) -> None:
        device, costs = rows.device, self._costs(rows)
        counted = np.flatnonzero(costs)
        y, costs = to_host(rows.y)[counted, 0].astype(np.float64), costs[counted]
        level = y[0] + np.average(y - y[0], weights=costs)
        spread = float(np.average((y - level) ** 2, weights=costs) ** 0.5)
        tol = max(self.tol * min(1.0, spread or 1.0), 1e-13 * spread)
        kernel, prepared = self._prepare(rows, tol)
        problem = Problem(counted, y - level, -costs, costs, float(self.epsilon))
        (solution,) = self._solve(kernel, prepared, [problem], tol)
        # The defaults suit a target whose spread is near one.
        too_wide = self.epsilon == 0.1 and 0 < spread < self.epsilon
        if too_wide or (self.C == 1 < spread / 10 and solution.reach < spread / 2):
            warnings.warn(
                f"SVR fits little: the default C and epsilon do not suit a target whose standard "
                f"deviation is {spread:.3g}. Try C={spread:.2g} and epsilon={spread / 10:.2g}.",
                ConvergenceWarning,
                stacklevel=2,
            )
        dual, edges = solution.beta[None, :], np.array([0, len(solution.rows)])
        self._keep_support(rows, prepared, solution.rows, dual, edges)
        self._level = float(level + solution.intercept)
        self.dual_coef_, self.n_iter_ = device.put(dual.copy()), solution.n_steps
        self._set_intercepts(device.full(1, self._level), lambda sums: sums)

    def _predict(self, rows: Rows) -> Array:
        return self._answer(
            rows, lambda block: self._as_answer(rows, self._group_sums(block).T + self._level)
        )
