"""Ridge on wide data: w = X'a, where (X X' + alpha / weight) a + b = y and sum(a) = 0."""

from dataclasses import dataclass

from anyfit._backend import Array
from anyfit._solvers.factors import Factor
from anyfit._solvers.row_space import RowSpace


@dataclass(frozen=True)
class DualRidge:
    wide: RowSpace
    #: alpha over each row's weight, as a column.
    diagonal: Array
    factor: Factor
    #: The solution for a target of ones, as a column; None with no intercept.
    even: Array | None

    @classmethod
    def of(cls, wide: RowSpace, alpha: float, fit_intercept: bool) -> "DualRidge | None":
        """None where the products of the rows lose digits that matter."""
        rows = wide.rows
        ones = rows.device.full((rows.n_rows, 1), 1.0)
        diagonal = alpha * (ones if rows.weight is None else 1 / rows.weight[:, None])
        if (factor := wide.factor(diagonal[:, 0])) is None:
            return None
        return cls(wide, diagonal, factor, factor.solve(ones) if fit_intercept else None)

    def _duals(self, y: Array) -> tuple[Array, Array]:
        xp = self.wide.device.xp
        if self.even is None:
            return self.factor.solve(y), xp.zeros_like(y[0, :])
        level = (self.even.T @ y)[0, :] / xp.sum(self.even)
        return self.factor.solve(y - level), level

    def solve(self, y: Array) -> tuple[Array, Array]:
        """W and b, a row and a value for each target, after one round of refinement on the rows."""
        duals, level = self._duals(y)
        W = self.wide.combine(duals.T)
        more, shift = self._duals(y - level - self.wide.times(W) - self.diagonal * duals)
        return W + self.wide.combine(more.T, self.wide.dtype), level + shift

    def left_out_errors(self, y: Array) -> Array | None:
        """Each row's error under the fit to the others; None if one row sets the intercept."""
        xp, whole = self.wide.device.xp, self.factor.sensitivity[:, None]
        slack = whole if self.even is None else whole - self.even**2 / xp.sum(self.even)
        least = 0.05 if self.factor.R.dtype == xp.float32 else 1e-5
        return self._duals(y)[0] / slack if bool(xp.all(slack > least * whole)) else None
