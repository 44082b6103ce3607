"""Logistic regression whose C is chosen on held-out rows."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from tqdm import tqdm

from anyfit._base import rules
from anyfit._base.folds import CV, splits_for
from anyfit._base.scorers import SCORING
from anyfit._base.sweep import sweep
from anyfit._inputs.arrays import read_host_floats
from anyfit.linear.logistic import LogisticRegression


class _Trial(LogisticRegression):
    """A fit that is only scored, and so needs fewer spare digits."""

    _polish = 1


class LogisticRegressionCV(LogisticRegression):
    """`LogisticRegression` with the best of several C, each fit starting from the last.

    It takes that model's parameters, less `C` and the textbook keywords, and these.

    Parameters
    ----------
    Cs : int or sequence of floats, default=10
        The values to try, or how many to space from 1e-4 to 1e4. A tie goes to the smallest.
    cv : int, splitter or list of (train, test) positions, optional
        By default five stratified folds.
    scoring : str or function, optional
        As for `cross_val_score`; by default the accuracy.

    Attributes
    ----------
    C_ : float
    Cs_ : array of shape (n_Cs,), ascending
    scores_ : array of shape (n_folds, n_Cs)

    Examples
    --------
    >>> model = LogisticRegressionCV(Cs=[1e-4, 100], scoring="neg_log_loss")
    >>> model.fit([[0], [1], [3], [4]], [0, 0, 1, 1], validation=([[0.5], [3.5]], [0, 1])).C_
    100.0
    """

    _rules: ClassVar = {"Cs": rules.integer(1) | rules.ARRAY, "cv": CV, "scoring": SCORING}
    _sweeps: ClassVar = {}
    _fits_in_parts = _notices_nan = False

    Cs: Any
    cv: Any
    scoring: Any

    def __init__(
        self,
        *,
        Cs: Any = 10,
        cv: Any = None,
        scoring: Any = None,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_iter: int = 1000,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, validation: Any = None
    ) -> Self:
        """Choose C, by folds or on `validation=(X_val, y_val)`, and fit it to X and y."""
        self._draft(X, y, sample_weight, False, {})  # reports bad input as a whole, not by fold
        Cs = (
            np.logspace(-4, 4, self.Cs)
            if isinstance(self.Cs, Integral)
            else read_host_floats(self.Cs, "Cs")
        )
        if Cs.ndim != 1 or not len(Cs) or Cs.min() <= 0:
            raise ValueError(f"Cs must be a sequence of positive numbers, not {self.Cs!r:.80}.")
        Cs = np.sort(Cs)
        names = ("fit_intercept", "class_weight", "tol", "max_iter", "random_state")
        settings = {name: getattr(self, name) for name in names}
        model = (_Trial if validation is None else LogisticRegression)(**settings)
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        n_splits, splits = splits_for(model, X, y, options, self.cv, groups, validation)
        scores, best = np.zeros((n_splits, len(Cs))), None
        with tqdm(
            desc=type(self).__name__, total=scores.size, unit="fit", disable=not self.verbose
        ) as bar:
            for row, split in zip(scores, splits, strict=True):
                for trial in sweep(model, [{"C": C} for C in Cs.tolist()], split, self.scoring):
                    row[trial.number] = trial.score
                    best = trial if best is None or trial.score > best.score else best
                    bar.update()
        C = float(Cs[scores.mean(axis=0).argmax()])
        fitted = (
            best.model
            if validation is not None and best
            else LogisticRegression(C=C, **settings).fit(X, y, sample_weight)
        )
        exact = fitted._twin()
        state = {
            name: getattr(exact, name) for name in exact._fitted_names if name != "_fitted_names"
        }
        return self._adopt({**state, "C_": C, "Cs_": Cs, "scores_": scores})
