"""The one compiled grower of all trees and all criteria.

A node is a span of `order`. For each candidate column its rows are sorted by rank, and moved to
the right side one at a time, from the highest. Rows of rank zero never move, so they are not even
sorted. Every kernel is in this file, because Numba's cache misses a change to a callee elsewhere.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import void
from numba.extending import intrinsic
from numpy import uint64 as index  # an unsigned index spares the check for a negative one

from anyfit._backend import Array
from anyfit._backend.jit import jit

GINI, ENTROPY, SQUARED_ERROR = range(3)
# The fields of a slot. A split lies between the values of the rows LOW and HIGH.
COLUMN, LOW, HIGH, MISSING, N_ROWS, LEFT, RIGHT = range(7)
WEIGHT, IMPURITY = range(2)
MISSING_UNSEEN, MISSING_LEFT, MISSING_RIGHT = range(3)
# The fields of a task: a node to grow, and the link in its parent that is to point at it.
START, STOP, DEPTH, N_CONSTANT, PARENT, SIDE = range(6)
# Scores that are not those of a split.
NO_SPLIT, CONSTANT = -1e300, -1e301
# A key is a rank, above a position in the node.
_POSITION = 0xFFFFFFFF
# How many rows ahead their ranks are asked for.
_AHEAD = 64


class Data(NamedTuple):
    words: Array
    bits: int
    missing: Array
    labels: Array
    targets: Array
    weight: Array
    #: x log x of whole numbers, or empty.
    xlogx: Array
    order: Array
    #: A subtree that starts at position p fills the slots from 2p on, and a node above the
    #: subtrees that splits there has slot 2p - 1. No two meet, so threads need no lock.
    slots: Array
    measures: Array
    cancelled: Array


class Limits(NamedTuple):
    criterion: int
    max_depth: int
    min_split: int
    min_leaf: int
    min_weight: float
    max_features: int
    min_gain: float


class Work(NamedTuple):
    """One thread's scratch space."""

    tasks: Array
    #: All columns, those known to be constant in the node first.
    columns: Array
    scores: Array
    #: Twice the lowest rank that goes right, plus one if missing values go left.
    cuts: Array
    keys: Array
    spare: Array
    counts: Array
    buckets: Array
    # The node's rows, with its classes renumbered from zero and its targets centred.
    labels: Array
    targets: Array
    weight: Array
    class_numbers: Array
    totals: Array
    right: Array


class Node(NamedTuple):
    n_rows: int
    #: Whether it is scanned by its targets, and the number of those or else of its classes.
    by_targets: bool
    width: int
    weight: float
    #: The sum over classes of the criterion's term of their weight.
    terms: float
    #: The score of a split that gains nothing, and the impurity times the weight.
    baseline: float
    impurity: float
    #: Scores that differ by less than this are equal.
    tie: float


@intrinsic
def _prefetch(_context: Any, address: Any) -> Any:
    """Start reading an address into the cache, without waiting for it."""

    def emit(_target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), flag(0), flag(3), flag(1)])

    return void(address), emit


@jit(inline="always")
def _read_rank(words: Array, bits: int, rows: Array, i: int, column: int) -> Any:
    """A rank of the node's row i. Waiting for scattered rows would be most of a fit's time."""
    word, later = column * bits >> 5, rows[index(min(i + _AHEAD, len(rows) - 1))]
    _prefetch(np.int64(words.ctypes.data) + words.strides[0] * np.int64(later) + 4 * word)
    return np.int64(words[rows[index(i)], index(word)]) >> (column * bits & 31) & (1 << bits) - 1


@jit(inline="always")
def _xlogx(x: float, table: Array) -> float:
    if len(table):
        return table[index(x)]
    return x * math.log(x) if x > 0 else 0.0


