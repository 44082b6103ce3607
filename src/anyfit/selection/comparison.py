"""Cross-validating every suitable family on one table."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from tqdm import tqdm

from anyfit._backend import HOST, as_sparse
from anyfit._base import rules
from anyfit._base.folds import make_folds
from anyfit._base.model import generator
from anyfit._base.scorers import FOR_NUMBERS, SCORING
from anyfit._inputs.arrays import all_finite, read_floats
from anyfit._inputs.features import read_features
from anyfit._inputs.labels import distinct, read_labels
from anyfit._inputs.slicing import count_rows
from anyfit._inputs.tables import as_frame
from anyfit.preprocessing import StandardScaler, TableEncoder
from anyfit.selection import candidates
from anyfit.selection.cross_validation import cross_validate
from anyfit.selection.report import Comparison, Entry
from anyfit.trees.base import TreeModel

# Whole numbers with more values than this are taken for a measurement.
_MOST_CLASSES = 20


def compare(
    X: Any,
    y: Any,
    *,
    problem_type: str | None = None,
    scoring: Any = None,
    cv: Any = 5,
    groups: Any = None,
    random_state: Any = 0,
    verbose: bool = False,
) -> Comparison:
    """Rank every suitable family, beside a baseline that ignores X, and refit the best.

    A frame may hold text, categories, dates and missing values: it is encoded, and scaled where
    that matters, inside each fold. The result prints as a table, and its `best_` is a pipeline that
    predicts from raw rows.

    Parameters
    ----------
    problem_type : {"classification", "regression"}, optional
        By default classification for text, and for whole numbers with at most 20 values.
    scoring, cv, groups : as for `cross_val_score`
        But a number of folds is shuffled, unless there are groups.
    random_state : int or NumPy generator, default=0
    verbose : bool, default=False
        Show a progress bar.

    Examples
    --------
    >>> result = compare([[i] for i in range(20)], ["low"] * 10 + ["high"] * 10)
    >>> result.best_.predict([[2]]).tolist(), result.entries[-1].name
    (['low'], 'baseline')
    """
    (rules.NONE | rules.one_of("classification", "regression")).check("problem_type", problem_type)
    rules.SHARED["random_state"].check("random_state", random_state)
    SCORING.check("scoring", scoring)
    count_rows(y, "y")
    classify = (problem_type or _problem_type(y)) == "classification"
    if isinstance(scoring, str) and (scoring in FOR_NUMBERS) == classify:
        found = "classes" if classify else "numbers"
        raise ValueError(f"scoring={scoring!r} is not for {found}. Change it, or set problem_type.")
    seed, n_rows = int(generator(random_state).integers(2**31)), count_rows(X, "X")
    if isinstance(cv, int | np.integer) and groups is None:
        cv = (StratifiedKFold if classify else KFold)(cv, shuffle=True, random_state=seed)
    folds = make_folds(cv, n_rows, y, groups, classify)
    n_train, sparse = min(len(train) for train, _ in folds), as_sparse(X) is not None
    encoder, n_columns = _survey(X)
    if classify:
        classes = distinct(read_labels(y))[0].tolist()
        shown = ", ".join(map(str, classes[:5])) + ", ..." * (len(classes) > 5)
        target = f"{len(classes)} classes ({shown})"
        field, n_targets = candidates.classifiers(n_train, seed), 1
    else:
        values = read_floats(y, "y", HOST).reshape(n_rows, -1)
        spread, n_targets = float(values.std(dtype=np.float64)) or 1.0, values.shape[1]
        target = "a number" if n_targets == 1 else f"{n_targets} numbers"
        field = candidates.regressors(n_train, seed, spread, sparse)

    entries, skipped = [], {}
    for candidate in tqdm(field, "compare", unit="model", disable=not verbose):
        model, tags = candidate.model, get_tags(candidate.model)
        name = "baseline" if candidate is field[0] else type(model).__name__
        if sparse and not tags.input_tags.sparse:
            skipped[name] = "needs dense X"
        elif scoring == "neg_log_loss" and not hasattr(model, "predict_proba"):
            skipped[name] = "gives no probabilities"
        elif n_targets > 1 and not tags.target_tags.multi_output:
            skipped[name] = "fits one target"
        elif n_rows > candidate.most_rows or (
            not sparse and n_rows * n_columns > candidate.most_values
        ):
            skipped[name] = f"too costly for {n_rows:,} rows of {n_columns:,} columns"
        else:
            missing = "keep" if tags.input_tags.allow_nan else "fill"
            steps = [clone(encoder).set_params(missing=missing)] if encoder else []
            pipeline = make_pipeline(
                *steps, *[StandardScaler()] * (candidate.scaled and not sparse), model
            )
            results = cross_validate(pipeline, X, y, scoring=scoring, cv=folds)
            scores, seconds = results["test_score"], results["fit_time"] + results["score_time"]
            entries.append(
                Entry(
                    name, float(scores.mean()), float(scores.std()), float(seconds.mean()), pipeline
                )
            )
    entries.sort(key=lambda entry: -entry.score)

    best = clone(entries[0].pipeline).fit(X, y)
    if encoder and isinstance(best[-1], TreeModel):
        best[-1]._show_columns_as(best[0].get_feature_names_out())
    measure = getattr(scoring, "__name__", scoring) or ("accuracy" if classify else "r2")
    title = f"Predicting {_name_of(y)}{target} from {n_rows:,} rows, by {len(folds)} folds"
    return Comparison(title, str(measure), entries, skipped, best)


def _problem_type(y: Any) -> str:
    if len(getattr(y, "shape", ())) == 2 and y.shape[1] > 1:
        return "regression"
    classes = distinct(read_labels(y))[0]
    if classes.dtype.kind not in "iuf":
        return "classification"
    declared = str(getattr(y, "dtype", "")).lower().startswith(("category", "enum"))
    few = (
        len(classes) <= min(_MOST_CLASSES, max(2, count_rows(y, "y") // 2))
        and not (classes % 1).any()
    )
    return "classification" if declared or few else "regression"


def _survey(X: Any) -> tuple[TableEncoder | None, int]:
    """An encoder if X needs one, and how many columns the models will see.

    Which columns are categories is settled here, so that no fold reads one differently.
    """
    if as_frame(X) is None:
        features = read_features(X)
        device = features.user_device.compute_device
        with device.active():
            if as_sparse(X) is not None or all_finite(device, device.put(features.values)):
                return None, features.values.shape[1]
    whole = TableEncoder().fit(X)
    return TableEncoder(categorical=whole._category_columns()), len(whole.get_feature_names_out())


def _name_of(y: Any) -> str:
    name = getattr(y, "name", None)
    return f"{name}, " if isinstance(name, str) and name else ""
