"""The perceptron: on each mistake, add the row to the weights with the sign of its label."""

from typing import Any, ClassVar

import numpy as np

from anyfit._backend import Array
from anyfit._base import rules
from anyfit._base.iterative import IterativeModel
from anyfit._base.linear import LinearClassifier
from anyfit._base.model import generator
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.scales import Scales, column_scales, origin_for
from anyfit._solvers.stopping import Solution

# Rows scanned at once for the next mistake. The scan doubles while it finds none.
_FIRST_SCAN = 16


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

    def _fit(self, rows: Rows) -> None:
        device, xp = rows.device, rows.device.xp
        scales, free = column_scales(rows), float(self.fit_intercept)
        centre, squares = free * scales.centre, scales.variance + (1 - free) * scales.centre**2
        units = xp.where(squares > 0, 1 / xp.sqrt(squares), 0.0)

        def standardised(X: Array) -> Array:
            return xp.concat([(X - centre) * units, device.full((X.shape[0], 1), free)], axis=1)

        solution = self._learn(rows.converted(standardised, rows.n_columns + 1))
        self._record(solution)
        params = float(self.eta0) * solution.params.T
        W, origin = params[:, :-1] * units, origin_for(rows, Scales(centre, scales.variance))
        level = params[:, -1] - W @ (centre if origin is None else centre - origin)
        self._set_plane(rows, W, level, origin, rows.dtype)

    def _learn(self, rows: Rows) -> Solution:
        device, n_classes = rows.device, len(self._labels)
        stopping = self._stopping()
        rng = generator(self.random_state)
        W = device.full((rows.n_columns, 1 if n_classes == 2 else n_classes), 0.0)
        best, fewest, history = W, np.inf, []
        with stopping.steps() as passes:
            for _ in passes:
                order = rng.permutation(rows.n_rows) if self.shuffle else np.arange(rows.n_rows)
                n_mistakes = 0
                for block in rows.shuffled(order):
                    W, found = self._scan(block, W, rows.n_rows / rows.total_weight)
                    n_mistakes += found
                history.append(n_mistakes / rows.n_rows)
                if n_mistakes == 0:
                    return Solution(W, history)
                if (errors := self._errors(rows, W)) < fewest:
                    best, fewest = W, errors
        remedy = "The classes may not be separable: use LogisticRegression, or raise max_iter"
        return Solution(best, history, stopping.out_of_steps(remedy))

    def _scan(self, block: Block, W: Array, weight_unit: float) -> tuple[Array, int]:
        """Apply the rule to the rows in order, jumping from one mistake to the next."""
        device, xp, Z = block.device, block.device.xp, block.X
        n_rows, n_outputs = Z.shape[0], W.shape[1]
        positive = device.arange(n_outputs) + int(n_outputs == 1)
        signs = 2 * device.float64(block.y[:, None] == positive) - 1
        updates = weight_unit * block.weighted(signs.T).T
        start, scan, n_mistakes = 0, _FIRST_SCAN, 0
        while start < n_rows:
            span = slice(start, min(start + scan, n_rows))
            wrong = device.float64(Z[span, :] @ W * signs[span, :] <= 0)
            first, output = divmod(int(xp.argmax(wrong)), n_outputs)
            if float(wrong[first, output]):
                row = start + first
                W = W + Z[row, :][:, None] * (updates[row, :] * wrong[first, :])
                start, scan, n_mistakes = row + 1, max(_FIRST_SCAN, scan // 2), n_mistakes + 1
            else:
                start, scan = span.stop, 2 * scan
        return W, n_mistakes

    def _errors(self, rows: Rows, W: Array) -> float:
        device, xp = rows.device, rows.device.xp

        def of_block(block: Block) -> Array:
            z = block.X @ W
            codes = device.cast(z[:, 0] > 0, xp.int64) if W.shape[1] == 1 else xp.argmax(z, axis=1)
            return xp.sum(block.weighted(device.float64(codes != block.y)))

        return float(rows.reduce(of_block))
