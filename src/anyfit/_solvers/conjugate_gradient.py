"""Ridge regression on a sparse matrix, which is centred in the algebra and never in memory."""

from anyfit._backend import Array, row_sums
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.stopping import Solution, Stopping


def sparse_ridge(
    rows: Rows, centre: Array, squares: Array, alphas: Array, stopping: Stopping
) -> Solution:
    """Solve (X'X + alpha) w = X'y about `centre`, for all targets at once, a row of w for each.

    `squares` is the diagonal of X'X. It preconditions the system and measures the residual, so
    that columns in small units count as much as the others. With no penalty it only measures, since
    plain steps are the ones that lead to the shortest solution.
    """
    xp = rows.device.xp

    def back(block: Block, values: Array) -> Array:
        values = block.weighted(values)
        return block.combine(values) - row_sums(rows.device, values)[:, None] * centre

    def normal(V: Array) -> Array:
        shift = (V @ centre)[:, None]
        return rows.reduce(lambda block: back(block, block.times(V) - shift)) + alphas * V

    def dots(U: Array, V: Array) -> Array:
        return row_sums(rows.device, U * V)[:, None]

    def objective(W: Array) -> Array:
        def of_block(block: Block) -> Array:
            misses = block.times(W) - (W @ centre)[:, None] - block.y.T
            return dots(block.weighted(misses), misses)

        return rows.reduce(of_block) + alphas * dots(W, W)

    units = xp.where(squares > 0, 1 / (squares + alphas), 0.0)
    scaling = units if bool(xp.any(alphas > 0)) else rows.device.float64(units > 0)
    residual = rows.reduce(lambda block: back(block, block.y.T))
    W, direction = xp.zeros_like(residual), scaling * residual
    size, error = dots(residual, direction), dots(residual, units * residual)
    goal, least = max(stopping.tol, 1e-15) ** 2 * error, 1e-26 * error
    history: list[float] = []
    with stopping.steps() as steps:
        for _ in steps:
            history.append(float(xp.sum(error)))
            active, image = error > goal, normal(direction)
            length = xp.where(active, size / dots(direction, image), 0.0)
            W += length * direction
            residual -= length * image
            scaled = scaling * residual
            size, previous = dots(residual, scaled), size
            error = dots(residual, units * residual)
            if bool(xp.all(error <= goal)):
                # Where one column explains nearly all, the first error says nothing of the others.
                goal = xp.minimum(goal, xp.maximum(stopping.tol * objective(W), least))
                if bool(xp.all(error <= goal)):
                    return Solution(W, history)
            direction = scaled + xp.where(active, size / previous, 0.0) * direction
    return Solution(W, history, stopping.out_of_steps("Raise max_iter or alpha"))
