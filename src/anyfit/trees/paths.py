"""What a prediction needs of some trees."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from anyfit._backend import Array, Device


class Tables(NamedTuple):
    """Paths on a device, arranged so that a step is a few narrow gathers.

    Nodes are numbered across all the trees.
    """

    #: A column with each tree's first node.
    roots: Array
    column: Array
    threshold: Array
    residue: Array | None
    left: Array
    nan_goes_right: Array
    #: A leaf's row of `values`, whose first row is zeros; or -1 - k, as in `Paths`.
    value_of: Array
    values: Array
    has_pure_leaves: bool


@dataclass(frozen=True)
class Paths:
    """Flat trees on the host. Nodes and rows of `values` count from the start of their own tree."""

    #: Where the queries are.
    device: Device
    #: For each tree, and once more for the end: its first node, and its first row of `values`.
    starts: Array
    #: For each node: its column, and twice its left child, plus one if NaN goes right. The right
    #: child follows the left. A leaf is its own left child.
    links: Array
    #: Values above this go right; inf in a leaf.
    threshold: Array
    #: What float64 rounded off each threshold, or None. It decides where the floats are equal.
    residue: Array | None
    #: A leaf's row of `values`; or -1 - k, for 1 in column k and 0 elsewhere.
    value_of: Array
    values: Array
    #: For each node, the fitted rows that reached it.
    n_rows: Array

    @cached_property
    def mean_depth(self) -> float:
        """Of the fitted rows' leaves. It only guides the speed, so a file's counts can be wrong."""
        visits, at_roots = self.n_rows.sum(), self.n_rows[self.starts[:-1, 0]].sum()
        return float(np.clip(visits / max(at_roots, 1) - 1, 0, len(self.links)))

    @cached_property
    def tables(self) -> Tables:
        """They are copied to the device once."""
        put, (column, link) = self.device.put, self.links.T
        starts = self.starts[:-1].astype(np.int32 if len(link) < 2**31 - 1 else np.int64)
        root, first_value = np.repeat(starts, np.diff(self.starts[:, 0]), axis=0).T
        return Tables(
            roots=put(starts[:, :1].copy()),
            column=put(column.copy()),
            threshold=put(self.threshold),
            residue=None if self.residue is None else put(self.residue),
            left=put(root + (link >> 1)),
            nan_goes_right=put(link & 1 == 1),
            value_of=put(self.value_of + np.where(self.value_of < 0, 0, first_value + 1)),
            values=put(np.pad(self.values, ((1, 0), (0, 0)))),
            has_pure_leaves=bool(self.value_of.min() < 0),
        )
