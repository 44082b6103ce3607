"""Probabilities from decisions: Platt's sigmoids, and Wu, Lin and Weng's coupling of pairs."""

import operator
from collections.abc import Sequence

import numpy as np

from anyfit._backend import HOST, Array, Device, clip, diagonal_matrix, map_reduce
from anyfit._inputs.rows import Rows
from anyfit._solvers.free_descent import FreeDescent
from anyfit._solvers.losses import LogisticLoss
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.stopping import Stopping
from anyfit.kernels import Kernel
from anyfit.svm.batches import Batch, batches
from anyfit.svm.cache import KernelRows
from anyfit.svm.dual import FEW_ROWS, DualSolution


def stratified_folds(signs: Array, rng: np.random.Generator) -> list[Array]:
    """Masks of up to five folds, each with rows of both signs; one empty mask if that cannot be."""
    n_folds = min(5, int((signs > 0).sum()), int((signs < 0).sum()))
    if n_folds < 2:
        return [np.zeros(len(signs), bool)]
    fold_of = np.empty(len(signs), np.int64)
    fold_of[np.lexsort((rng.random(len(signs)), signs))] = np.arange(len(signs)) % n_folds
    return [fold_of == fold for fold in range(n_folds)]


def held_out_values(
    device: Device,
    kernel: Kernel,
    prepared: Array,
    solutions: Sequence[DualSolution],
    chosen: Sequence[Array],
) -> list[Array]:
    """Each solution's decisions on its chosen rows."""

    def of_batch(batch: Batch) -> dict[int, Array]:
        own, columns = ([items[k] for k in batch.numbers] for items in (solutions, chosen))
        support, betas = [s.rows for s in own], [s.beta for s in own]
        height = max(1, *map(len, support))
        sums = KernelRows(device, kernel, prepared, support, columns, height, 0).combine(
            list(range(len(own))), [np.arange(len(beta)) for beta in betas], betas
        )
        return dict(zip(batch.numbers, sums, strict=True))

    lengths = [len(s.rows) + len(rows) for s, rows in zip(solutions, chosen, strict=True)]
    groups = batches(device, prepared, lengths, 0.75 * device.tile_bytes())
    sums = map_reduce(device, of_batch, groups, operator.or_, sum(lengths) >= FEW_ROWS)
    return [HOST.float64(sums[k]) + solution.intercept for k, solution in enumerate(solutions)]


def fit_sigmoid(values: Array, positive: Array, weight: Array) -> Array:
    """The slope and intercept of a logistic fit to targets that are pulled in from 0 and 1."""
    weight = weight / weight.mean()
    n_positive, n_negative = weight[positive].sum(), weight[~positive].sum()
    targets = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    # A soft target is the row twice, once with each label.
    X, y = np.tile(values, 2)[:, None], np.repeat([1, 0], len(values))
    rows = Rows(HOST, X, X.dtype, 1, y, np.r_[weight * targets, weight * (1 - targets)])
    objective = LinearObjective(rows, LogisticLoss(), 1, 0.0, True)
    descent = FreeDescent(objective, np.zeros(1))
    (slope, level), origin = (
        descent.solve(0.0, Stopping("SVC", 200, 1e-4)).params[0],
        descent.origin,
    )
    return np.array([slope, level if origin is None else level - slope * origin[0]])


def coupled(device: Device, wins: Array, n_classes: int) -> Array:
    """The p, summing to one, that minimises the sum over pairs of (r_ji p_i - r_ij p_j)^2.

    `wins` has a row for each pair i < j, with r_ij, the chance that i beats j.
    """
    xp = device.xp
    first, second = np.triu_indices(n_classes, 1)
    places = np.full((n_classes, n_classes), 2 * len(first))
    places[first, second], places[second, first] = np.arange(2 * len(first)).reshape(2, -1)
    chances = device.take_rows(
        xp.concat([wins, 1 - wins, 0 * wins[:1, :]]), device.put(places.ravel())
    )
    r = xp.reshape(chances.T, (-1, n_classes, n_classes))
    identity = diagonal_matrix(device, device.full(n_classes, 1.0))
    # Adding one to every entry changes the solution only by a factor, and makes Q invertible.
    Q = identity * xp.sum(r * r, axis=1)[:, None, :] - r * r.mT + 1
    p = xp.linalg.solve(Q, device.full((r.shape[0], n_classes, 1), 1.0))[:, :, 0]
    p = clip(device, p, 0.0).T
    return p / xp.sum(p, axis=0)
