"""Squared error on a few rows that stand for all, so that a step costs d^2 instead of n d."""

from dataclasses import replace

from anyfit._backend import Array
from anyfit._inputs.rows import Rows
from anyfit._solvers.moments import target_moments
from anyfit._solvers.summary import summarise


class CompressedSquares:
    """Half the mean squared error of one target, with the same parameters as `LinearObjective`."""

    def __init__(self, rows: Rows, fit_intercept: bool) -> None:
        device, xp = rows.device, rows.device.xp
        # Descent follows the values as given, so nothing is put down to their rounding.
        summary = summarise(replace(rows, rounding=0.0))
        A, B = (part / rows.total_weight**0.5 for part in summary.with_mean_row())
        ones = device.full((A.shape[0], 1), 0.0)
        ones[-1, 0] = float(fit_intercept)
        self.design = xp.concat([A, ones], axis=1)
        self.transposed, self.target = device.copy(self.design.T), B.T
        variance = target_moments(rows).variance
        explained = xp.sum(summary.B**2) / rows.total_weight
        self.unexplained = max(0.0, float(variance[0, 0] - explained))

    def __call__(self, params: Array) -> tuple[float, Array]:
        residual = params @ self.transposed - self.target
        flat = residual[0, :]
        return (float(flat @ flat) + self.unexplained) / 2, residual @ self.design
