"""What values a parameter may take. A name that several models share has one rule."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Rule:
    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )

    def check(self, name: str, value: Any) -> None:
        if not self.accepts(value):
            raise ValueError(f"{name} must be {self.description}, not {value!r:.80}.")


def number(description: str, accepts: Callable[[Any], bool], kind: type = Real) -> Rule:
    return Rule(
        description,
        lambda value: isinstance(value, kind) and not isinstance(value, bool) and accepts(value),
    )


def integer(lowest: int) -> Rule:
    return number(f"an integer of at least {lowest}", lambda value: value >= lowest, Integral)


def one_of(*options: str) -> Rule:
    description = ", ".join(map(repr, options))
    return Rule(description, lambda value: isinstance(value, str) and value in options)


NONE = Rule("None", lambda value: value is None)
FLAG = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
FUNCTION = Rule("a function", callable)
ARRAY = Rule("an array", lambda value: isinstance(value, list | tuple) or hasattr(value, "shape"))
FINITE = number("a number", math.isfinite)
POSITIVE = number("a positive number", lambda value: 0 < value < math.inf)
NON_NEGATIVE = number("a number of at least 0", lambda value: 0 <= value < math.inf)
_WEIGHT_TABLE = Rule(
    "a dict from label to a weight of at least 0",
    lambda table: isinstance(table, Mapping) and all(map(NON_NEGATIVE.accepts, table.values())),
)
_GENERATOR = Rule(
    "a NumPy generator",
    lambda value: isinstance(value, np.random.Generator | np.random.RandomState),
)

SHARED = {
    "C": number("a positive number (inf for no penalty)", lambda value: value > 0),
    "alpha": NON_NEGATIVE,
    "batch_size": integer(1),
    "class_weight": NONE | one_of("balanced") | _WEIGHT_TABLE,
    "fit_intercept": FLAG,
    "learning_rate": Rule("None (the model chooses its steps)", NONE.accepts)
    | Rule("a positive number (a fixed step)", POSITIVE.accepts),
    "max_iter": integer(1),
    "n_iterations": NONE | integer(1),
    "random_state": NONE | integer(0) | _GENERATOR,
    "shuffle": FLAG,
    "tol": NON_NEGATIVE,
    "verbose": FLAG | integer(0),
}
