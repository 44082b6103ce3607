"""Moving a model's fitted state from one space to another."""

import copy
import dataclasses
from typing import Any

from anyfit._backend import Space, is_array


def is_numeric(value: Any) -> bool:
    return is_array(value) and getattr(value.dtype, "kind", "f") in "biuf"


def moved(state: Any, space: Space) -> Any:
    """A copy of some state with its arrays in `space`.

    Arrays are looked for in dataclasses and tuples. Those of any other object are its own affair
    and stay on the host, as does text.
    """
    if isinstance(state, Space):
        return space
    if is_numeric(state):
        return space.copy(space.put(state)) if state.ndim else space.put(state)[()]
    if dataclasses.is_dataclass(state) and not isinstance(state, type):
        fields = dataclasses.fields(state)
        return type(state)(**{f.name: moved(getattr(state, f.name), space) for f in fields})
    if isinstance(state, tuple):
        return tuple(moved(part, space) for part in state)
    return state if callable(state) else copy.deepcopy(state)
