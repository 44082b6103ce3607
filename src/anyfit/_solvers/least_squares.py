"""Solving a least-squares state, with or without a penalty."""

import numpy as np

from anyfit._backend import (
    HOST,
    Array,
    Device,
    device_of,
    diagonal_matrix,
    gram_matrix,
    invert_triangular,
    matmul,
    pivoted_qr_reduce,
    plus_diagonal,
    qr,
    qr_reduce,
    row_squares,
    solve_triangular,
    to_host,
)
from anyfit._inputs.arrays import EPSILON_64
from anyfit._solvers.factors import MOST_INFLATION, placed, trusted_factor
from anyfit._solvers.summary import SMALL_PROBLEM, Summary, column_noise


def solve(
    summary: Summary,
    fit_intercept: bool,
    alphas: Array | None = None,
    tikhonov: Array | None = None,
) -> tuple[Array, int]:
    """Minimise |X w - y|^2 + alpha |G w|^2 for each target, with the shortest w among equals.

    `alphas` is a host vector with one value, or one a target. Returns w, with a column for each
    target, and the rank of the system that was solved.
    """
    device = device_of(summary.A)
    xp = device.xp
    A, B = (summary.A, summary.B) if fit_intercept else summary.with_mean_row()
    squares = summary.squares
    parts, targets, rank = [], [], 0
    for alpha in [0.0] if alphas is None else np.unique(alphas).tolist():
        chosen = np.flatnonzero(np.broadcast_to(alphas is None or alphas == alpha, B.shape[1]))
        rhs = B if len(chosen) == B.shape[1] else xp.take(B, device.put(chosen), axis=1)
        if alpha > 0 and tikhonov is None:
            w, rank = _ridge(device, A, rhs, alpha), A.shape[1]
        else:
            noise = column_noise(device, squares, summary.means, summary.n_rows, summary.rounding)
            system = A
            if alpha > 0 and tikhonov is not None:
                system, rhs = _stacked(device, A, rhs, alpha**0.5 * tikhonov)
                noise = noise + 1e-14 * xp.sqrt(alpha * row_squares(device, tikhonov.T))
            leeway = min(0.02, 1e-8 + 1e5 * float(xp.max(summary.rounding)))
            w, rank = _shortest_solution(device, system, rhs, noise, leeway)
        parts.append(w)
        targets.append(chosen)
    if len(parts) == 1:
        return parts[0], rank
    order = device.put(np.argsort(np.concatenate(targets)))
    return xp.take(xp.concat(parts, axis=1), order, axis=1), rank


def whitening(summary: Summary, fit_intercept: bool, penalty: float) -> Array:
    """T with T T' the inverse of X'X / weight + penalty, but for the null directions of X.

    Unlike a Gram matrix's factor, it tells nearly dependent columns from dependent ones.
    """
    device, root = device_of(summary.A), summary.means.weight**0.5
    A = summary.A if fit_intercept else summary.with_mean_row()[0]
    if penalty > 0:
        ridge = diagonal_matrix(device, device.full(A.shape[1], penalty**0.5))
        stack = device.xp.concat([A / root, ridge])
        return invert_triangular(device, qr_reduce(device, stack, stack[:, :1])[0])
    if A.shape[0] == 0:
        return device.full((A.shape[1], 1), 0.0)
    noise = column_noise(device, summary.squares, summary.means, summary.n_rows, summary.rounding)
    identity = diagonal_matrix(device, device.full(A.shape[0], root))
    return _shortest_solution(device, A, identity, noise, 1e-3)[0]


def _stacked(device: Device, A: Array, B: Array, penalty: Array) -> tuple[Array, Array]:
    zeros = device.full((penalty.shape[0], B.shape[1]), 0.0)
    return device.xp.concat([A, penalty]), device.xp.concat([B, zeros])


def _ridge(device: Device, A: Array, B: Array, alpha: float) -> Array:
    height, width = A.shape
    if height == 0:
        return device.full((width, B.shape[1]), 0.0)
    wide = 2 * height <= width
    gram = plus_diagonal(device, gram_matrix(device, A.T if wide else A), alpha)
    if (factor := trusted_factor(device, gram)) is not None:
        return A.T @ factor.solve(B) if wide else factor.solve(matmul(device, A.T, B))
    penalty = diagonal_matrix(device, device.full(gram.shape[0], alpha**0.5))
    if wide:
        # With the residual over root alpha as more unknowns, ridge asks for the shortest solution.
        return _shortest_exact(device, device.xp.concat([A, penalty], axis=1), B)[:width, :]
    return solve_triangular(device, *qr_reduce(device, *_stacked(device, A, B, penalty)))


