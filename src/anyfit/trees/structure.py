"""Fitted trees as flat host arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from anyfit._backend import Array, Device
from anyfit.trees.paths import Paths

_BY_NODE = ("links", "threshold", "residue", "value_of", "n_rows", "weight", "impurity")


@dataclass(frozen=True)
class Trees:
    """One tree after another, each numbered from its root, level by level. See `Paths`."""

    starts: Array
    links: Array
    threshold: Array
    residue: Array | None
    value_of: Array
    values: Array
    n_rows: Array
    weight: Array
    #: In the square of `target_unit`, which is 1 unless that square would leave float64.
    impurity: Array
    target_unit: float

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __getitem__(self, number: int) -> "Trees":
        (first, first_value), (stop, value_stop) = self.starts[number : number + 2]
        parts = {name: getattr(self, name) for name in _BY_NODE}
        return Trees(
            starts=self.starts[number : number + 2] - self.starts[number],
            values=self.values[first_value:value_stop],
            target_unit=self.target_unit,
            **{name: None if part is None else part[first:stop] for name, part in parts.items()},
        )

    @classmethod
    def joined(cls, trees: Iterable["Trees"], count: int) -> "Trees":
        """Each tree is copied in as it arrives and then dropped, so that none is held twice."""
        parts: dict[str, Any] = {}
        starts = np.zeros((count + 1, 2), np.int64)
        for number, tree in enumerate(trees):
            starts[number + 1] = starts[number] + tree.starts[1]
            for name in (*_BY_NODE, "values"):
                start, stop = starts[number : number + 2, int(name == "values")]
                if (part := getattr(tree, name)) is None:
                    continue
                held = parts.get(name, part[:0])
                if stop >= len(held):
                    # Room that is never written takes no memory.
                    room = int(1.25 * stop * count / (number + 1)) + 1
                    parts[name] = np.empty((room, *part.shape[1:]), part.dtype)
                    parts[name][:start] = held[:start]
                parts[name][start:stop] = part
        filled = {name: part[: starts[-1, int(name == "values")]] for name, part in parts.items()}
        return cls(starts=starts, target_unit=tree.target_unit, **{"residue": None, **filled})

    def require_sound(self, n_columns: int) -> None:
        """The compiled walk trusts every index, so those from a file are checked."""
        sizes, n_nodes = np.diff(self.starts, axis=0), len(self.links)
        lengths = {len(part) for name in _BY_NODE if (part := getattr(self, name)) is not None}
        shapes = self.starts.shape[1:], self.links.shape[1:], self.threshold.ndim, self.values.ndim
        sound = lengths == {n_nodes} and shapes == ((2,), (2,), 1, 2) and not self.starts[0].any()
        if (
            sound := sound
            and sizes.min() >= 0 < sizes[:, 0].min()
            and self.starts[-1].tolist() == [n_nodes, len(self.values)]
        ):
            tree = np.repeat(np.arange(len(self)), sizes[:, 0])
            node, child = np.arange(n_nodes) - self.starts[tree, 0], self.links[:, 1] >> 1
            leaf = (self.links[:, 1] == 2 * node) & (self.threshold == np.inf)
            stored = (-self.values.shape[1] <= self.value_of) & (self.value_of < sizes[tree, 1])
            inside = (node < child) & (child + 1 < sizes[tree, 0])
            columns = (self.links[:, 0] >= 0) & (self.links[:, 0] < n_columns)
            sound = bool((columns & np.where(leaf, stored, inside)).all())
        if not sound:
            raise ValueError("its trees point outside themselves")

    @cached_property
    def cache(self) -> dict[Any, Any]:
        """What has been derived from the arrays. It is neither pickled nor saved."""
        return {}

    def paths_in(self, device: Device) -> Paths:
        """What a prediction on a device needs."""
        if device not in self.cache:
            parts = (getattr(self, field.name) for field in fields(Paths)[1:])
            self.cache[device] = Paths(device, *parts)
        return self.cache[device]
