"""Dividing rows into folds. Only positions and labels go to the host."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from anyfit._backend import Array, device_of, is_array, to_host
from anyfit._base import rules
from anyfit._inputs.labels import distinct, read_labels
from anyfit._inputs.slicing import count_rows, pick_rows

Fold = tuple[Array, Array]

CV = (
    rules.NONE
    | rules.integer(2)
    | rules.Rule(
        "a splitter, or a list of (train, test) positions",
        lambda cv: not isinstance(cv, str) and (hasattr(cv, "split") or hasattr(cv, "__iter__")),
    )
)


def make_folds(cv: Any, n_rows: int, y: Any, groups: Any, stratify: bool) -> list[Fold]:
    """A number of folds is stratified on request, and keeps any groups whole."""
    CV.check("cv", cv)
    for name, part in (("y", y), ("groups", groups)):
        if part is not None and count_rows(part, name) != n_rows:
            raise ValueError(
                f"{name} has {count_rows(part, name)} rows and X has {n_rows}. They must match."
            )
    if groups is not None:
        groups = distinct(read_labels(groups, "groups"))[1]
    if cv is None or isinstance(cv, Integral):
        name = f"{'Stratified' * stratify}{'Group' * (groups is not None)}KFold"
        cv = getattr(model_selection, name)(5 if cv is None else cv)
    codes: Array = _for_splitter(y, stratify)
    if hasattr(cv, "split"):
        cv = cv.split(np.empty((n_rows, 0)), codes, groups)
    elif groups is not None:
        raise ValueError("groups has no effect on a list of folds. Leave one of them out.")
    folds = [(_positions(train, n_rows), _positions(test, n_rows)) for train, test in cv]
    if groups is not None and any(
        np.isin(groups[test], groups[train]).any() for train, test in folds
    ):
        raise ValueError("cv puts a group on both sides of a fold. Use a number, or GroupKFold.")
    varied = stratify and codes is not None and codes.any()
    if varied and any(np.ptp(codes[train]) == 0 for train, _ in folds):
        raise ValueError(
            "The training rows of a fold have one class only. Each class needs rows in at least "
            "two folds: get more of the rare one, or change cv."
        )
    if not folds:
        raise ValueError("cv gave no folds. A generator can be used only once: pass a list.")
    return folds


def folds_for(model: Any, X: Any, y: Any, groups: Any, cv: Any) -> list[Fold]:
    return make_folds(cv, count_rows(X, "X"), y, groups, is_classifier(model))


def _for_splitter(y: Any, labels: bool) -> Array | None:
    if y is None or math.prod(getattr(y, "shape", ())[1:]) > 1:
        return None
    if labels:
        return distinct(read_labels(y))[1]
    return np.ravel(to_host(y) if is_array(y) else np.asarray(y))


def _positions(part: Any, n_rows: int) -> Array:
    part = to_host(part) if is_array(part) else np.asarray(part)
    if part.dtype == bool and part.shape == (n_rows,):
        part = np.flatnonzero(part)
    if (
        part.ndim != 1
        or part.dtype.kind not in "iu"
        or not len(part)
        or part.min() < 0
        or part.max() >= n_rows
    ):
        raise ValueError(
            f"Each side of a fold in cv must hold some positions from 0 to {n_rows - 1}."
        )
    return part.astype(np.int64)


@dataclass(frozen=True)
class Split:
    """The data of one fold."""

    X: Any
    y: Any
    fit_options: dict[str, Any]
    X_test: Any
    y_test: Any
    test_weight: Any = None

    @property
    def train_weight(self) -> Any:
        return _weight_among(self.fit_options)

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, options: dict[str, Any], fold: Fold) -> "Split":
        """Options with a value for each row, such as weights, are divided with the rows."""
        train, test = fold
        n_rows = count_rows(X, "X")

        def part(value: Any, positions: Array) -> Any:
            by_row = isinstance(value, list) or getattr(value, "ndim", hasattr(value, "__array__"))
            return (
                pick_rows(value, positions) if by_row and count_rows(value, "") == n_rows else value
            )

        X_train, X_test = pick_rows(X, train), pick_rows(X, test)
        if get_tags(model).input_tags.pairwise:
            X_train, X_test = (_pick_columns(rows, train) for rows in (X_train, X_test))
        fit_options = {name: part(value, train) for name, value in options.items()}
        y_train, y_test = (None if y is None else pick_rows(y, side) for side in fold)
        return cls(
            X_train, y_train, fit_options, X_test, y_test, part(_weight_among(options), test)
        )


def splits_for(
    model: Any, X: Any, y: Any, options: dict[str, Any], cv: Any, groups: Any, validation: Any
) -> tuple[int, Iterable[Split]]:
    """How many splits there are, and each in turn: the folds, or the one validation set."""
    if validation is None:
        folds = folds_for(model, X, y, groups, cv)
        return len(folds), (Split.of(model, X, y, options, fold) for fold in folds)
    if cv is not None or groups is not None or len(validation) != 2:
        raise ValueError("validation must be a pair (X_val, y_val), without cv or groups.")
    return 1, [Split(X, y, options, *validation)]


def _weight_among(options: dict[str, Any]) -> Any:
    return next((value for name, value in options.items() if name.endswith("sample_weight")), None)


def _pick_columns(matrix: Any, positions: Array) -> Array:
    matrix = matrix if is_array(matrix) else np.asarray(matrix)
    device = device_of(matrix)
    with device.active():
        return device.xp.take(matrix, device.put(positions), axis=1)
