"""What `Ridge` and `RidgeCV` do where columns far outnumber rows."""

from dataclasses import replace

import numpy as np

from anyfit._backend import Array
from anyfit._inputs.rows import Rows
from anyfit._solvers.dual_ridge import DualRidge
from anyfit._solvers.row_space import RowSpace
from anyfit._solvers.scales import column_scales, origin_for


class WideRidge:
    """Each method gives None where only a factorisation of the rows themselves keeps the digits."""

    def __init__(self, rows: Rows, fit_intercept: bool) -> None:
        self.fit_intercept = fit_intercept
        # Any origin gives the same plane, so a few rows are enough to choose a good one.
        few = rows.sample(rows.sample_size)
        self.origin = origin_for(few, column_scales(few)) if fit_intercept else None
        if self.origin is not None:
            rows = rows.converted(lambda X: X - self.origin)
        self.level = float(fit_intercept) * rows.device.float64(rows.y[0, :])
        self.y, self.wide = rows.y - self.level, RowSpace(replace(rows, y=None))

    def left_out_errors(self, alpha: float) -> Array | None:
        dual = DualRidge.of(self.wide, alpha, self.fit_intercept)
        return None if dual is None else dual.left_out_errors(self.y)

    def plane(self, alphas: Array) -> tuple[Array, Array, Array | None] | None:
        """The slopes, the level and the origin, for one alpha or for one a target."""
        device, xp = self.wide.device, self.wide.device.xp
        alphas, parts = np.broadcast_to(alphas, self.y.shape[1]), []
        for alpha in np.unique(alphas).tolist():
            if (dual := DualRidge.of(self.wide, alpha, self.fit_intercept)) is None:
                return None
            chosen = device.put(np.flatnonzero(alphas == alpha))
            parts.append(dual.solve(xp.take(self.y, chosen, axis=1)))
        order = device.put(np.argsort(np.argsort(alphas, kind="stable")))
        W, level = (device.take_rows(xp.concat(part), order) for part in zip(*parts, strict=True))
        return W, level + self.level, self.origin