@jit(inner=True)
def _load_node(data: Data, work: Work, criterion: int, start: int, stop: int) -> Node:
    order, n_rows, weight = data.order[start:stop], stop - start, 0.0
    for i in range(n_rows):
        work.weight[i] = data.weight[order[i]]
        weight += work.weight[i]
    if criterion == SQUARED_ERROR:
        width, squares = data.targets.shape[1], 0.0
        for k in range(width):
            # Measured from one of them, equal targets have no spread at all.
            first, mean = data.targets[order[0], k], 0.0
            for i in range(n_rows):
                work.targets[i, k] = data.targets[order[i], k] - first
                mean += work.weight[i] * work.targets[i, k]
            mean /= weight
            for i in range(n_rows):
                deviation = work.targets[i, k] - mean
                work.targets[i, k] = work.weight[i] * deviation
                squares += work.targets[i, k] * deviation
        return Node(n_rows, True, width, weight, 0.0, 0.0, squares, 1e-12 * squares)

    width = 0
    for i in range(n_rows):
        label = data.labels[order[i]]
        if work.class_numbers[label] < 0:
            work.class_numbers[label], work.totals[width], work.right[width] = width, 0.0, label
            width += 1
        work.labels[i] = work.class_numbers[label]
        work.totals[work.labels[i]] += work.weight[i]
    terms = 0.0
    for k in range(width):
        work.class_numbers[int(work.right[k])] = -1
        terms += work.totals[k] ** 2 if criterion == GINI else _xlogx(work.totals[k], data.xlogx)
    if criterion == GINI and width == 2:
        # Gini is then twice the variance of one class's indicator, whose scan stays in registers.
        first, second = work.totals[0] / weight, work.totals[1] / weight
        for i in range(n_rows):
            work.targets[i, 0] = 2**0.5 * work.weight[i] * (first if work.labels[i] else -second)
        impurity = 2 * first * second * weight
        return Node(n_rows, True, 1, weight, 0.0, 0.0, impurity, 1e-12 * impurity)
    if criterion == GINI:
        baseline, scale = terms / weight, weight
        impurity = weight - baseline
    else:
        baseline, scale = terms - _xlogx(weight, data.xlogx), weight * (1 + abs(math.log(weight)))
        impurity = -baseline
    impurity = max(impurity, 1e-300) if width > 1 else 0.0
    return Node(n_rows, False, width, weight, terms, baseline, impurity, 1e-13 * scale)


@jit(inner=True)
def _gather(
    words: Array, bits: int, rows: Array, columns: Array, keys: Array, counts: Array
) -> None:
    """The keys of each column's rows of non-zero rank. Few rows at a time stay in the cache."""
    n_rows = len(rows)
    for c in range(len(columns)):
        counts[c] = 0
    for top in range(0, n_rows, _AHEAD):
        for c in range(len(columns)):
            column, end = columns[c], c * n_rows + counts[c]
            for i in range(top, min(top + _AHEAD, n_rows)):
                rank = _read_rank(words, bits, rows, i, column)
                keys[index(end)] = rank << 32 | i
                end += rank != 0
            counts[c] = end - c * n_rows


