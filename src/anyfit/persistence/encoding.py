"""A model as JSON and a table of arrays, and back. docs/files.md gives the format."""

import dataclasses
import inspect
import math
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from anyfit._backend import HOST, Array, Device, is_array, to_host
from anyfit._inputs.tables import as_frame
from anyfit.persistence.classes import CLASSES, SPLITTERS, SavedSplitter

# The attributes that have another name in a file.
_FILE_NAMES = {"_user_device": "_home"}


class Encoder:
    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}

    def encode(self, value: Any, path: str) -> Any:
        """`path` says where the value is in the model, for an error to name."""
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind in (float, bytes):
            return {kind.__name__: value.hex()}
        if kind in (list, tuple, range):
            items = [self.encode(item, f"{path}[{i}]") for i, item in enumerate(value)]
            return {"tuple": items} if kind is tuple else items
        if isinstance(value, dict):
            return {"dict": [self.encode([k, v], f"{path}[{k!r}]") for k, v in value.items()]}
        if isinstance(value, Device):
            return {"host": None}
        if isinstance(value, np.generic):
            return {"scalar": self._array(np.asarray(value), path)}
        if is_array(value):
            return self._array(np.asarray(to_host(value)), path)
        if kind is np.random.RandomState:
            return {"random_state": self.encode(value.get_state(legacy=False), path)}
        if kind is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
            return {"generator": self.encode(value.bit_generator.state, path)}
        if kind in SPLITTERS:
            given = {**vars(value), **getattr(value, "cvargs", {})}
            settings = {name: given[name] for name in inspect.signature(kind).parameters}
            return self.encode(SavedSplitter(SPLITTERS[kind], settings), path)
        if CLASSES.get(kind.__name__) is kind:
            fields = {
                name: self.encode(part, f"{path}.{name}")
                for name, part in _renamed(_fields(value), _FILE_NAMES).items()
            }
            return {"class": kind.__name__, "fields": fields}
        if as_frame(value) is not None:
            return self._array(np.asarray(value), path)
        what = (
            f"the function {value.__name__}" if inspect.isroutine(value) else f"a {kind.__name__}"
        )
        raise TypeError(f"{path} is {what}, which a model file cannot hold. Replace it.")

    def _array(self, array: Array, path: str) -> Any:
        if array.dtype.kind in "OUST":
            dtype = "object" if array.dtype.kind == "T" else array.dtype.str
            items = self.encode(list(array.astype(object).flat), path)
            return {"items": items, "dtype": dtype, "shape": array.shape}
        name, dtype = str(len(self.arrays)), array.dtype.newbyteorder("=")
        array = np.array(array, dtype, order="C", copy=None)
        self.arrays[name] = array.view(np.int64) if dtype.kind in "mM" else array
        return {"array": name, "dtype": dtype.str} if dtype.kind in "mM" else {"array": name}


def _fields(value: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if type(value) is Pipeline:
        return {"steps": value.steps}
    if not hasattr(value, "_fitted_names"):
        return vars(value)
    value = value._twin()
    kept = {*value._get_param_names(), *value._fitted_names, "_sklearn_output_config"}
    return {name: part for name, part in vars(value).items() if name in kept}


def _renamed(fields: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    fields = {names.get(name, name): value for name, value in fields.items()}
    if "_fitted_names" in fields:
        fields["_fitted_names"] = tuple(names.get(name, name) for name in fields["_fitted_names"])
    return fields


def decode(node: Any, arrays: dict[str, Array]) -> Any:
    def part(child: Any) -> Any:
        return decode(child, arrays)

    match node:
        case None | bool() | int() | float() | str():
            return node
        case list():
            return [part(item) for item in node]
        case {"tuple": items}:
            return tuple(part(items))
        case {"dict": pairs}:
            return dict(part(pairs))
        case {"float": text}:
            return float.fromhex(text)
        case {"bytes": text}:
            return bytes.fromhex(text)
        case {"host": _}:
            return HOST
        case {"scalar": array}:
            return part(array)[()]
        case {"array": name, "dtype": dtype}:
            return arrays[name].astype(_dtype(dtype, "mM"))
        case {"array": name}:
            return arrays[name]
        case {"items": items, "dtype": dtype, "shape": shape}:
            cells = np.fromiter(part(items), object, len(items))
            return cells.astype(_dtype(dtype, "OUS")).reshape(shape)
        case {"random_state": state}:
            legacy = np.random.RandomState()
            legacy.set_state(part(state))
            return legacy
        case {"generator": state}:
            rng = np.random.default_rng()
            rng.bit_generator.state = part(state)
            return rng
        case {"class": str(name), "fields": dict(fields)}:
            if name not in CLASSES:
                raise ValueError(f"it names {name!r:.60}, which is not one of anyfit's classes")
            return _built(CLASSES[name], {key: part(value) for key, value in fields.items()})
    raise ValueError(f"its header holds {node!r:.60}")


def _dtype(name: str, kinds: str) -> np.dtype:
    if (dtype := np.dtype(str(name))).kind not in kinds:
        raise ValueError(f"its header holds the dtype {name!r:.60}")
    return dtype


def _built(cls: Any, fields: dict[str, Any]) -> Any:
    if hasattr(cls, "__dataclass_fields__") or cls is Pipeline:
        return cls(**fields)
    value = object.__new__(cls)
    value.__dict__ = _renamed(fields, {new: old for old, new in _FILE_NAMES.items()})
    if hasattr(value, "_check_loaded"):
        value._check_loaded()
    return value
