"""The perceptron: on each mistake, add the row to the weights with the sign of its label."""

from typing import Any, ClassVar

import numpy as np

from anyfit._backend import Array, read_only
from anyfit._base import rules
from anyfit._base.iterative import IterativeModel
from anyfit._base.linear import LinearClassifier
from anyfit._base.model import generator
from anyfit._inputs.blocks import equal_spans
from anyfit._inputs.rows import Rows
from anyfit._solvers.scales import Scales, column_scales, origin_for
from anyfit._solvers.stopping import Solution


class Perceptron(LinearClassifier, IterativeModel):
    """Predict sign(w.x + b), learned by the mistake-driven rule on standardised columns.

    The fit ends after a pass with no mistake. Where no plane separates the classes there is none:
    the fit then warns, and keeps the end of the pass that got the fewest rows wrong. More than two
    classes are learned one against the rest.

    Parameters
    ----------
    eta0 : float, default=1.0
        The size of an update. It scales the weights and changes no prediction.
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", optional
    max_iter : int, default=1000
        The most passes.
    shuffle : bool, default=True
    random_state : int or NumPy generator, default=0
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    coef_ : array of shape (1, n_features) for two classes, else (n_classes, n_features)
    intercept_ : array of shape (1,) or (n_classes,)
    loss_history : list of float
        The share of rows that caused an update, for each pass.
    n_iter_ : int

    Examples
    --------
    >>> gates = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> Perceptron().fit(gates, [0, 0, 0, 1]).predict(gates)
    array([0, 0, 0, 1])
    """

    _rules: ClassVar = {"eta0": rules.POSITIVE}

    def __init__(
        self,
        *,
        eta0: float = 1.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
        max_iter: int = 1000,
        shuffle: bool = True,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.eta0 = eta0
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.verbose = verbose

    def _fits_on_host(self, n_rows: int, n_columns: int) -> bool:
        return True  # each mistake depends on the last

    def _fit(self, rows: Rows) -> None:
        scales, free = column_scales(rows), float(self.fit_intercept)
        centre, squares = free * scales.centre, scales.variance + (1 - free) * scales.centre**2
        units = np.where(squares > 0, 1 / np.sqrt(squares), 0.0)
        solution = self._learn(rows, centre, units)
        self._record(solution)
        params = float(self.eta0) * solution.params
        W, origin = params[:, :-1] * units, origin_for(rows, Scales(centre, scales.variance))
        level = params[:, -1] - W @ (centre if origin is None else centre - origin)
        self._set_plane(rows, W, level, origin, rows.dtype)

    def _learn(self, rows: Rows, centre: Array, units: Array) -> Solution:
        """The weights of the standardised columns, with a row for each output."""
        from anyfit.linear.perceptron_loop import visit  # it loads Numba

        n_rows, n_classes, stopping = rows.n_rows, len(self._labels), self._stopping()
        rng, free = generator(self.random_state), float(self.fit_intercept)
        weight = (
            np.ones(n_rows) if rows.weight is None else rows.weight * n_rows / rows.total_weight
        )
        data = tuple(map(read_only, (rows.settled().X, centre, units, rows.y, weight)))
        W = np.zeros((1 if n_classes == 2 else n_classes, rows.n_columns + 1))
        # Each compiled call is short, so that Ctrl-C is heard.
        spans, in_order = equal_spans(n_rows, 1 + 2**24 // W.size), np.arange(n_rows)
        best, fewest, history = W, np.inf, []
        with stopping.steps() as passes:
            for _ in passes:
                order = rng.permutation(n_rows) if self.shuffle else in_order
                n_mistakes = sum(visit(*data, order[span], free, W, True) for span in spans)
                history.append(n_mistakes / n_rows)
                if n_mistakes == 0:
                    return Solution(W, history)
                errors = sum(visit(*data, in_order[span], free, W, False) for span in spans)
                if errors < fewest:
                    best, fewest = W.copy(), errors
        remedy = "The classes may not be separable: use LogisticRegression, or raise max_iter"
        return Solution(best, history, stopping.out_of_steps(remedy))