@jit(inner=True)
def _sort(keys: Array, spare: Array, buckets: Array, lowest: int, span: int) -> bool:
    """Sort keys whose ranks lie within `span` of `lowest`. True if they have ended in `spare`."""
    count = len(keys)
    if count <= 64:
        # Counting the smaller keys has no branch to mispredict.
        for i in range(count):
            key, smaller = keys[i], 0
            for j in range(count):
                smaller += keys[j] < key
            spare[index(smaller)] = key
        return True
    n_bits, widest = 1, 6
    while span >> n_bits:
        n_bits += 1
    while widest < 11 and count >> (widest - 2):
        widest += 1
    n_passes = -(-n_bits // widest)
    width = -(-n_bits // n_passes)
    mask, base = (1 << width) - 1, lowest << 32
    for shift in range(32, 32 + n_bits, width):
        for b in range(mask + 1):
            buckets[b] = 0
        for i in range(count):
            buckets[index((keys[i] - base) >> shift & mask)] += 1
        total = 0
        for b in range(mask + 1):
            total, buckets[b] = total + buckets[b], total
        for i in range(count):
            bucket = index((keys[i] - base) >> shift & mask)
            spare[buckets[bucket]] = keys[i]
            buckets[bucket] += 1
        keys, spare = spare, keys
    return n_passes % 2 == 1


@jit(inline="always")
def _scan_classes(
    keys: Array, last: int, best: float, node: Node, work: Work, limits: Limits, table: Array
) -> tuple[float, int]:
    """The best score that ties or beats `best`, and the lowest rank on its right side."""
    right, totals, gini = work.right, work.totals, limits.criterion == GINI
    for k in range(node.width):
        right[k] = 0.0
    found, cut, count = NO_SPLIT, 0, len(keys)
    w_right, right_terms, left_terms = 0.0, 0.0, node.terms
    for n_right in range(1, min(count, node.n_rows - limits.min_leaf) + 1):
        key = keys[index(count - n_right)]
        k, w = work.labels[key & _POSITION], work.weight[key & _POSITION]
        had, left = right[k], totals[k] - right[k]
        right[k] = had + w
        w_right += w
        w_left = node.weight - w_right
        if gini:
            right_terms += w * (2 * had + w)
            left_terms -= w * (2 * left - w)
            score, scale = left_terms * w_right + right_terms * w_left, w_left * w_right
        else:
            right_terms += _xlogx(had + w, table) - _xlogx(had, table)
            left_terms += _xlogx(left - w, table) - _xlogx(left, table)
            score = left_terms + right_terms - _xlogx(w_left, table) - _xlogx(w_right, table)
            scale = 1.0
        below = keys[index(count - n_right - 1)] >> 32 if n_right < count else last
        between = (key >> 32 != below) & (n_right >= limits.min_leaf)
        if between & ((score >= (best - node.tie) * scale) | (scale <= 0)):
            if limits.min_weight > max(0.0, min(w_left, w_right)):
                continue
            if gini:
                # Beside far heavier rows, what is left of a subtraction may be all rounding.
                score = right_terms / w_right
                score += min(left_terms / w_left, w_left) if w_left > 0 else 0.0
            if score >= best - node.tie:
                found, cut, best = score, key >> 32, max(best, score)
    return found, cut


@jit(inline="always")
def _scan_targets(
    keys: Array, last: int, best: float, node: Node, work: Work, limits: Limits
) -> tuple[float, int]:
    """As `_scan_classes`. With centred targets, the gain is |right sum|^2 (1/left + 1/right)."""
    right, targets = work.right, work.targets
    for k in range(node.width):
        right[k] = 0.0
    found, cut, count = NO_SPLIT, 0, len(keys)
    w_right, first_sum, least = 0.0, 0.0, 1e-15 * node.weight
    for n_right in range(1, min(count, node.n_rows - limits.min_leaf) + 1):
        key = keys[index(count - n_right)]
        w_right += work.weight[key & _POSITION]
        first_sum += targets[key & _POSITION, 0]
        squares = first_sum * first_sum
        for k in range(1, node.width):
            right[k] += targets[key & _POSITION, k]
            squares += right[k] * right[k]
        score, scale = squares * node.weight, max(node.weight - w_right, least) * w_right
        below = keys[index(count - n_right - 1)] >> 32 if n_right < count else last
        between = (key >> 32 != below) & (n_right >= limits.min_leaf)
        if between & (score >= (best - node.tie) * scale):
            if limits.min_weight > max(0.0, min(node.weight - w_right, w_right)):
                continue
            found, cut = score / scale, key >> 32
            best = max(best, found)
    return found, cut


@jit(inner=True)
def _search(data: Data, limits: Limits, work: Work, node: Node, start: int, columns: Array) -> None:
    """Score each column's best split, unless an earlier column's is clearly better."""
    n_rows, best = node.n_rows, NO_SPLIT
    rows, batch = (
        data.order[start : start + n_rows],
        min(len(work.keys) // n_rows, len(work.counts)),
    )
    for first in range(0, len(columns), batch):
        some = columns[first : first + batch]
        _gather(data.words, data.bits, rows, some, work.keys, work.counts)
        for c in range(len(some)):
            column, count = some[c], work.counts[c]
            keys = work.keys[c * n_rows : c * n_rows + count]
            lowest, highest = 1 << 62, 0
            for i in range(count):
                lowest, highest = min(lowest, keys[i]), max(highest, keys[i])
            lowest, highest = lowest >> 32, highest >> 32
            work.scores[column] = CONSTANT
            if count == 0 or (count == n_rows and lowest == highest) or data.cancelled[0]:
                continue
            if lowest < highest and _sort(keys, work.spare, work.buckets, lowest, highest - lowest):
                keys = work.spare[:count]
            work.scores[column], last = NO_SPLIT, 0 if count < n_rows else lowest
            # Missing values rank highest, and so go right. A second scan leaves them on the left.
            for missing_left in range(1 + (highest == data.missing[column])):
                while missing_left and len(keys) and keys[len(keys) - 1] >> 32 == highest:
                    keys = keys[: len(keys) - 1]
                if node.by_targets:
                    score, cut = _scan_targets(keys, last, best, node, work, limits)
                else:
                    score, cut = _scan_classes(keys, last, best, node, work, limits, data.xlogx)
                cut = 2 * cut + missing_left
                beats = score > work.scores[column] + node.tie
                if score > NO_SPLIT and (beats or cut < work.cuts[column]):
                    work.scores[column], work.cuts[column], best = score, cut, max(best, score)


@jit(inner=True)
def _partition(data: Data, work: Work, start: int, stop: int, column: int) -> tuple[int, ...]:
    """Split a span, keeping its order. Returns where, and the fields LOW, HIGH and MISSING."""
    cut, missing_left = work.cuts[column] >> 1, work.cuts[column] & 1
    missing = data.missing[column] or -1
    order, n_left, n_right, n_missing = data.order[start:stop], 0, 0, 0
    low, high = -1, 0
    for i in range(stop - start):
        row: Any = np.int64(order[i])
        rank = _read_rank(data.words, data.bits, order, i, column)
        low = max(low, rank << 32 | row if rank < cut else -1)
        high = row if rank == cut else high
        n_missing += rank == missing
        left = (rank < cut) | ((rank == missing) & (missing_left == 1))
        order[index(n_left)] = work.spare[index(n_right)] = row
        n_left, n_right = n_left + left, n_right + 1 - left
    for i in range(n_right):
        order[index(n_left + i)] = work.spare[i]
    side = MISSING_RIGHT - missing_left if n_missing else MISSING_UNSEEN
    return start + n_left, low & _POSITION, high, side


@jit(inner=False)
def search_task(data: Data, limits: Limits, work: Work, columns: Array) -> None:
    """Score some columns for the first task, so that several threads can share one large node."""
    start, stop = work.tasks[0, START], work.tasks[0, STOP]
    node = _load_node(data, work, limits.criterion, start, stop)
    if node.impurity > 0:
        _search(data, limits, work, node, start, columns)


@jit(inner=False)
def grow(data: Data, limits: Limits, work: Work, seed: int, one_node: bool, searched: bool) -> int:
    """Grow the first task to its leaves, or split it once. Returns the number of tasks left.

    `searched` says that `work.scores` already holds that node's scores.
    """
    tasks, columns, scores, n_columns = work.tasks, work.columns, work.scores, len(work.columns)
    n_tasks, next_slot = 1, 2 * tasks[0, START]
    while n_tasks and not data.cancelled[0]:
        n_tasks -= 1
        task = tasks[n_tasks]
        start, stop, depth, n_constant = task[START], task[STOP], task[DEPTH], task[N_CONSTANT]
        node = _load_node(data, work, limits.criterion, start, stop)
        best, chosen = NO_SPLIT, -1
        if node.impurity > 0 and depth < limits.max_depth and node.n_rows >= limits.min_split:
            # Draw columns until there are max_features, one of which varies. A draw that hits a
            # known constant costs nothing.
            first = drawn = n_constant
            undrawn_constants, wanted = n_constant, limits.max_features
            while drawn < n_columns and drawn == n_constant:
                begin = drawn
                if wanted >= n_columns:
                    drawn = n_columns
                while drawn < n_columns and (wanted > 0 or drawn == begin):
                    seed = seed * 6364136223846793005 + 1442695040888963407
                    pick = (seed >> 33 & 0x7FFFFFFF) * (undrawn_constants + n_columns - drawn) >> 31
                    wanted -= 1
                    if pick < undrawn_constants:
                        undrawn_constants -= 1
                    else:
                        pick += drawn - undrawn_constants
                        columns[drawn], columns[pick] = columns[pick], columns[drawn]
                        drawn += 1
                if not searched:
                    _search(data, limits, work, node, start, columns[begin:drawn])
                for c in range(begin, drawn):
                    best = max(best, scores[columns[c]])
                    if scores[columns[c]] == CONSTANT:
                        columns[c], columns[n_constant] = columns[n_constant], columns[c]
                        n_constant += 1
            if best > NO_SPLIT and max(0.0, best - node.baseline + node.tie) >= limits.min_gain:
                for c in range(max(first, n_constant), drawn):
                    if scores[columns[c]] >= best - node.tie and not 0 <= chosen < columns[c]:
                        chosen = columns[c]

        slot, next_slot, middle = next_slot, next_slot + 1, start
        if chosen >= 0:
            middle, low, high, missing = _partition(data, work, start, stop, chosen)
            slot = 2 * middle - 1 if one_node else slot
            data.slots[slot, LOW], data.slots[slot, HIGH] = low, high
            data.slots[slot, MISSING] = missing
        data.slots[task[PARENT], task[SIDE]] = slot
        data.slots[slot, COLUMN], data.slots[slot, N_ROWS] = chosen, node.n_rows
        data.measures[slot, WEIGHT], data.measures[slot, IMPURITY] = node.weight, node.impurity
        for side in range(2 * (chosen >= 0)):
            # The smaller child is grown first, which bounds the stack by the logarithm of the rows.
            left = side == (middle - start <= stop - middle)
            task = tasks[n_tasks]
            task[START], task[STOP] = (start, middle) if left else (middle, stop)
            task[DEPTH], task[N_CONSTANT] = depth + 1, n_constant
            task[PARENT], task[SIDE] = slot, LEFT if left else RIGHT
            n_tasks += 1
        if one_node:
            break
    return n_tasks
