"""Mini-batch steps for squared error that need no tuning.

In whitened columns every direction has curvature one, so a step of 3 / t after t batches forgets
the start quickly and averages the noise as well as any schedule can.
"""

from dataclasses import dataclass, replace

import numpy as np

from anyfit._backend import Array
from anyfit._inputs.rows import Rows
from anyfit._solvers.descent import descend, run_epoch, whitened
from anyfit._solvers.least_squares import whitening
from anyfit._solvers.moments import Moments, column_moments, target_moments
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.stopping import Solution, Stopping
from anyfit._solvers.summary import Summary, summarise

# With more columns a whitening matrix costs more than it saves, and they are only standardised.
_MOST_WHITENED = 2048


@dataclass(frozen=True)
class Stream:
    """What is remembered of the rows so far."""

    columns: Moments
    target: Moments
    summary: Summary | None
    #: Rows visited, counting every epoch.
    n_visits: int = 0
    #: What is left of the largest step, after the epochs that it spoiled.
    caution: float = 1.0

    @classmethod
    def of(cls, rows: Rows, earlier: "Stream | None") -> "Stream":
        columns, target = column_moments(rows), target_moments(rows)
        summary = summarise(rows) if rows.n_columns <= _MOST_WHITENED else None
        if earlier is None:
            return cls(columns, target, summary)
        return replace(
            earlier,
            columns=earlier.columns + columns,
            target=earlier.target + target,
            summary=earlier.summary + summary if earlier.summary and summary else None,
        )

    @property
    def variance(self) -> Array:
        return self.columns.variance[0, :]


class WhitenedSteps:
    """The best plane passes through the means, so only its slopes are learned."""

    def __init__(
        self,
        objective: LinearObjective,
        stream: Stream,
        batch_size: int,
        rng: np.random.Generator | None,
    ) -> None:
        self.stream, self.batch_size, self.rng = stream, batch_size, rng
        free, rows = float(objective.fit_intercept), objective.rows
        mean, level = stream.columns.mean[0, :], stream.target.mean[0, :]
        self.centre = x, y = free * mean, free * level
        # Subtracting a float64 centre widens the block in the same pass.
        rows = replace(rows, y=rows.y - y).converted(lambda X: X - x)
        self.objective = replace(objective, rows=rows, fit_intercept=False)
        self.whitening = self._whitening(mean - x, objective.fit_intercept)

    def _whitening(self, offset: Array, centred: bool) -> Array:
        """A root of the inverse Hessian: a matrix, or a vector for its diagonal."""
        device, xp, penalty = (
            self.objective.device,
            self.objective.device.xp,
            self.objective.penalty,
        )
        if self.stream.summary is None:
            squares = self.stream.variance + offset**2
            root = xp.where(squares > 0, 1 / xp.sqrt(squares + penalty), 0.0)
        else:
            root = whitening(self.stream.summary, centred, penalty)
        return xp.concat([root, device.full((1, *root.shape[1:]), 0.0)])

    def descend(self, params: Array, stopping: Stopping, floor: float) -> Solution:
        xp = self.objective.device.xp

        def gap(_: Array, gradient: Array) -> float:
            return float(xp.sum(gradient * whitened(gradient, self.whitening))) / 2

        self.evaluated: tuple[Array, tuple[float, Array]] | None = None
        return descend(self._evaluate, self._epoch, gap, params, stopping, floor=floor, noisy=True)

    def _evaluate(self, params: Array) -> tuple[float, Array]:
        if self.evaluated is None or self.evaluated[0] is not params:
            self.evaluated = params, self.objective(params)
        return self.evaluated[1]

    def _epoch(self, params: Array, value: float, _: Array) -> Array:
        """One epoch, tried again with shorter steps while it makes the fit clearly worse."""
        n_rows, width = self.objective.rows.n_rows, self.objective.rows.n_columns
        full = self.whitening.ndim == 2
        sizes = np.diff(np.arange(0, n_rows, self.batch_size), append=n_rows)
        visits, caution = self.stream.n_visits + np.cumsum(sizes), self.stream.caution
        while caution > 1e-12:
            # A batch sees only some directions, and curves the more steeply along those.
            rates = caution * sizes / (sizes + width)
            rates = np.minimum(rates, 3 * sizes / visits) if full else rates
            result = run_epoch(
                self.objective, params, self.batch_size, self.rng, rates, self.whitening
            )
            reached = self._evaluate(result)[0]
            accepted = reached <= 2 * value
            if not accepted or (reached > value and not full):
                caution /= 2
            if accepted:
                self.stream = replace(self.stream, n_visits=int(visits[-1]), caution=caution)
                return result
        return params
