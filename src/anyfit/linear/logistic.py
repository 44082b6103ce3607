"""Logistic and softmax regression: minimise C sum(weight log-loss) + |W|^2 / 2."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

from anyfit._backend import Array
from anyfit._base import ProbabilisticClassifier, rules
from anyfit._base.classifier import class_totals, second_less_first
from anyfit._base.iterative import IterativeModel, sampling_phase
from anyfit._base.lazy import by_chunk
from anyfit._base.linear import LinearClassifier
from anyfit._inputs.rows import Rows
from anyfit._solvers.fixed_descent import descend_fixed
from anyfit._solvers.free_descent import FreeDescent, WideDescent
from anyfit._solvers.lbfgs import FULL_POLISH
from anyfit._solvers.losses import LogisticLoss, SoftmaxLoss
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.row_space import is_wide

# With more rows, their products cost more than the passes that they save.
_MOST_WIDE_ROWS = 3000
_PROBABILITY = rules.number("a probability from 0 to 1", lambda value: 0 <= value <= 1)


class LogisticRegression(LinearClassifier, ProbabilisticClassifier, IterativeModel):
    """Logistic regression: minimise C sum(weight log-loss) + |W|^2 / 2.

    Two classes share one weight vector, through the sigmoid. More have one each, through the
    softmax. The columns need no scaling.

    Parameters
    ----------
    C : float, default=1.0
        The inverse strength of the penalty; `inf` for none.
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", optional
    tol : float, default=1e-4
        Stop when the objective is estimated to be within this fraction of its minimum.
    max_iter : int, default=1000
    learning_rate : float, optional
        Use plain gradient descent with this step, from zero, on the data as given.
    n_iterations : int, optional
        Take exactly this many steps.
    random_state : int or NumPy generator, optional
        Picks the rows from which curvature is estimated on large data, which moves the result
        only within `tol`. By default the pick is fixed.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    coef_ : array of shape (1, n_features) for two classes, else (n_classes, n_features)
    intercept_ : array of shape (1,) or (n_classes,)
    loss_history : list of float
        The objective before each step, over C and the total weight.
    n_iter_ : int

    Examples
    --------
    >>> model = LogisticRegression().fit([[0], [1], [3], [4]], ["no", "no", "yes", "yes"])
    >>> model.predict_proba([[2]]).round(3)
    array([[0.5, 0.5]])
    """

    _accepts_sparse = True
    _fits_in_parts = True
    _notices_nan = True
    _sweeps: ClassVar = {"C": float}
    #: By how many more powers of `tol` a small problem is solved.
    _polish: ClassVar[int] = FULL_POLISH

    def __init__(
        self,
        *,
        C: float = 1.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_iter: int = 1000,
        learning_rate: float | None = None,
        n_iterations: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.C = C
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.learning_rate = learning_rate
        self.n_iterations = n_iterations
        self.random_state = random_state
        self.verbose = verbose

    def _n_outputs(self) -> int:
        return 1 if len(self._labels) == 2 else len(self._labels)

    def _fit(self, rows: Rows) -> None:
        n_outputs = self._n_outputs()
        loss = LogisticLoss() if n_outputs == 1 else SoftmaxLoss()
        penalty = 1 / (float(self.C) * rows.total_weight)
        objective = LinearObjective(rows, loss, n_outputs, penalty, bool(self.fit_intercept))
        phase = sampling_phase(self.random_state)
        if self.learning_rate is None:
            # Steps that are to be counted, or that have no optimum to reach, get no head start.
            plain = self.n_iterations is not None or penalty == 0
            wide = not plain and is_wide(rows) and rows.n_rows <= _MOST_WIDE_ROWS
            start = partial(
                WideDescent if wide else FreeDescent, objective, self._odds(rows), phase
            )
            descent = start() if plain else self._carried("path", start)
            solution = descent.solve(penalty, self._stopping(), self._polish)
            origin = descent.origin
        else:
            step, origin = float(self.learning_rate), None
            solution = descend_fixed(objective, step, self._stopping(), phase=phase)
        self._record(solution)
        self._set_plane(rows, solution.params[:, :-1], solution.params[:, -1], origin, rows.dtype)

    def _odds(self, rows: Rows) -> Array:
        """The best intercepts for zero weights."""
        xp = rows.device.xp
        logs = xp.log(class_totals(rows, len(self._labels)))
        return logs[1:] - logs[:1] if self._n_outputs() == 1 else logs - xp.mean(logs)

    @by_chunk
    def predict(self, X: Any, threshold: float = 0.5) -> Array:
        """The predicted labels.

        Of two classes, the second is predicted where its probability is above `threshold`.
        """
        _PROBABILITY.check("threshold", threshold)
        if threshold == 0.5:
            return super().predict(X)
        with self._query(X) as (rows, user_device):
            if len(self._labels) != 2:
                raise ValueError(f"threshold needs two classes, not {len(self._labels)}.")
            cut = float(np.log(threshold) - np.log1p(-threshold))
            above = self._from_scores(rows, lambda z: second_less_first(z)[0, :] > cut)
            return self._labels.decode(rows.device.cast(above, rows.device.xp.int64), user_device)


class SoftmaxRegression(LogisticRegression):
    """`LogisticRegression` with one weight vector for each class, even where there are two.

    It takes the same parameters, and `coef_` always has the shape (n_classes, n_features).

    Examples
    --------
    >>> SoftmaxRegression().fit([[0], [1], [3], [4]], [1, 1, 2, 2]).coef_.shape
    (2, 1)
    """

    def _n_outputs(self) -> int:
        return len(self._labels)
