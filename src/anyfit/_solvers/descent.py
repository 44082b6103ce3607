"""The one loop of gradient descent, whether a step is a full batch or an epoch of mini-batches."""

from collections.abc import Callable, Iterator

import numpy as np

from anyfit._backend import COMPILED_WORK, Array, Cost, Device, Operation, design_matrix, read_only
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.losses import SquaredLoss
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.stopping import Solution, Stopping

# Epochs without a gain after which mini-batch descent has reached the noise of its step.
_PATIENCE = 5


def descend(
    evaluate: Callable[[Array], tuple[float, Array]],
    advance: Callable[[Array, float, Array], Array],
    gap: Callable[[Array, Array], float],
    params: Array,
    stopping: Stopping,
    *,
    floor: float = 0.0,
    noisy: bool = False,
) -> Solution:
    """Repeat `params = advance(params, value, gradient)`.

    A small step also makes small gains, so convergence is judged by `gap(params, gradient)`, an
    estimate of the distance to the optimum, against `tol` times the objective plus `floor`.
    `noisy` steps may raise the objective without diverging.
    """
    history: list[float] = []
    value, gradient = evaluate(params)
    initial = best = value
    next_check = idle = 0
    trouble = stopping.out_of_steps("Raise max_iter, or choose learning_rate anew (None does so)")
    with stopping.steps() as steps:
        for step in steps:
            history.append(value)
            params = advance(params, value, gradient)
            value, gradient = evaluate(params)
            if not value <= 1e6 * initial + floor:
                break
            if stopping.early:
                allowed = stopping.tol * (value + floor)
                idle = idle + 1 if best - value <= allowed else 0
                if idle >= _PATIENCE and noisy:
                    allowed = max(allowed, stopping.tol**0.5 * (value + floor))
                if (idle or noisy) and step >= next_check:
                    if gap(params, gradient) <= allowed:
                        trouble = None
                        break
                    next_check = step + 1 + step // 8
            if value < best:
                best = value
    if not value <= (4.0 if noisy else 1 + 1e-6) * initial + floor:
        raise ValueError(
            f"{stopping.name} diverged: its loss went from {initial:.3g} to {value:.3g}. Lower "
            "learning_rate, scale the columns, or leave learning_rate=None."
        )
    if value > (4.0 if noisy else 1.01) * best + 1e-6 * initial:
        trouble = "ended with its loss rising. Lower learning_rate, or leave it None."
    return Solution(params, history, trouble)


def minibatches(
    rows: Rows, batch_size: int, rng: np.random.Generator | None
) -> Iterator[tuple[Block, Array, list[slice]]]:
    """One epoch, shuffled unless `rng` is None, gathered a block of several batches at a time.

    With each block come its rows' shares in the weighted mean of their batch, and the batches.
    """
    order = np.arange(rows.n_rows) if rng is None else rng.permutation(rows.n_rows)
    for block in rows.shuffled(order, batch_size):
        height, unit = block.X.shape[0], rows.n_rows / rows.total_weight
        shares = rows.device.full(height, unit / batch_size)
        if rest := height % batch_size:
            shares[height - rest :] = unit / rest
        shares = block.weighted(shares)
        starts = range(0, height, batch_size)
        yield block, shares, [slice(start, min(start + batch_size, height)) for start in starts]


def run_epoch(
    objective: LinearObjective,
    params: Array,
    batch_size: int,
    rng: np.random.Generator | None,
    rates: Array | float,
    root: Array | None = None,
) -> Array:
    """After each batch, subtract its rate times the gradient, or times `gradient @ root @ root.T`.

    `rates` is a number, or a NumPy vector with one for each batch. `root` may be a diagonal alone.
    """
    rates, done = np.broadcast_to(rates, -(-objective.rows.n_rows // batch_size)), 0
    for block, shares, batches in minibatches(objective.rows, batch_size, rng):
        own, done = rates[done : done + len(batches)], done + len(batches)
        params = _take_steps(objective.device, objective, params, block, shares, batches, own, root)
    return params


def whitened(gradient: Array, root: Array | None) -> Array:
    if root is None:
        return gradient
    return gradient * root * root if root.ndim == 1 else gradient @ root @ root.T


@Operation
def _take_steps(
    device: Device,
    objective: LinearObjective,
    params: Array,
    block: Block,
    shares: Array,
    batches: list[slice],
    rates: Array,
    root: Array | None,
) -> Array:
    design = design_matrix(device, block.X, device.full(block.X.shape[1], 0.0), None, None)
    design[:, -1] = float(objective.fit_intercept)
    for batch, rate in zip(batches, rates.tolist(), strict=True):
        Z = design[batch, :]
        by_z = objective.loss.gradient(device, params @ Z.T, block.y[batch, ...])
        gradient = by_z * shares[batch] @ Z
        if objective.penalty:
            gradient += objective.penalties * params
        params = params - rate * whitened(gradient, root)
    return params


@_take_steps.register("numpy")
def _(
    device: Device,
    objective: LinearObjective,
    params: Array,
    block: Block,
    shares: Array,
    batches: list[slice],
    rates: Array,
    root: Array | None,
) -> Array:
    many = objective.rows.n_rows * (block.X.shape[1] + 100) > COMPILED_WORK
    if not (many and isinstance(objective.loss, SquaredLoss)):
        return _take_steps.portable(device, objective, params, block, shares, batches, rates, root)
    from anyfit._solvers.descent_loop import squared_error_steps

    params, root = params.copy(), np.ones(params.shape[1]) if root is None else root
    arrays = block.X, device.float64(block.y[:, 0]), shares, rates, objective.penalties
    roots = (root, np.empty((0, 0))) if root.ndim == 1 else (np.empty(0), root.T)
    size, constant = batches[0].stop, float(objective.fit_intercept)
    squared_error_steps(*map(read_only, (*arrays, *roots)), size, constant, params[0])
    return params


def steps_on_host(device: Device, n_rows: int, n_columns: int, batch_size: int) -> bool:
    """Whether an epoch is quicker on the host, as it is unless the batches are large."""
    size = 8 * n_rows * n_columns
    launches = 8 * n_rows / batch_size + 300
    return device.host_is_quicker(Cost(launches, 10 * size), size / 2)
