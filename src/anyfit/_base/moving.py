"""Moving a model's fitted state from one device to another."""

import copy
import dataclasses
from typing import Any

from sklearn.pipeline import Pipeline

from anyfit._backend import Device, is_array


def is_numeric(value: Any) -> bool:
    return is_array(value) and getattr(value.dtype, "kind", "f") in "biuf"


def moved(state: Any, user_device: Device) -> Any:
    """A copy of some state with its arrays on the device that computes for `user_device`.

    Arrays are looked for in dataclasses, tuples, lists, models and pipelines. Those of any other
    object are its own affair and stay on the host, as does text.
    """
    device = user_device.compute_device
    if isinstance(state, Device):
        return user_device
    if is_numeric(state):
        return device.copy(device.put(state)) if state.ndim else device.put(state)[()]
    if isinstance(state, tuple | list):
        return type(state)(moved(part, user_device) for part in state)
    if isinstance(state, Pipeline):
        return copy.copy(state).set_params(steps=moved(state.steps, user_device))
    if hasattr(state, "_moved_to"):
        return state._moved_to(user_device)
    if callable(state):
        return state
    if dataclasses.is_dataclass(state) and not isinstance(state, type):
        fields = dataclasses.fields(state)
        return dataclasses.replace(
            state, **{f.name: moved(getattr(state, f.name), user_device) for f in fields}
        )
    return copy.deepcopy(state)
