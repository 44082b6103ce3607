"""Ridge regression's errors on held-out rows, for many alphas at the price of one."""

from dataclasses import replace
from typing import NamedTuple

from anyfit._backend import Array, Device, clip, column_sums, map_reduce, matmul, row_squares
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.moments import target_moments
from anyfit._solvers.scatter import Means, deviations
from anyfit._solvers.spectrum import Spectrum
from anyfit._solvers.summary import Summary, summarise
from anyfit.linear.wide_ridge import WideRidge


class Errors(NamedTuple):
    """Weighted means over held-out rows, with a row for each alpha and a column for each target."""

    squared_error: Array
    #: Of the centred predictions: their products with the targets, and their squares.
    product: Array
    square: Array
    #: The variance of each target.
    spread: Array


def centre_of(summary: Summary, fit_intercept: bool) -> Means:
    means, free = summary.means, float(fit_intercept)
    return replace(means, x=free * means.x, y=free * means.y)


def _spectrum(device: Device, summary: Summary, alphas: Array, fit_intercept: bool) -> Spectrum:
    system = (summary.A, summary.B) if fit_intercept else summary.with_mean_row()
    return Spectrum.of(device, *system, alphas.min())


def fold_errors(train: Rows, test: Rows, alphas: Array, fit_intercept: bool) -> Errors:
    """The held-out rows are summarised too, so that no prediction is ever formed."""
    device, xp = train.device, train.device.xp
    fitted, held = summarise(train, alphas.min()), summarise(replace(test, rounding=0.0))
    spectrum, centre = (
        _spectrum(device, fitted, alphas, fit_intercept),
        centre_of(fitted, fit_intercept),
    )
    spread, root = target_moments(test).variance[0, :], held.means.weight**0.5
    shrinkage = 1 / (spectrum.squares + device.put(alphas)[:, None])
    design, targets = matmul(device, held.A, spectrum.directions) / root, held.B / root
    bias = shrinkage * ((held.means.x - centre.x) @ spectrum.directions) @ spectrum.pulls
    bias = bias - (held.means.y - centre.y)
    product = shrinkage @ (spectrum.pulls * matmul(device, design.T, targets))

    # The one large product is in the data's precision, with each target scaled to size one.
    dtype = xp.float64 if device.profile.float32_operand_error else train.dtype
    lengths = xp.sqrt(spectrum.squares + float(alphas.min()))
    scaled = spectrum.pulls / lengths[:, None]
    unit = xp.sqrt(row_squares(device, scaled.T) + spread)
    unit = xp.where(unit > 0, unit, 1.0)
    pulls, narrow_targets = device.cast(scaled / unit, dtype), device.cast(targets / unit, dtype)
    shrinkage = shrinkage * lengths

    def of_alpha(number: int) -> list[Array]:
        predicted = device.cast(design * shrinkage[number, :], dtype) @ pulls
        square = row_squares(device, predicted.T)
        predicted -= narrow_targets
        return [xp.stack([square, row_squares(device, predicted.T)])]

    sums = device.float64(xp.stack(map_reduce(device, of_alpha, range(len(alphas))))) * unit**2
    unreachable = clip(device, spread - row_squares(device, targets.T), 0.0)
    return Errors(sums[:, 1, :] + unreachable + bias**2, product, sums[:, 0, :], spread)


def left_out_errors(rows: Rows, summary: Summary, alphas: Array, fit_intercept: bool) -> Errors:
    """A row's error when it is left out is its residual over one less its leverage."""
    device, xp, total = rows.device, rows.device.xp, rows.total_weight
    if rows.n_rows < 2:
        raise ValueError("Leaving one row out needs at least two, and n_samples=1.")
    spectrum, centre = (
        _spectrum(device, summary, alphas, fit_intercept),
        centre_of(summary, fit_intercept),
    )
    squares = spectrum.squares
    # Where the fit can pass through every row, the unpenalised parts are exactly zero.
    live = squares > 1e-20 * xp.max(squares)
    exact = int(xp.count_nonzero(live)) + fit_intercept >= rows.n_rows

    def sums(block: Block) -> Array:
        X, y = deviations(block, centre)
        P, weight = (
            matmul(device, X, spectrum.directions),
            block.weighted(device.full(X.shape[0], 1.0)),
        )
        roots = xp.sqrt(weight)
        truth = y + roots[:, None] * (centre.y - summary.means.y)
        squared, parts = P * P, []
        for alpha in alphas.tolist():
            shares = 1 / (squares + alpha)
            shares = xp.where(live, alpha / squares * shares, 0.0) if exact else shares
            residual, slack = P @ (shares[:, None] * spectrum.pulls), squared @ shares
            if not exact:
                residual, slack = y - residual, 1 - float(fit_intercept) * weight / total - slack
            parts.append(
                _sums(device, residual / clip(device, slack, 1e-300)[:, None], truth, roots)
            )
        return xp.stack(parts, axis=1)

    return _from_sums(
        rows,
        rows.reduce(sums, height=rows.block_height(4 * (rows.y.shape[1] + rows.n_columns), 256)),
    )


def wide_left_out_errors(rows: Rows, wide: WideRidge, alphas: Array) -> Errors | None:
    """`left_out_errors`, from the products of the rows; None where those will not do."""
    device, parts = rows.device, []
    roots = device.full(rows.n_rows, 1.0) if rows.weight is None else device.xp.sqrt(rows.weight)
    truth = roots[:, None] * (rows.y - target_moments(rows).mean)
    for alpha in alphas.tolist():
        if (errors := wide.left_out_errors(alpha)) is None:
            return None
        parts.append(_sums(device, roots[:, None] * errors, truth, roots))
    return _from_sums(rows, device.xp.stack(parts, axis=1))


def _sums(device: Device, errors: Array, truth: Array, roots: Array) -> Array:
    """From errors and centred targets, each row times the root of its weight."""
    return device.xp.stack(
        [row_squares(device, errors.T), column_sums(device, errors * truth), roots @ errors]
    )


def _from_sums(rows: Rows, sums: Array) -> Errors:
    xp = rows.device.xp
    error, overlap, mean = xp.unstack(sums / rows.total_weight)
    spread = target_moments(rows).variance[0, :]
    return Errors(
        error,
        spread - overlap,
        clip(rows.device, spread - 2 * overlap + error - mean**2, 0.0),
        spread,
    )
