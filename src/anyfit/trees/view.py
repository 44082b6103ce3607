"""One fitted tree, laid open."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from anyfit._backend import Array
from anyfit.trees.structure import Trees


class TreeView:
    """A tree's nodes under scikit-learn's names. Rows at or below a threshold go left."""

    def __init__(self, tree: Trees, classifies: bool) -> None:
        self._tree, self._classifies = tree, classifies
        self.node_count = len(tree.links)
        self._splits = tree.links[:, 1] // 2 != np.arange(self.node_count)
        self.n_leaves = self.node_count - int(self._splits.sum())
        self.children_left = np.where(self._splits, tree.links[:, 1] // 2, -1)
        self.children_right = np.where(self._splits, self.children_left + 1, -1)
        self.feature = np.where(self._splits, tree.links[:, 0], -2)
        self.threshold = np.where(self._splits, tree.threshold, -2.0)
        self.missing_go_to_left = self._splits & (tree.links[:, 1] % 2 == 0)
        self.n_node_samples = tree.n_rows.copy()
        self.weighted_n_node_samples = tree.weight.copy()
        with np.errstate(all="ignore"):
            self.impurity = tree.impurity * tree.target_unit * tree.target_unit

    @cached_property
    def _levels(self) -> list[Array]:
        """The nodes that split, level by level."""
        levels, start, stop = [], 0, 1
        while len(nodes := start + np.flatnonzero(self._splits[start:stop])):
            levels.append(nodes)
            start, stop = stop, stop + 2 * len(nodes)
        return levels

    @property
    def max_depth(self) -> int:
        return len(self._levels)

    @cached_property
    def means(self) -> Array:
        """Each node's class shares or mean targets, with shape (n_nodes, n_outputs)."""
        tree, leaves = self._tree, np.flatnonzero(~self._splits)
        means, rows = np.zeros((self.node_count, tree.values.shape[1])), tree.value_of[leaves]
        means[leaves[rows >= 0]] = tree.values[rows[rows >= 0]]
        means[leaves[rows < 0], -1 - rows[rows < 0]] = 1
        for nodes in reversed(self._levels):
            left = self.children_left[nodes]
            share = (tree.weight[left + 1] / tree.weight[nodes])[:, None]
            means[nodes] = means[left] + share * (means[left + 1] - means[left])
        return means

    @property
    def value(self) -> Array:
        """`means`, with shape (n_nodes, 1, n_classes) or (n_nodes, n_targets, 1)."""
        return self.means[:, None, :] if self._classifies else self.means[:, :, None]

    @cached_property
    def digits(self) -> int:
        """Enough digits to show six of the means' spread, however large their offset."""
        size, spread = np.abs(self.means).max(axis=0), np.ptp(self.means, axis=0)
        ratio = np.max(size[spread > 0] / spread[spread > 0], initial=1.0)
        return min(17, 6 + int(np.log10(ratio)))

    def gains(self, n_columns: int) -> Array:
        """Each column's share of the fall in impurity; zeros if there is none."""
        risk = self._tree.impurity * (self._tree.weight / self._tree.weight[0])
        left = self.children_left[self._splits]
        falls = np.maximum(risk[self._splits] - risk[left] - risk[left + 1], 0)
        gains = np.bincount(self.feature[self._splits], falls, n_columns)
        return gains / (gains.sum() or 1.0)

    def conditions(self, node: int, names: Sequence[str], narrow: bool) -> tuple[str, str]:
        """The rule of a split in words, for its left and its right branch."""
        name, threshold = names[self.feature[node]], float(self.threshold[node])
        if threshold == np.inf:
            return f"{name} is known", f"{name} is missing"
        if self._tree.residue is not None and abs(threshold) >= 2**52:
            number = str((Fraction(threshold) + Fraction(self._tree.residue[node])) // 1)
        elif narrow and threshold % 0.5:
            # The highest float32 that goes left, which has a short spelling.
            single = np.float32(threshold)
            number = str(single if float(single) <= threshold else np.nextafter(single, -np.inf))
        else:
            number = f"{threshold:.16g}"
        return f"{name} <= {number}", f"{name} >  {number}"
