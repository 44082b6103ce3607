"""Scoring many settings of a model on one split, sharing the work that the model can share.

The protocol is small. A model lists in `_sweeps` the parameters across which it shares, each with
a sort key for its values. Copies that differ only in those are fitted in that order on the same
rows, and have one dict, `_carry`, in which an earlier one leaves what a later one can use.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from anyfit._base.folds import Split
from anyfit._base.scorers import score_on


class Trial(NamedTuple):
    #: The position of the setting.
    number: int
    score: float
    fit_time: float
    score_time: float
    model: Any


def sweep(
    model: Any, settings: Sequence[dict[str, Any]], split: Split, scoring: Any
) -> Iterator[Trial]:
    """A trial for each setting, in the order that shares the most."""
    # Cloned twice, since a setting's value may itself be a model.
    candidates = {
        n: clone(clone(model).set_params(**setting)) for n, setting in enumerate(settings)
    }
    families: dict[Any, list[int]] = {}
    for number, setting in enumerate(settings):
        last, prefix = _last_step(candidates[number])
        shared = {prefix + name for name in getattr(last, "_sweeps", ())}
        fixed = tuple(
            (name, _identity(value)) for name, value in setting.items() if name not in shared
        )
        families.setdefault(fixed, []).append(number)
    for numbers in families.values():
        start, carry = time.perf_counter(), {}
        own, front = _transformed(candidates[numbers[0]], split)
        carry["query"] = own.X_test
        members = {number: _last_step(candidates.pop(number))[0] for number in numbers}
        for number in sorted(numbers, key=lambda number: _place(members[number])):
            member = members.pop(number)
            if getattr(member, "_sweeps", None):
                member._carry = carry
            member.fit(own.X, own.y, **own.fit_options)
            fitted = time.perf_counter()
            judged, rows = member, own.X_test
            if front and callable(scoring):  # which expects the whole pipeline, and raw rows
                judged, rows = (
                    Pipeline([*front.steps[:-1], (front.steps[-1][0], member)]),
                    split.X_test,
                )
            score = score_on(scoring, judged, rows, own.y_test, own.test_weight)
            yield Trial(number, score, fitted - start, time.perf_counter() - fitted, member)
            start = time.perf_counter()


def _identity(value: Any) -> Any:
    return (type(value), value) if isinstance(value, str | int | float | None) else id(value)


def _place(model: Any) -> list[Any]:
    if keys := getattr(model, "_sweeps", {}):
        model._check_parameters()
    return [key(getattr(model, name)) for name, key in keys.items()]


def _last_step(model: Any) -> tuple[Any, str]:
    """The model that ends a pipeline, and the prefix of its parameters."""
    if type(model) is Pipeline:
        return model.steps[-1][1], f"{model.steps[-1][0]}__"
    return model, ""


def _transformed(model: Any, split: Split) -> tuple[Split, Any]:
    """The split as the last step of a pipeline sees it, and the fitted steps before that."""
    prefix = _last_step(model)[1]
    if not prefix:
        return split, None
    options = split.fit_options
    own = {k.removeprefix(prefix): v for k, v in options.items() if k.startswith(prefix)}
    earlier = {k: v for k, v in options.items() if not k.startswith(prefix)}
    front = Pipeline([*model.steps[:-1], (prefix[:-2], "passthrough")])
    X = front.fit_transform(split.X, split.y, **earlier)
    return replace(split, X=X, fit_options=own, X_test=front.transform(split.X_test)), front
