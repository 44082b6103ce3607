"""The one loop of gradient descent, whether a step is a full batch or an epoch of mini-batches."""

from collections.abc import Callable, Iterator

import numpy as np

from anyfit._backend import Array, design_matrix
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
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
        height = block.X.shape[0]
        sizes = np.minimum(batch_size, height - np.arange(height) // batch_size * batch_size)
        shares = block.weighted(rows.device.put(rows.n_rows / rows.total_weight / sizes))
        starts = range(0, height, batch_size)
        yield block, shares, [slice(start, min(start + batch_size, height)) for start in starts]


def run_epoch(
    objective: LinearObjective,
    params: Array,
    batch_size: int,
    rng: np.random.Generator | None,
    move: Callable[[Array, int], Array],
) -> Array:
    """After each batch, subtract `move(gradient, rows in the batch)` from the parameters."""
    device, gradient_of = objective.device, objective.loss.gradient
    penalty = device.full(params.shape[1], objective.penalty)
    penalty[-1], zeros = 0.0, device.full(params.shape[1] - 1, 0.0)
    for block, shares, batches in minibatches(objective.rows, batch_size, rng):
        design = design_matrix(device, block.X, zeros, zeros + 1, None)
        design[:, -1] = float(objective.fit_intercept)
        for batch in batches:
            Z = design[batch, :]
            gradient = gradient_of(device, params @ Z.T, block.y[batch, ...]) * shares[batch] @ Z
            if objective.penalty:
                gradient += penalty * params
            params = params - move(gradient, batch.stop - batch.start)
    return params
