"""Scoring a fitted model on held-out rows, by scikit-learn's names. Higher is always better."""

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.base import is_regressor

from anyfit import metrics
from anyfit._base import rules
from anyfit._inputs.labels import read_labels
from anyfit._inputs.slicing import count_rows

#: `scorer(model, X, y)`, with the keyword `sample_weight` where rows have weights.
Scorer = Callable[..., float]


def _of_predictions(metric: Any, sign: int, model: Any, X: Any, y: Any, **options: Any) -> float:
    return sign * metric(y, model.predict(X), **options)


def _of_second_class(metric: Any, model: Any, X: Any, y: Any, **options: Any) -> float:
    classes = read_labels(model.classes_).tolist()
    return metric(y, model.predict(X), pos_label=1 if 1 in classes else classes[-1], **options)


def _of_scores(
    metric: Any, sign: int, methods: tuple[str, ...], model: Any, X: Any, y: Any, **options: Any
) -> float:
    method = next((name for name in methods if hasattr(model, name)), None)
    if method is None:
        raise ValueError(
            f"This scoring needs {' or '.join(methods)}, which {type(model).__name__} lacks."
        )
    return sign * metric(y, getattr(model, method)(X), labels=model.classes_, **options)


def _own_score(model: Any, X: Any, y: Any, **options: Any) -> float:
    return model.score(X, y, **options)


_ANY_RANKING = ("predict_proba", "decision_function")
SCORERS: dict[str, Scorer] = {
    "accuracy": partial(_of_predictions, metrics.accuracy_score, 1),
    "balanced_accuracy": partial(_of_predictions, metrics.balanced_accuracy_score, 1),
    "r2": partial(_of_predictions, metrics.r2_score, 1),
    "correlation": partial(_of_predictions, metrics.correlation, 1),
    "neg_log_loss": partial(_of_scores, metrics.log_loss, -1, ("predict_proba",)),
    "top_k_accuracy": partial(_of_scores, metrics.top_k_accuracy_score, 1, _ANY_RANKING),
    "roc_auc": partial(_of_scores, metrics.roc_auc_score, 1, _ANY_RANKING),
}
for _way in ("ovr", "ovo"):
    SCORERS[f"roc_auc_{_way}"] = partial(SCORERS["roc_auc"], multi_class=_way)
for _name in ("mean_squared_error", "root_mean_squared_error", "mean_absolute_error"):
    SCORERS[f"neg_{_name}"] = partial(_of_predictions, getattr(metrics, _name), -1)
for _name in ("precision", "recall", "f1"):
    _metric = getattr(metrics, f"{_name}_score")
    SCORERS[_name] = partial(_of_second_class, _metric)
    for _average in ("macro", "micro", "weighted"):
        SCORERS[f"{_name}_{_average}"] = partial(_of_predictions, _metric, 1, average=_average)

SCORING = rules.NONE | rules.one_of(*SCORERS) | rules.Rule("a function of (model, X, y)", callable)


ONE_ROW = (
    "R2 and correlation need two rows in each test fold. Use scoring='neg_mean_squared_error'."
)
#: The scorings of numbers. All the others are of classes.
FOR_NUMBERS = {name for name in SCORERS if name in ("r2", "correlation") or name.endswith("error")}


def score_on(scoring: Any, model: Any, X: Any, y: Any, weight: Any = None) -> float:
    SCORING.check("scoring", scoring)
    options = {} if weight is None else {"sample_weight": weight}
    if callable(scoring):
        try:
            inspect.signature(scoring).bind(model, X, y, **options)
        except TypeError as error:
            wanted = ", ".join(["model", "X", "y", *options])
            raise TypeError(f"A scoring function must take ({wanted}): {error}.") from error
    needs_spread = scoring in ("r2", "correlation") or (scoring is None and is_regressor(model))
    if needs_spread and count_rows(X, "X") < 2:
        raise ValueError(ONE_ROW)
    scorer = SCORERS[scoring] if isinstance(scoring, str) else scoring or _own_score
    score = float(scorer(model, X, y, **options))
    if math.isnan(score):
        raise ValueError(f"The scoring {scoring!r} gave NaN.")
    return score
