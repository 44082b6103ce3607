"""Choosing parameters by cross-validation."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from tqdm import tqdm

from anyfit._backend import HOST, Array
from anyfit._base import Model, rules
from anyfit._base.folds import CV, splits_for
from anyfit._base.model import described_by
from anyfit._base.scorers import SCORING, score_on
from anyfit._base.sweep import sweep


def _delegated(method: str) -> Any:
    def call(self: "GridSearchCV", X: Any, **options: Any) -> Any:
        return getattr(self._best(), method)(X, **options)

    call.__name__, call.__doc__ = method, f"`{method}` of the best model."
    return available_if(
        lambda self: hasattr(getattr(self, "best_estimator_", self.estimator), method)
    )(call)


class GridSearchCV(MetaEstimatorMixin, Model):
    """Cross-validate every combination of some parameters, and refit the best.

    The data stays on its device. Work is shared where the model allows: one neighbour search
    serves every k and weighting, one pass over the rows every alpha, and one path every C. A fold
    that fails raises.

    Parameters
    ----------
    estimator : a model or a pipeline
    param_grid : dict of lists, or a list of those
    scoring, cv : as for `cross_val_score`
    refit : bool, default=True
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    best_params_, best_score_, best_index_ : of the first setting with the best mean score
    best_estimator_ : that setting, fitted on all rows
    cv_results_ : dict of NumPy arrays, under scikit-learn's keys

    Examples
    --------
    >>> search = GridSearchCV(Ridge(), {"alpha": [100.0, 0.01]}, cv=2)
    >>> search.fit([[0], [1], [2], [3]], [1, 3, 5, 7]).best_params_
    {'alpha': 0.01}
    """

    _rules: ClassVar = {
        "estimator": rules.Rule("a model", lambda model: hasattr(model, "fit")),
        "param_grid": rules.Rule(
            "a dict of lists, or a list of those", lambda grid: isinstance(grid, dict | list)
        ),
        "scoring": SCORING,
        "cv": CV,
        "refit": rules.FLAG,
    }

    best_estimator_: Any

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        cv: Any = None,
        refit: bool = True,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.cv = cv
        self.refit = refit
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)

    def fit(
        self, X: Any, y: Any = None, groups: Any = None, validation: Any = None, **params: Any
    ) -> Self:
        """Search by folds, or on `validation=(X_val, y_val)`. `params` are passed to `fit`."""
        self._check_parameters()
        settings = list(ParameterGrid(self.param_grid))
        if not settings:
            raise ValueError("param_grid holds no setting.")
        n_splits, splits = splits_for(self.estimator, X, y, params, self.cv, groups, validation)
        table = np.zeros((3, len(settings), n_splits))
        with tqdm(
            desc="GridSearchCV", total=table[0].size, unit="fit", disable=not self.verbose
        ) as bar:
            for fold, split in enumerate(splits):
                for trial in sweep(self.estimator, settings, split, self.scoring):
                    table[:, trial.number, fold] = trial.score, trial.fit_time, trial.score_time
                    bar.update()
        results = _results(settings, *table)
        best = int(results["mean_test_score"].argmax())
        state = {
            "cv_results_": results,
            "best_index_": best,
            "best_params_": settings[best],
            "best_score_": float(results["mean_test_score"][best]),
            "n_splits_": n_splits,
            "_user_device": HOST,
        }
        if self.refit:
            model = clone(clone(self.estimator).set_params(**settings[best])).fit(X, y, **params)
            state |= {"best_estimator_": model, **described_by(model)}
        return self._adopt(state)

    def _best(self) -> Any:
        self._require_fitted()
        if not hasattr(self, "best_estimator_"):
            raise AttributeError("With refit=False there is no fitted model. Use best_params_.")
        return self.best_estimator_

    @property
    def classes_(self) -> Array:
        return self._best().classes_

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The best model's score, by `scoring`."""
        return score_on(self.scoring, self._best(), X, y, sample_weight)

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")


def _results(
    settings: list[dict[str, Any]], scores: Array, fit_times: Array, score_times: Array
) -> dict[str, Any]:
    results: dict[str, Any] = {"params": settings}
    for name in dict.fromkeys(name for setting in settings for name in setting):
        values = (setting.get(name) for setting in settings)
        results[f"param_{name}"] = np.fromiter(values, object, len(settings))
    results |= {f"split{fold}_test_score": column for fold, column in enumerate(scores.T)}
    for name, values in (
        ("test_score", scores),
        ("fit_time", fit_times),
        ("score_time", score_times),
    ):
        results |= {f"mean_{name}": values.mean(axis=1), f"std_{name}": values.std(axis=1)}
    return results | {"rank_test_score": rankdata(-scores.mean(axis=1), "min").astype(np.int64)}
