"""Splitting rows, and scoring a model on those that it has not seen."""

import time
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import clone

from anyfit._backend import HOST, Array, device_of
from anyfit._base import rules
from anyfit._base.folds import Fold, Split, folds_for
from anyfit._base.model import generator
from anyfit._base.scorers import SCORING, score_on
from anyfit._inputs.arrays import require_option
from anyfit._inputs.labels import distinct, read_labels
from anyfit._inputs.slicing import count_rows, pick_rows


def train_test_split(
    *arrays: Any,
    test_size: float | None = None,
    train_size: float | None = None,
    random_state: Any = None,
    shuffle: bool = True,
    stratify: Any = None,
) -> list[Any]:
    """The training part and then the test part of each array, frame or list, each in its own kind.

    Parameters
    ----------
    test_size, train_size : float or int, optional
        A share or a number of rows. By default a quarter is for testing.
    random_state : int or NumPy generator, optional
        An integer gives scikit-learn's split.
    shuffle : bool, default=True
    stratify : labels, optional
        Keep their proportions in both parts.

    Examples
    --------
    >>> train_test_split([1, 2, 3, 4], shuffle=False)
    [[1, 2, 3], [4]]
    """
    rules.SHARED["random_state"].check("random_state", random_state)
    counts = {count_rows(array, "Each array") for array in arrays}
    if len(counts) != 1:
        raise ValueError(f"Pass arrays with one number of rows, not with {sorted(counts)}.")
    seed = (
        random_state
        if isinstance(random_state, Integral)
        else generator(random_state).integers(2**32)
    )
    sides = model_selection.train_test_split(
        np.arange(counts.pop()),
        test_size=test_size,
        train_size=train_size,
        random_state=seed,
        shuffle=shuffle,
        stratify=None if stratify is None else distinct(read_labels(stratify, "stratify"))[1],
    )
    return [pick_rows(array, side) for array in arrays for side in sides]


def _fitted(
    model: Any, X: Any, y: Any, folds: list[Fold], params: Any
) -> Iterator[tuple[Any, Split, float]]:
    for fold in folds:
        split, start = Split.of(model, X, y, params or {}, fold), time.perf_counter()
        fitted = clone(model).fit(split.X, split.y, **split.fit_options)
        yield fitted, split, time.perf_counter() - start


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    params: dict[str, Any] | None = None,
    return_train_score: bool = False,
    return_estimator: bool = False,
) -> dict[str, Any]:
    """Scores and times for each fold, under scikit-learn's keys. A fold that fails raises.

    It takes the parameters of `cross_val_score`, and a list or dict of scorings as well.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 5, 7]
    >>> list(cross_validate(LinearRegression(), X, y, cv=2, scoring=["r2", "correlation"]))
    ['fit_time', 'score_time', 'test_r2', 'test_correlation']
    """
    if isinstance(scoring, list | tuple):
        named = {getattr(one, "__name__", one): one for one in scoring}
        if len(named) < len(scoring):
            raise ValueError("Two scorings have one name. Pass a dict that names each.")
        scoring = named
    scorings = scoring if isinstance(scoring, Mapping) else {"score": scoring}
    for one in scorings.values():
        SCORING.check("scoring", one)
    records, models = [], []
    for model, split, seconds in _fitted(
        estimator, X, y, folds_for(estimator, X, y, groups, cv), params
    ):
        start = time.perf_counter()
        scores = {
            f"test_{name}": score_on(one, model, split.X_test, split.y_test, split.test_weight)
            for name, one in scorings.items()
        }
        record = {"fit_time": seconds, "score_time": time.perf_counter() - start, **scores}
        for name, one in scorings.items() if return_train_score else ():
            record[f"train_{name}"] = score_on(one, model, split.X, split.y, split.train_weight)
        records.append(record)
        models += [model] * return_estimator
    results = {key: np.array([record[key] for record in records]) for key in records[0]}
    return {**results, "estimator": models} if return_estimator else results


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    params: dict[str, Any] | None = None,
) -> Array:
    """A NumPy vector with the score of each fold. X stays on its device.

    Parameters
    ----------
    groups : labels, optional
        Rows of one group are never on both sides of a fold.
    scoring : str or function of (model, X, y), optional
        A name such as "f1_macro", "roc_auc" or "neg_mean_squared_error". By default `score`.
    cv : int, scikit-learn splitter or list of (train, test) positions, default=5
        A number of folds is stratified for classifiers, and not shuffled.
    params : dict, optional
        Passed to `fit`. A `sample_weight` weighs the scores too.

    Examples
    --------
    >>> cross_val_score(KNeighborsClassifier(1), [[0], [1], [8], [9]], [0, 0, 1, 1], cv=2)
    array([1., 1.])
    """
    SCORING.check("scoring", scoring)
    return cross_validate(estimator, X, y, groups=groups, scoring=scoring, cv=cv, params=params)[
        "test_score"
    ]


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    params: dict[str, Any] | None = None,
    method: str = "predict",
) -> Array:
    """Each row's answer from the fold that held it out, in the kind of array that X is.

    It takes the parameters of `cross_val_score`, and the name of the `method` to call.

    Examples
    --------
    >>> cross_val_predict(KNeighborsRegressor(1), [[0], [1], [8], [9]], [0, 1, 8, 9], cv=4)
    array([1., 0., 9., 8.])
    """
    require_option(
        "method", method, ("predict", "predict_proba", "predict_log_proba", "decision_function")
    )
    folds = folds_for(estimator, X, y, groups, cv)
    held_out = np.concatenate([test for _, test in folds])
    if not np.array_equal(np.sort(held_out), np.arange(count_rows(X, "X"))):
        raise ValueError("cv must hold out each row exactly once, as KFold does.")
    answers, classes = [], set()
    for model, split, _ in _fitted(estimator, X, y, folds, params):
        answers.append(getattr(model, method)(split.X_test))
        if method != "predict":
            classes.add(tuple(read_labels(model.classes_).tolist()))
    if len(classes) > 1:
        raise ValueError(
            f"Some folds lack a class, so their {method} differ. Use stratified folds, and "
            "drop any class of one row."
        )
    # A fold's labels stay in NumPy if it has one that the device cannot hold.
    places = set(map(device_of, answers))
    user_device = places.pop() if len(places) == 1 else HOST
    device = user_device.compute_device
    with device.active():
        joined = device.xp.concat([device.put(answer) for answer in answers])
        return user_device.put(device.take_rows(joined, device.put(np.argsort(held_out))))
