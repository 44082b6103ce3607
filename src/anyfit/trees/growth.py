"""Growing one tree: from ranked rows and weights, through the grower, to flat arrays."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from anyfit._backend import Array, cancellation_flag, check_cancelled
from anyfit._inputs.rows import Rows
from anyfit.trees import grower
from anyfit.trees.flattening import flatten
from anyfit.trees.grower import Data, Limits, Work
from anyfit.trees.parallel import map_on
from anyfit.trees.pruning import keep_best_leaves, prune
from anyfit.trees.ranks import Ranks, rank_columns
from anyfit.trees.structure import Trees

# A lone tree is split into subtrees of at most this share of its rows, whatever the threads.
_SUBTREE_SHARE = 1 / 16
# Nodes with fewer values than this are not worth a round of threads.
_SMALLEST_SHARED_NODE = 100_000


def _power_of_two_near(size: float) -> float:
    """1, unless products of such sizes could leave float64."""
    return 1.0 if size == 0 or 1e-20 < size < 1e20 else 2.0 ** (math.frexp(size)[1] - 1)


@dataclass(frozen=True)
class Table:
    """What all the trees of a fit share."""

    rows: Rows
    ranks: Ranks
    #: Zero for regression.
    n_classes: int
    labels: Array
    targets: Array
    target_unit: float

    @classmethod
    def of(cls, rows: Rows, n_classes: int, threads: int) -> "Table":
        if rows.n_rows >= 2**29:
            raise ValueError(f"Trees take fewer than {2**29:,} rows, and X has {rows.n_rows:,}.")
        ranks = rank_columns(rows.X, rows.residue, threads)
        if n_classes:
            return cls(rows, ranks, n_classes, rows.y.astype(np.uint32), np.empty((0, 0)), 1.0)
        targets = np.array(rows.y, np.float64, order="C")
        unit = _power_of_two_near(float(np.abs(targets).max()))
        targets /= unit
        return cls(rows, ranks, 0, np.empty(0, np.uint32), targets, unit)


@dataclass(frozen=True)
class Plan:
    """A model's settings, in rows and columns."""

    limits: Limits
    max_leaves: int | None
    min_weight_share: float
    min_decrease: float
    ccp_alpha: float


def grow_tree(
    table: Table, plan: Plan, weight: Array, seed: int, threads: int, lone: bool
) -> Trees:
    """A tree on the rows of positive weight. A `lone` one is shared among the threads."""
    weight_unit = _power_of_two_near(float(weight.max()))
    weight = weight if weight_unit == 1 else weight / weight_unit
    order = np.flatnonzero(weight).astype(np.uint32)
    total, criterion = float(weight.sum()), plan.limits.criterion
    whole = criterion == grower.ENTROPY and total < 2**24 and not (weight % 1).any()
    counts = np.arange(total + 1 if whole else 0, dtype=np.float64)
    n_slots = 2 * len(order)
    data = Data(
        *table.ranks,
        table.labels,
        table.targets,
        np.require(weight, requirements=["C", "W"]),
        xlogy(counts, counts),
        order,
        np.empty((n_slots, 7), np.int32),
        np.empty((n_slots, 2)),
        cancellation_flag(),
    )
    # The grower measures impurity in nats, summed over targets, and times the weight.
    unit = 1 / math.log(2) if criterion == grower.ENTROPY else 1.0
    unit = unit / max(1, table.targets.shape[1])
    per_impurity = total / unit / table.target_unit / table.target_unit
    min_gain = plan.min_decrease * per_impurity if plan.min_decrease else 0.0
    limits = plan.limits._replace(min_gain=min_gain, min_weight=plan.min_weight_share * total)

    # The last slot is spare, and holds the link to the root.
    root = np.array([0, len(order), 0, 0, n_slots - 1, grower.LEFT])
    tasks = [(root, np.arange(table.rows.n_columns))]
    if lone:
        tasks = _split_large_nodes(table, data, limits, tasks, seed, threads)

    def grow_subtree(pending: tuple[Array, Array]) -> int:
        work = _workspace(table, limits, *pending)
        own = data._replace(cancelled=cancellation_flag())
        return grower.grow(own, limits, work, _seed_of(seed, pending[0]), False, False)

    map_on(threads, grow_subtree, tasks)
    check_cancelled()
    if plan.max_leaves is not None:
        keep_best_leaves(data, plan.max_leaves)
    if plan.ccp_alpha:
        prune(data, plan.ccp_alpha * per_impurity)
    return flatten(data, table.rows, table.n_classes, weight_unit, table.target_unit, unit)


def _size(pending: tuple[Array, Array]) -> int:
    return int(pending[0][grower.STOP] - pending[0][grower.START])


def _seed_of(seed: int, task: Array) -> int:
    """A subtree's draws depend on where it is, and not on when it is grown."""
    if task[grower.DEPTH] == 0:
        return seed
    return int(np.random.default_rng([seed, *task[:2].tolist()]).integers(2**63))


def _split_large_nodes(
    table: Table,
    data: Data,
    limits: Limits,
    tasks: list[tuple[Array, Array]],
    seed: int,
    threads: int,
) -> list[tuple[Array, Array]]:
    """Split nodes, with the threads sharing the columns, until small subtrees are left."""
    n_columns = table.rows.n_columns
    largest = max(_SUBTREE_SHARE * len(data.order), _SMALLEST_SHARED_NODE / limits.max_features)
    subtrees = []
    while tasks:
        task, columns = pending = tasks.pop()
        if _size(pending) <= largest or task[grower.DEPTH] >= limits.max_depth:
            subtrees.append(pending)
            continue
        work = _workspace(table, limits, task, columns)
        if searched := limits.max_features >= n_columns:

            def search(share: Array, work: Work = work) -> None:
                own = _workspace(table, limits, work.tasks[0], work.columns)
                grower.search_task(
                    data._replace(cancelled=cancellation_flag()),
                    limits,
                    own._replace(scores=work.scores, cuts=work.cuts),
                    share,
                )

            shares = np.array_split(columns[task[grower.N_CONSTANT] :], max(1, threads))
            map_on(threads, search, shares)
        n_children = grower.grow(data, limits, work, _seed_of(seed, task), True, searched)
        tasks += [(child.copy(), work.columns) for child in work.tasks[:n_children]]
    return sorted(subtrees, key=_size, reverse=True)


def _workspace(table: Table, limits: Limits, task: Array, columns: Array) -> Work:
    n_rows, n_targets = _size((task, columns)), table.targets.shape[1]
    tasks = np.empty((64, 6), np.int64)
    tasks[0] = task
    return Work(
        tasks=tasks,
        columns=columns.copy(),
        scores=np.empty(len(columns)),
        cuts=np.zeros(len(columns), np.int64),
        keys=np.empty(max(n_rows, min(n_rows * limits.max_features, 2**19)), np.int64),
        spare=np.empty(n_rows, np.int64),
        counts=np.empty(64, np.int64),
        buckets=np.empty(2**11, np.uint32),
        labels=np.empty(n_rows if table.n_classes else 0, np.uint32),
        targets=np.empty((n_rows, max(1, n_targets))),
        weight=np.empty(n_rows),
        class_numbers=np.full(table.n_classes, -1),
        totals=np.empty(table.n_classes),
        right=np.empty(max(table.n_classes, n_targets)),
    )
