"""Moving a model's fitted state from one space to another."""

import copy
import dataclasses
from typing import Any

from sklearn.pipeline import Pipeline

from anyfit._backend import Space, is_array


def is_numeric(value: Any) -> bool:
    return is_array(value) and getattr(value.dtype, "kind", "f") in "biuf"


def moved(state: Any, home: Space) -> Any:
    """A copy of some state with its arrays in the space that computes for `home`.

    Arrays are looked for in dataclasses, tuples, lists, models and pipelines. Those of any other
    object are its own affair and stay on the host, as does text.
    """
    space = home.worker
    if isinstance(state, Space):
        return home
    if is_numeric(state):
        return space.copy(space.put(state)) if state.ndim else space.put(state)[()]
    if isinstance(state, tuple | list):
        return type(state)(moved(part, home) for part in state)
    if isinstance(state, Pipeline):
        return copy.copy(state).set_params(steps=moved(state.steps, home))
    if hasattr(state, "_moved_to"):
        return state._moved_to(home)
    if callable(state):
        return state
    if dataclasses.is_dataclass(state) and not isinstance(state, type):
        fields = dataclasses.fields(state)
        return dataclasses.replace(
            state, **{f.name: moved(getattr(state, f.name), home) for f in fields}
        )
    return copy.deepcopy(state)
