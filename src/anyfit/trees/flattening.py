"""From the grower's slots to flat arrays, with thresholds and the leaves' values."""

import numpy as np

from anyfit._backend import Array
from anyfit._backend.jit import jit
from anyfit._inputs.rows import Rows
from anyfit.trees import grower
from anyfit.trees.grower import COLUMN, LEFT, N_ROWS, RIGHT, Data
from anyfit.trees.structure import Trees


@jit(inner=False)
def _number_nodes(slots: Array, slot_of: Array, start_of: Array, child_of: Array) -> int:
    """Number the nodes level by level, siblings side by side. Returns how many there are."""
    slot_of[0], start_of[0] = slots[len(slots) - 1, LEFT], 0
    node, count = 0, 1
    while node < count:
        slot = slots[slot_of[node]]
        child_of[node] = node
        if slot[COLUMN] >= 0:
            child_of[node], slot_of[count], slot_of[count + 1] = count, slot[LEFT], slot[RIGHT]
            start_of[count] = start_of[node]
            start_of[count + 1] = start_of[node] + slots[slot[LEFT], N_ROWS]
            count += 2
        node += 1
    return count


@jit(inner=False)
def _sum_leaves(data: Data, starts: Array, sizes: Array, values: Array) -> None:
    """Each leaf's weighted class shares, or its weighted mean targets."""
    for leaf in range(len(starts)):
        rows, total = data.order[starts[leaf] : starts[leaf] + sizes[leaf]], 0.0
        for row in rows:
            total += data.weight[row]
            if len(data.labels):
                values[leaf, data.labels[row]] += data.weight[row]
            for k in range(data.targets.shape[1]):
                # Measured from one of them, equal targets have exactly their own mean.
                deviation = data.targets[row, k] - data.targets[rows[0], k]
                values[leaf, k] += data.weight[row] * deviation
        for k in range(values.shape[1]):
            values[leaf, k] /= total
            if not len(data.labels):
                values[leaf, k] += data.targets[rows[0], k]


def numbered(data: Data) -> tuple[Array, Array, Array]:
    """Each node's slot, its first position in `order`, and its left child (itself for a leaf)."""
    parts = [np.empty(len(data.slots), np.int32) for _ in range(3)]
    count = _number_nodes(data.slots, *parts)
    return parts[0][:count], parts[1][:count], parts[2][:count]


def flatten(
    data: Data, rows: Rows, n_classes: int, weight_unit: float, target_unit: float, unit: float
) -> Trees:
    slot_of, start_of, child_of = numbered(data)
    column, n_rows = data.slots[slot_of, COLUMN], data.slots[slot_of, N_ROWS]
    weight, impurity = (data.measures[slot_of, f] for f in (grower.WEIGHT, grower.IMPURITY))
    splits = np.flatnonzero(column >= 0)

    leaves = np.flatnonzero(column < 0)
    value_of = np.zeros(len(column), np.int32)
    if n_classes:
        # Most leaves hold one class, and need no row of shares.
        value_of[leaves] = -1 - data.labels[data.order[start_of[leaves]]].astype(np.int32)
        leaves = leaves[impurity[leaves] > 0]
    value_of[leaves] = np.arange(len(leaves))
    values = np.zeros((len(leaves), n_classes or data.targets.shape[1]))
    _sum_leaves(data, start_of[leaves], n_rows[leaves], values)
    values *= target_unit

    links = np.stack([np.maximum(column, 0), 2 * child_of], axis=1)
    missing, left = data.slots[slot_of[splits], grower.MISSING], child_of[splits]
    # Where training met no missing value, one follows the larger weight.
    heavier_right = weight[left + 1] > weight[left]
    unseen = missing == grower.MISSING_UNSEEN
    links[splits, 1] += np.where(unseen, heavier_right, missing == grower.MISSING_RIGHT)

    threshold, residue = np.full(len(column), np.inf), None
    low, high = (
        (data.slots[slot_of[splits], f], column[splits]) for f in (grower.LOW, grower.HIGH)
    )
    if rows.residue is None:
        threshold[splits] = _midpoints(rows.X[low], rows.X[high])
    else:
        residue = np.zeros(len(column))
        threshold[splits], residue[splits] = _fine_midpoints(rows, low, high)

    impurity *= unit
    impurity /= weight
    weight *= weight_unit
    starts = np.array([[0, 0], [len(column), len(values)]])
    return Trees(
        starts, links, threshold, residue, value_of, values, n_rows, weight, impurity, target_unit
    )


def _midpoints(low: Array, high: Array) -> Array:
    """Rows at or below these go left. A split of the missing values from all others is at inf."""
    low, high = low.astype(np.float64), high.astype(np.float64)
    middle = low / 2 + high / 2
    # The midpoint of adjacent floats is one of them, and must not be the higher.
    return np.where(
        np.isnan(high), np.inf, np.where((low <= middle) & (middle < high), middle, low)
    )


def _fine_midpoints(
    rows: Rows, low: tuple[Array, ...], high: tuple[Array, ...]
) -> tuple[Array, Array]:
    """Midpoints as a float64 and its residue, for integers that float64 cannot tell apart."""
    a, b = rows.X[low].astype(np.float64), rows.X[high].astype(np.float64)
    a_rest, b_rest = rows.residue[low], rows.residue[high]
    huge = (np.abs(a) >= 2.0**52) & (np.abs(b) < 2.0**65) & (np.abs(a) < 2.0**65)
    with np.errstate(all="ignore"):
        step = (b - a) / 2 + (a_rest + b_rest) / 2
        middle = a + step
        return np.where(huge, middle, _midpoints(a, b)), np.where(huge, step - (middle - a), 0.0)
