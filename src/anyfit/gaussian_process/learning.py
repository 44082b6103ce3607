"""Maximising the marginal likelihood over the logarithms of the kernel's values and the noise."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.optimize

from anyfit._backend import Array, to_host
from anyfit._inputs.rows import Rows
from anyfit.gaussian_process.exact import Exact
from anyfit.gaussian_process.inducing import Inducing
from anyfit.kernels import Kernel

# How far a value may move from where the data alone would put it.
_REACH = math.log(1e5)


def without_copies(rows: Rows) -> Rows:
    """One of each row, if rows that share their X nearly always share their target too.

    Those are copies, not repeated measurements, and the likelihood would take their agreement for
    proof that there is no noise.
    """
    X, y = to_host(rows.in_float64().block().X), to_host(rows.y)[:, 0]
    _, firsts, groups, sizes = np.unique(X, True, True, True, axis=0)
    varied = np.bincount(groups, y != y[firsts][groups]) > 0
    if varied.sum() >= 0.2 * np.count_nonzero(sizes > 1):
        return rows
    kept = np.union1d(firsts, np.flatnonzero(varied[groups]))
    return rows.take(rows.device.put(kept))


@dataclass(frozen=True)
class Learner:
    """A point is the kernel's log parameters, and then the log of the noise variance."""

    template: Kernel
    #: The range of each coordinate.
    low: Array
    high: Array
    max_iter: int
    #: Called after each evaluation.
    report: Callable[[], object]

    @classmethod
    def around(
        cls,
        template: Kernel,
        points: Sequence[Array],
        noise: tuple[float, float],
        max_iter: int,
        report: Callable[[], object],
    ) -> "Learner":
        low, high = np.min(points, axis=0) - _REACH, np.max(points, axis=0) + _REACH
        low[-1], high[-1] = np.log(noise)
        return cls(template, low, high, max_iter, report)

    def unpack(self, point: Array) -> tuple[Kernel, float]:
        return self.template.with_log_parameters(point[:-1]), math.exp(point[-1])

    def ranked(self, process: Exact | Inducing, points: Sequence[Array]) -> list[Array]:
        """The points, likeliest first."""
        values = [process.posterior(*self.unpack(point)).log_likelihood for point in points]
        return [points[i] for i in np.argsort(np.negative(values), kind="stable")]

    def climb(
        self, process: Exact | Inducing, start: Array, tol: float
    ) -> scipy.optimize.OptimizeResult:
        """Stop once a step gains less than `tol`, in log likelihood a row."""
        n_rows, start = process.n_rows, np.clip(start, self.low, self.high)

        def evaluate(point: Array) -> tuple[float, Array]:
            value, gradient = process.value_and_gradient(*self.unpack(point))
            self.report()
            return value / n_rows, gradient / n_rows

        first = evaluate(start)
        # The optimiser's first step is the gradient itself, which must not fling it to a bound.
        scale = max(1.0, float(np.abs(first[1]).max()))

        def cost(point: Array) -> tuple[float, Array]:
            value, gradient = first if np.array_equal(point, start) else evaluate(point)
            # Measured from the start, so that the unit of y has no say in when to stop.
            return (first[0] - value) / scale, -gradient / scale

        limits = {"maxiter": self.max_iter, "ftol": tol / scale, "gtol": 10 * tol / scale}
        return scipy.optimize.minimize(
            cost,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=scipy.optimize.Bounds(self.low, self.high),
            options={**limits, "maxls": 8, "maxcor": 30},
        )