def _shortest_solution(
    device: Device, A: Array, B: Array, noise: Array, leeway: float
) -> tuple[Array, int]:
    """A direction v is null where `|A v| <= |noise * v|`: the data cannot tell it from zero."""
    xp, width = device.xp, A.shape[1]
    squares = row_squares(device, A.T)
    live = xp.nonzero(squares > noise**2)[0]
    # A factorisation's errors add up over the rows, and do not cancel where most values are equal.
    noise = noise + 2 * A.shape[0] * EPSILON_64 * xp.sqrt(squares)
    if live.shape[0] == 0:
        return device.full((width, B.shape[1]), 0.0), 0
    if live.shape[0] < width:
        A, noise = xp.take(A, live, axis=1), device.take_rows(noise, live)
    solution = _full_rank_solution(device, A, B, noise)
    if solution is None:
        w, rank = _pivoted_solution(to_host(A), to_host(B), to_host(noise), leeway)
        return placed(device, device.put(w), live, width), rank
    return placed(device, solution, live, width), min(A.shape)


def _full_rank_solution(device: Device, A: Array, B: Array, noise: Array) -> Array | None:
    """The quick route, for a large system whose columns or rows are clearly independent."""
    xp, (height, width) = device.xp, A.shape
    if height * width * min(height, width) <= SMALL_PROBLEM // 8:
        return None
    if height >= width:
        factor = trusted_factor(device, gram_matrix(device, A))
        clear = factor is not None and float(factor.sensitivity @ noise**2) < 1
        return factor.solve(matmul(device, A.T, B)) if factor and clear else None
    squares = row_squares(device, A.T)
    if 2 * height > width and float(xp.max(squares) / xp.min(squares)) > 4e8:
        # The rounding of a large column could stand in for a tiny one: see `_pivoted_solution`.
        return None
    # One round of refinement wins back what a larger inflation loses.
    factor = trusted_factor(device, gram_matrix(device, A.T), 1000 * MOST_INFLATION)
    if factor and float(xp.sum(factor.sensitivity) * xp.max(noise) ** 2) < 1:
        w = A.T @ factor.solve(B)
        return w + A.T @ factor.solve(B - A @ w)
    return None


def _pivoted_solution(A: Array, B: Array, noise: Array, leeway: float) -> tuple[Array, int]:
    """Pick independent columns by pivoted QR, and write the others in terms of them.

    Shortening the solution may change the fitted values by the fraction `leeway`.
    """
    R, rotated, order = pivoted_qr_reduce(A / noise, B)
    noise = noise[order, None]
    rank = max(1, _leading(np.abs(R.diagonal()) > 1))
    inverse = np.triu(invert_triangular(HOST, R[:rank, :rank]))
    # Column j of the inverse is the direction that pivot j measures, over that pivot.
    rank = max(1, _leading(row_squares(HOST, inverse.T) < 1))
    inverse, fitted = inverse[:rank, :rank], rotated[:rank]
    solved = solve_triangular(HOST, R[:rank, :rank], np.hstack([fitted, R[:rank, rank:]]))
    basic, recipes = solved[:, : B.shape[1]], solved[:, B.shape[1] :]
    if rank == len(order):
        return (basic / noise)[np.argsort(order)], rank

    # An ingredient no larger than its own error is none. Left in, it would let the search for
    # the shortest w trade a huge coefficient of a tiny column against an unrelated dependence.
    error = np.sqrt(row_squares(HOST, inverse)[:, None] * (1 + row_squares(HOST, recipes.T)))
    clean = recipes * (np.abs(recipes) > np.minimum(error, 1e-3 * np.abs(recipes).max(axis=0)))
    w = _shortened(basic / noise[:rank], clean * noise[rank:].T / noise[:rank])
    change = R[:, :rank] @ (w[:rank] * noise[:rank] - basic) + R[:, rank:] @ (w * noise)[rank:]
    allowed = 4 * np.linalg.norm(basic, axis=0) + leeway * np.linalg.norm(fitted, axis=0)
    if (spoiled := ~(np.linalg.norm(change, axis=0) <= allowed)).any():
        # Between columns of very different sizes, the shortest w leans on their rounding.
        # The shortest in units of each column's size cannot.
        w[:, spoiled] = _shortened(basic[:, spoiled], recipes) / noise
    return w[np.argsort(order)], rank


def _shortened(basic: Array, recipes: Array) -> Array:
    """The shortest w with `[I, recipes] @ w == basic`."""
    w = np.concatenate([basic, np.zeros((recipes.shape[1], basic.shape[1]))])
    if len(used := np.flatnonzero(recipes.any(axis=1))):
        shared = np.concatenate([used, np.arange(len(basic), len(w))])
        w[shared] = _shortest_exact(HOST, np.hstack([np.eye(len(used)), recipes[used]]), w[used])
    return w


def _leading(flags: Array) -> int:
    return len(flags) if flags.all() else int(flags.argmin())


def _shortest_exact(device: Device, M: Array, B: Array) -> Array:
    """The shortest w with `M @ w == B`, for M with independent rows."""
    xp = device.xp
    # Householder QR keeps the digits of small rows only if the large ones come first.
    order = xp.argsort(-row_squares(device, M.T))
    Q, R = qr(device, device.take_rows(M.T, order))
    return device.take_rows(Q @ solve_triangular(device, R, B, transposed=True), xp.argsort(order))
