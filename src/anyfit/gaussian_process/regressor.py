"""Gaussian process regression."""

import math
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from tqdm import tqdm

from anyfit._backend import Array, Cost, plus_diagonal, to_host
from anyfit._base import Regressor, rules
from anyfit._base.lazy import by_chunk
from anyfit._base.model import generator
from anyfit._inputs.arrays import read_floats, require_in_range
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.moments import target_moments
from anyfit._solvers.scales import bulk_scales, column_scales
from anyfit._solvers.stopping import Solution
from anyfit.gaussian_process.exact import Exact
from anyfit.gaussian_process.inducing import Inducing, choose_points
from anyfit.gaussian_process.learning import Learner, without_copies
from anyfit.gaussian_process.posterior import jittered_factor
from anyfit.gaussian_process.starts import about, fitted_to_spread, sharing_variance, with_variances
from anyfit.kernels import Kernel, Matern

# The length scales to start from, as shares of the distance between typical rows.
_REACHES = (1.0, 0.3, 0.1, 0.02)
# The search for a good start uses this many rows, whose exact likelihood costs milliseconds.
_SCOUTING_ROWS = 400
# With inducing points, the kernel is learned from this many rows, or twenty for each point.
_LEARNING_ROWS = 20_000


class GaussianProcessRegressor(Regressor):
    """y = mean(y) + f(x) + noise, where f is a Gaussian process whose kernel is learned.

    With no arguments it is a good model of raw data: a Matern 5/2 kernel whose variance, noise and
    length scale for each column maximise the marginal likelihood.

    Parameters
    ----------
    kernel : a kernel of `anyfit.kernels`, optional
        In the data's units. A term with no constant factor gets the variance of y as one.
    noise_std : float, optional
        The noise, in the unit of y: one place to start from, or with `optimizer=None` its value.
    alpha : float, default=1e-10
        A share of the variance of y that is added to each row's noise, and not to predictions.
    optimizer : "fmin_l_bfgs_b" or None, default="fmin_l_bfgs_b"
        None keeps the given values.
    n_restarts_optimizer : int, default=0
        Further starts, at random.
    n_inducing : int, optional
        Summarise the rows by this many of them. Time then grows as n m^2 instead of n^3, and memory
        not at all.
    max_iter : int, default=500
    random_state : int or NumPy generator, default=0
        For the inducing points and the restarts.
    verbose : bool, default=False
        Count the likelihood's evaluations.

    Attributes
    ----------
    kernel_, noise_std_ : the learned kernel and noise, in the data's units
    log_marginal_likelihood_value_ : float
        Of the standardised y. With inducing points, its lower bound.

    Examples
    --------
    >>> seconds = [[1.7e9 + 60 * i] for i in range(10)]
    >>> model = GaussianProcessRegressor().fit(seconds, [i * i for i in range(10)])
    >>> mean, std = model.predict([[1.7e9 + 270]], return_std=True)
    >>> mean.round(2), bool(std < 0.1)
    (array([20.25]), True)
    """

    _many_targets = False
    _rules: ClassVar = {
        "kernel": rules.NONE
        | rules.Rule("a kernel of anyfit.kernels", lambda k: isinstance(k, Kernel)),
        "noise_std": rules.NONE | rules.NON_NEGATIVE,
        "optimizer": rules.NONE | rules.one_of("fmin_l_bfgs_b"),
        "n_restarts_optimizer": rules.integer(0),
        "n_inducing": rules.NONE | rules.integer(1),
    }

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        noise_std: float | None = None,
        alpha: float = 1e-10,
        optimizer: str | None = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        n_inducing: int | None = None,
        max_iter: int = 500,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, y_err: Any = None) -> Self:
        """Fit to the rows of X and their targets y.

        `y_err` is the standard deviation of each target's known error, or one for all. It comes on
        top of the learned noise.
        """
        return self._train(X, y, y_err=y_err)

    def _fits_on_host(self, n_rows: int, n_columns: int) -> bool:
        """By the cost of one evaluation of the likelihood, with its share of the preparations."""
        width = min(self.n_inducing or n_rows, n_rows)
        entries, learns = n_rows * width, self.optimizer is not None
        # A factorisation's steps follow one another, at about a launch for every five rows.
        launches = (65 if learns else 250) + width / 5
        if self.n_inducing:
            launches += 180 + width if learns else 14 * width
        flops = entries * (width * (8 if self.n_inducing else 1.5) + 6 * n_columns)
        share = 1.0 if learns else 0.4
        cost = Cost(launches, 480 * entries * share, 0, flops * share, waits=launches / 16)
        return self._device.host_is_quicker(cost, 8 * n_rows * n_columns / (50 if learns else 1))

    def _with_targets(self, rows: Rows, y: Any, **options: Any) -> Rows:
        self._require_memory(rows)
        rows, device = super()._with_targets(rows, y), rows.device
        moments = target_moments(rows)
        self._level = float(moments.mean[0, 0])
        # A constant target is measured against its own size.
        self._variance = float(moments.variance[0, 0]) or self._level**2 or 1.0
        errors = device.full(rows.n_rows, 0.0)
        if options["y_err"] is not None:
            given = device.float64(read_floats(options["y_err"], "y_err", device))
            if tuple(given.shape) not in ((), (rows.n_rows,)) or float(device.xp.min(given)) < 0:
                raise ValueError(
                    f"y_err must be one number of at least 0, or {rows.n_rows} of them."
                )
            errors = errors + given
        known = errors**2 + max(float(self.alpha), 1e-300) * self._variance
        return replace(
            rows, y=device.xp.stack([device.float64(rows.y[:, 0]) - self._level, known], axis=1)
        )

    def _require_memory(self, rows: Rows) -> None:
        if self.n_inducing is None:
            job, size = f"An exact Gaussian process on {rows.n_rows:,} rows", 3.0 * rows.n_rows**2
            remedy = "Set n_inducing, to 500 say, for an approximation that takes any number."
        else:
            job, remedy = f"n_inducing={self.n_inducing}", "Lower n_inducing."
            size = 16.0 * min(self.n_inducing, rows.n_rows) ** 2
        rows.device.require_bytes(8 * size, job, remedy)

    def _fit(self, rows: Rows) -> None:
        bulk, rng = bulk_scales(rows, column_scales(rows)), generator(self.random_state)
        centre, spread = bulk.centre, to_host(bulk.variance) ** 0.5
        kernel = self.kernel or fitted_to_spread(
            Matern([1.0] * rows.n_columns, nu=2.5), spread, 1.0
        )
        kernel, noise = with_variances(kernel, self._variance), float(self.noise_std or 0) ** 2

        def process_on(rows: Rows, kernel: Kernel) -> Exact | Inducing:
            if self.n_inducing is None:
                return Exact(rows, centre)
            pool = rows.in_float64().sample(max(2000, 8 * self.n_inducing)).block().X
            points = choose_points(rows.device, kernel, pool, centre, self.n_inducing, rng)
            return Inducing(rows, centre, points)

        self.n_iter_ = 1
        if self.optimizer is not None:
            kernel = about(kernel, centre)
            with tqdm(desc=type(self).__name__, unit="evaluation", disable=not self.verbose) as bar:
                starts = self._starts(rows, kernel, noise, centre, spread)
                # The bound divides what the points leave unexplained by the noise.
                least = 1e-10 if self.n_inducing is None else 1e-6
                noises = least * self._variance, 10 * self._variance
                learner = Learner.around(kernel, starts, noises, self.max_iter, bar.update)
                kernel, noise = self._learn(learner, rows, centre, starts, process_on, rng)
        self._posterior = process_on(rows, kernel).posterior(kernel, noise)
        self.kernel_, self.noise_std_ = kernel, noise**0.5
        in_units = self._posterior.log_likelihood
        self.log_marginal_likelihood_value_ = in_units + rows.n_rows * math.log(self._variance) / 2

    def _starts(
        self, rows: Rows, kernel: Kernel, noise: float, centre: Array, spread: Array
    ) -> list[Array]:
        """Starts made from the data, and then the user's own."""
        device, X = rows.device, rows.in_float64().sample(256).block().X
        made = (fitted_to_spread(kernel, spread, reach) for reach in _REACHES)
        kernels = [sharing_variance(device, one, X, centre, self._variance) for one in made]
        starts = [
            np.append(one.log_parameters(), math.log(0.1 * self._variance)) for one in kernels
        ]
        if self.kernel is not None or noise:
            starts.append(
                np.append(kernel.log_parameters(), math.log(noise or 0.1 * self._variance))
            )
        return starts

    def _learn(
        self,
        learner: Learner,
        rows: Rows,
        centre: Array,
        starts: list[Array],
        process_on: Any,
        rng: np.random.Generator,
    ) -> tuple[Kernel, float]:
        """Climb on a few rows from several starts, and then on all from the best point so far."""
        if self.n_inducing is not None:
            rows = rows.sample(max(_LEARNING_ROWS, 20 * self.n_inducing))
        rows = without_copies(rows)
        scout = Exact(rows.sample(_SCOUTING_ROWS), centre)
        draws = starts[0] + rng.normal(0, 1.5, (self.n_restarts_optimizer, len(starts[0])))
        peaks = [
            learner.climb(scout, start, 1e-5).x
            for start in [*learner.ranked(scout, starts)[:2], *draws]
        ]
        best = scouted = learner.ranked(scout, peaks)[0]
        if rows.n_rows > _SCOUTING_ROWS:
            # A few rows can miss fine structure, so the short starts are heard again.
            process = process_on(rows, learner.unpack(starts[-1])[0])
            best = learner.ranked(process, [best, *starts[1:]])[0]
        result = learner.climb(process_on(rows, learner.unpack(best)[0]), best, 1e-6)
        trouble = None
        if result.nit >= self.max_iter:
            trouble = f"did not converge in max_iter={self.max_iter} steps. Raise max_iter."
        elif (
            self.n_inducing
            and math.exp(result.x[-1]) > 2 * math.exp(scouted[-1]) + self._variance / 20
        ):
            trouble = "takes much of the signal for noise. Raise n_inducing."
        Solution(result.x, [], trouble).warn(type(self).__name__)
        self.n_iter_ = max(1, result.nit)
        return learner.unpack(result.x)

    @by_chunk
    def predict(
        self, X: Any, return_std: bool = False, return_cov: bool = False, include_noise: bool = True
    ) -> Any:
        """The mean at each row of X, and on request the standard deviations or the covariance.

        These are of a new measurement, or with `include_noise=False` of the function behind it.
        """
        if return_std and return_cov:
            raise ValueError("Ask for return_std or for return_cov, not both.")
        with self._query(X) as (rows, user_device):
            device, xp, posterior = rows.device, rows.device.xp, self._posterior
            noise = self.noise_std_**2 * bool(include_noise)

            def of_block(block: Block) -> Array:
                if not return_std:
                    return posterior.mean(device, block.X)[:, None]
                mean, variance = posterior.mean_and_variance(device, block.X)
                return xp.stack([mean, xp.sqrt(variance + noise)], axis=1)

            if return_cov:
                mean, spread = self._joint(rows, noise)
            else:
                both = rows.answer(
                    of_block, 4 * posterior.points.shape[0], 512 if return_std else 32
                )
                mean, spread = both[:, 0], both[:, -1]
            mean, spread = (
                user_device.put(self._finished(rows, a)) for a in (mean + self._level, spread)
            )
            return (mean, spread) if return_std or return_cov else mean

    def _delayed_answers(
        self,
        answer: Any,
        blocks: list[Any],
        return_std: bool = False,
        return_cov: bool = False,
        *_: Any,
        **__: Any,
    ) -> list[Any]:
        if return_cov:
            raise ValueError(
                "A covariance joins all rows, so X cannot be a Dask array. Use return_std."
            )
        return super()._delayed_answers(answer, blocks)

    def sample_y(
        self, X: Any, n_samples: int = 1, random_state: Any = 0, include_noise: bool = True
    ) -> Array:
        """Joint draws at the rows of X, with shape (n_rows, n_samples)."""
        rules.integer(1).check("n_samples", n_samples)
        with self._query(X) as (rows, user_device):
            device = rows.device
            mean, covariance = self._joint(rows, self.noise_std_**2 * bool(include_noise))
            # The covariance is a difference, so its rounding is that of the prior.
            prior = self.kernel_.diagonal(device, self._posterior.points)
            scale = float(device.xp.max(prior)) or self._variance
            R = jittered_factor(device, plus_diagonal(device, covariance, 1e-12 * scale), scale)
            draws = device.put(generator(random_state).standard_normal((rows.n_rows, n_samples)))
            return user_device.put(
                self._finished(rows, (mean + self._level)[:, None] + R.T @ draws)
            )

    def _joint(self, rows: Rows, noise: float) -> tuple[Array, Array]:
        device = rows.device
        needed = 32.0 * rows.n_rows * (rows.n_rows + self._posterior.points.shape[0])
        device.require_bytes(needed, f"The covariance of {rows.n_rows:,} rows", "Use return_std.")
        rows.require_finite()
        mean, covariance = self._posterior.mean_and_covariance(device, rows.block().X)
        return mean, plus_diagonal(device, covariance, noise)

    def _finished(self, rows: Rows, values: Array) -> Array:
        return require_in_range(rows.device, rows.device.copy(self._as_answer(rows, values)))
