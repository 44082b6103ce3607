"""Multi-layer perceptrons for regression and classification."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import scipy.special

from anyfit._backend import Array, to_host
from anyfit._base import ProbabilisticClassifier, Regressor
from anyfit._base.classifier import class_totals
from anyfit._inputs.rows import Rows
from anyfit._solvers.losses import LogisticLoss, SoftmaxLoss, SquaredLoss
from anyfit._solvers.moments import Moments, target_moments
from anyfit.neural.base import MultiLayerPerceptron, Task


class MLPRegressor(MultiLayerPerceptron, Regressor):
    """A fully connected network that minimises squared error, for one target or many.

    It scales its inputs and targets itself, and trains on shuffled mini-batches.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int, default=(100,)
    activation : {"relu", "logistic", "tanh"}, default="relu"
    solver : {"adam", "sgd"}, default="adam"
    alpha : float, default=1e-4
        Each batch's summed loss gains alpha |W|^2 / 2, for the weights on the scaled data.
    batch_size : int or "auto", default="auto"
        "auto" is 200.
    learning_rate_init : float, default=1e-3
    momentum : float, default=0.9
    nesterovs_momentum : bool, default=True
        These two are for "sgd".
    beta_1, beta_2 : float, default=0.9 and 0.999
        The decays of "adam".
    early_stopping : bool, default=False
        Hold out `validation_fraction` of the rows, judge by their loss, and keep the best epoch.
    validation_fraction : float, default=0.1
    n_iter_no_change : int, default=10
    tol : float, default=1e-4
        Stop after `n_iter_no_change` epochs that lower the loss on scaled targets by less.
    max_iter : int, default=5000
        The most epochs.
    shuffle : bool, default=True
    random_state : int or NumPy generator, optional
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    coefs_, intercepts_ : lists with an array for each layer
    loss_history : list of float
        The mean squared error of each epoch's batches.
    validation_losses_ : list of float, or None
    n_iter_ : int

    Examples
    --------
    >>> years = [[2000 + i] for i in range(21)]
    >>> prices = [1e5 + 1e3 * (i - 10) ** 2 for i in range(21)]
    >>> MLPRegressor(random_state=0).fit(years, prices).score(years, prices) > 0.95
    True
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate_init: float = 1e-3,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-4,
        max_iter: int = 5000,
        shuffle: bool = True,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run one epoch over these rows."""
        return self._train(X, y, sample_weight, partial=True)

    def _task(self, rows: Rows, settled: bool) -> Task:
        device, xp, moments = rows.device, rows.device.xp, target_moments(rows)
        self._targets: Moments = self._targets + moments if self._fitted_names else moments
        unit, level = xp.sqrt(self._targets.variance[0, :]), self._targets.mean[0, :]
        if settled:
            # Only a target that had been constant gets a new unit.
            unit, level = xp.where(self._unit > 0, self._unit, unit), self._level
        self._unit: Array = unit
        self._level: Array = level
        y = device.cast((rows.y - level) / xp.where(unit > 0, unit, 1.0), rows.dtype)
        n_outputs, n_varying = y.shape[1], int(xp.count_nonzero(unit))
        in_units = 2 * float(xp.mean(unit**2)) / n_outputs
        return Task(replace(rows, y=y), SquaredLoss(), n_outputs, n_varying / 2, in_units)

    def _output_scale(self) -> tuple[Array, Array]:
        return self._unit, self._level

    def _predict(self, rows: Rows) -> Array:
        return self._from_outputs(
            rows, lambda z: self._as_answer(rows, z.T * self._unit + self._level)
        )


class MLPClassifier(MultiLayerPerceptron, ProbabilisticClassifier):
    """A fully connected network that minimises log-loss.

    It takes the parameters of `MLPRegressor`, and `class_weight`. Its `loss_history` is the mean
    log-loss of each epoch's batches.

    Examples
    --------
    >>> xor = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> MLPClassifier(random_state=0).fit(xor, [0, 1, 1, 0]).predict(xor)
    array([0, 1, 1, 0])
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 1e-4,
        batch_size: int | str = "auto",
        learning_rate_init: float = 1e-3,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        class_weight: Any = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-4,
        max_iter: int = 5000,
        shuffle: bool = True,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Run one epoch over these rows.

        The first call needs every label in `classes`, unless its `y` holds them all.
        """
        if self.class_weight == "balanced":
            raise ValueError("One batch cannot balance the classes. Give class_weight as a dict.")
        return self._train(X, y, sample_weight, partial=True, classes=classes)

    def _task(self, rows: Rows, settled: bool) -> Task:
        shares = to_host(class_totals(rows, len(self._labels))) / rows.total_weight
        entropy = float(scipy.special.entr(shares).sum())
        if len(self._labels) == 2:
            return Task(rows, LogisticLoss(), 1, entropy, 1.0)
        return Task(rows, SoftmaxLoss(), len(self._labels), entropy, 1.0)

    def _strata(self, rows: Rows) -> Array:
        return to_host(rows.y)

    def _from_scores(self, rows: Rows, finish: Callable[[Array], Array]) -> Array:
        return self._from_outputs(rows, finish)
