import tracemalloc

import numpy as np
import pytest
import sklearn.gaussian_process
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import kernels as reference
from sklearn.model_selection import KFold

from anyfit import GaussianProcessRegressor
from anyfit._inputs.rows import Rows
from anyfit.gaussian_process.exact import Exact
from anyfit.gaussian_process.inducing import Inducing
from anyfit.kernels import RBF, Linear, Matern, Periodic, Polynomial, RationalQuadratic
from tests.cases import column, public_data
from tests.optional import pd


def draw(n_rows, noise=0.2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, 2))
    return X, 50 + 7 * (np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 3 + noise * rng.normal(size=n_rows))


def mean_and_std(backend, model, X, **options):
    return map(backend.get, model.predict(backend.put(X), return_std=True, **options))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (RBF([0.7, 2]), reference.RBF([0.7, 2])),
        *((Matern(1.3, nu), reference.Matern(1.3, nu=nu)) for nu in (0.5, 1.5, 2.5)),
        (
            RationalQuadratic(0.8, 2) + Linear(),
            reference.RationalQuadratic(0.8, 2) + reference.DotProduct(0),
        ),
    ],
    ids=str,
)
def test_fixed_values_match_scikit_learn(backend, small_blocks, ours, theirs):
    (X, y), queries, errors = draw(130), draw(20, seed=1)[0], np.linspace(0.1, 1, 130)
    model = GaussianProcessRegressor(ours, noise_std=1.5, optimizer=None)
    backend.fit(model, X, y, y_err=errors)
    expected = sklearn.gaussian_process.GaussianProcessRegressor(
        theirs + reference.WhiteKernel(1.5**2 / y.var()),
        alpha=1e-10 + errors**2 / y.var(),
        optimizer=None,
        normalize_y=True,
    )
    with np.errstate(divide="ignore"):
        expected.fit(X, y)
    for options in ({"return_cov": True}, {"return_std": True}):
        results = zip(
            model.predict(backend.put(queries), **options),
            expected.predict(queries, **options),
            strict=True,
        )
        for result, wanted in results:
            assert_allclose(backend.get(result), wanted, rtol=0, atol=1e-8)
    assert model.log_marginal_likelihood_value_ == pytest.approx(
        expected.log_marginal_likelihood_value_, abs=1e-8
    )
    latent = list(mean_and_std(backend, model, queries, include_noise=False))[1]
    assert_allclose(latent**2 + 1.5**2, wanted**2)


@pytest.mark.parametrize(("inducing", "n_rows"), [(False, 40), (False, 150), (True, 150)])
@pytest.mark.parametrize(
    "kernel",
    [3 * Matern([0.7, 2], 2.5), 2 * RBF(0.9) * Periodic(1.5, period=3) + 0.5 * Polynomial(2, 0.3)],
    ids=str,
)
def test_the_likelihoods_gradient_matches_finite_differences(
    backend, small_blocks, inducing, n_rows, kernel
):
    device, (X, y) = backend.device.compute_device, draw(n_rows)
    known = np.c_[(y - 50) / 7, np.linspace(0, 0.1, n_rows)]
    rows, centre = (
        Rows(device, device.put(X), device.xp.float64, 2, device.put(known)),
        device.put(X[0]),
    )
    process = Inducing(rows, centre, device.put(X[:12])) if inducing else Exact(rows, centre)

    def at(point):
        return process.posterior(kernel.with_log_parameters(point[:-1]), float(np.exp(point[-1])))

    point = np.append(kernel.log_parameters(), np.log(0.2))
    steps = 1e-5 * np.eye(len(point))
    expected = [(at(point + s).log_likelihood - at(point - s).log_likelihood) / 2e-5 for s in steps]
    value, gradient = process.value_and_gradient(kernel, 0.2)
    assert value == pytest.approx(at(point).log_likelihood, rel=1e-9)
    assert_allclose(gradient, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("n_rows", [80, 450])
def test_learning_reaches_scikit_learns_likelihood_in_any_units(backend, n_rows):
    X, y = draw(n_rows)
    kernel = reference.ConstantKernel() * reference.RBF([1, 1]) + reference.WhiteKernel()
    expected = sklearn.gaussian_process.GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y)
    model = backend.fit(
        GaussianProcessRegressor(RBF([1, 1])), X * [1e5, 1e-9] + [1.7e9, 0], y * 1e-6
    )
    assert model.log_marginal_likelihood_value_ > expected.log_marginal_likelihood_value_ - 0.01
    learned = expected.kernel_.k1.k2.length_scale * [1e5, 1e-9]
    assert_allclose(model.kernel_.right.length_scale, learned, rtol=0.03)
    assert model.noise_std_ == pytest.approx(
        1e-6 * y.std() * expected.kernel_.k2.noise_level**0.5, rel=0.01
    )


def test_the_learned_values_reproduce_the_model(backend):
    X, y = draw(60)
    model = backend.fit(GaussianProcessRegressor(n_restarts_optimizer=1), X, y)
    again = GaussianProcessRegressor(model.kernel_, noise_std=model.noise_std_, optimizer=None)
    assert_allclose(again.fit(X, y).predict(X), backend.call(model.predict, X), rtol=1e-9)
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        backend.fit(GaussianProcessRegressor(max_iter=1), X, y)


def test_fine_structure_that_a_sample_misses():
    x = np.random.default_rng(0).uniform(0, 100, 900)
    model = GaussianProcessRegressor().fit(column(x), np.sin(4 * x) + np.sin(x) / 4)
    assert_allclose(
        model.predict(column([30.3, 61.7])),
        np.sin([121.2, 246.8]) + np.sin([30.3, 61.7]) / 4,
        atol=0.02,
    )


@pytest.mark.parametrize("n_inducing", [None, 40])
@pytest.mark.parametrize(("dtype", "start"), [("f4", 0), ("f8", 1.7e9)])
def test_duplicate_noise_free_points(backend, dtype, start, n_inducing):
    x, between = np.repeat(np.linspace(0, 6, 30), 2), np.linspace(0.5, 5.5, 23)
    model = GaussianProcessRegressor(n_inducing=n_inducing)
    backend.fit(model, column(start + x, dtype), np.sin(x).astype(dtype))
    mean, std = mean_and_std(backend, model, column(start + between, dtype))
    assert_allclose(mean, np.sin(between), atol=2e-3)
    assert ((std >= 0) & (std < 0.01)).all()


@pytest.mark.parametrize(
    "kernel", [Linear(), Polynomial(1), Linear() + Periodic(period=1)], ids=str
)
def test_a_trend_over_calendar_years(backend, kernel):
    years = 2000 + np.arange(40) * 0.7
    y = 2 * (years - 2000) + np.random.default_rng(0).normal(size=40) / 2
    predicted = backend.predict(GaussianProcessRegressor(kernel), column(years), y, column([2040]))
    assert_allclose(predicted, [80], atol=1.5)


def test_a_sentinel_does_not_flatten_its_column_and_too_few_points_warn():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 200)
    X, y = column(np.r_[999999, x[1:]]), np.sin(2 * x) + rng.normal(size=200) / 20
    assert GaussianProcessRegressor().fit(X, y).score(X[1:], y[1:]) > 0.99
    with pytest.warns(ConvergenceWarning, match="Raise n_inducing"):
        GaussianProcessRegressor(n_inducing=3).fit(column(x), y)


def test_constant_columns_and_targets(backend):
    X, y = draw(40)
    model = backend.fit(GaussianProcessRegressor(), np.c_[X, np.full(40, 0.1)], y)
    expected = GaussianProcessRegressor().fit(X, y).predict(X)
    assert_allclose(backend.call(model.predict, np.c_[X, np.full(40, 9.0)]), expected, atol=0.01)
    for count in (1, 40):
        assert_allclose(backend.predict(model, X[:count], np.full(count, 0.1), X), 0.1)


def test_samples_have_the_predicted_moments_and_repeat_on_every_backend(backend):
    (X, y), queries = draw(20), np.repeat(draw(3, seed=1)[0], 2, axis=0)
    model = GaussianProcessRegressor(RBF(), noise_std=1.0, optimizer=None).fit(X, y)
    moved = model.to(backend.library, backend.device_name)
    for include_noise in (True, False):
        draws = backend.call(moved.sample_y, queries, n_samples=20_000, include_noise=include_noise)
        mean, covariance = model.predict(queries, return_cov=True, include_noise=include_noise)
        assert_allclose(draws.mean(axis=1), mean, atol=0.15)
        assert_allclose(np.cov(draws), covariance, atol=0.04 * covariance.max())
        assert_allclose(
            draws, model.sample_y(queries, 20_000, include_noise=include_noise), atol=1e-4
        )


def test_inducing_points_approach_the_exact_process(backend):
    (X, y), queries = draw(300), draw(50, seed=1)[0]
    options = {"kernel": Matern(1.5, 2.5), "noise_std": 1.4, "optimizer": None}
    exact = GaussianProcessRegressor(**options).fit(X, y)
    errors, bounds = [], []
    for count in (10, 40, 120, 300):
        model = backend.fit(GaussianProcessRegressor(**options, n_inducing=count), X, y)
        ours = np.array([*mean_and_std(backend, model, queries)])
        errors.append(np.abs(ours - exact.predict(queries, return_std=True)).max())
        bounds.append(model.log_marginal_likelihood_value_)
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 1e-3
    assert bounds == sorted(bounds)
    assert -1e-2 < bounds[-1] - exact.log_marginal_likelihood_value_ <= 0


def test_a_million_rows_fit_in_bounded_memory_or_are_refused():
    X, y = draw(1_000_000)
    with pytest.raises(ValueError, match=r"would need .* GB.* n_inducing"):
        GaussianProcessRegressor().fit(X, y)
    tracemalloc.start()
    model = GaussianProcessRegressor(RBF([1, 1]), n_inducing=48).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # the kernel between rows and points alone would be 384 MB
    assert model.noise_std_ == pytest.approx(1.4, rel=0.03)
    assert model.score(*draw(500, noise=0, seed=1)) > 0.9995


def test_meuse_zinc_from_raw_coordinates(backend):
    table = pd.read_csv(public_data("meuse.csv"))
    X, y = table[["x", "y"]].to_numpy(), np.log(table["zinc"].to_numpy())
    mean, std = np.empty((2, len(y)))
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        model = backend.fit(GaussianProcessRegressor(), X[train], y[train])
        mean[test], std[test] = mean_and_std(backend, model, X[test])
    assert np.sqrt(np.mean((mean - y) ** 2)) <= 0.49
    assert 0.88 <= np.mean(np.abs(mean - y) < 1.96 * std) <= 0.99


@pytest.mark.parametrize("n_rows", [450, 500, 700])
def test_a_few_more_rows_than_are_scouted_do_not_hide_the_noise(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 10))
    y = X @ rng.normal(size=10) + 1.3 * rng.normal(size=n_rows)
    assert GaussianProcessRegressor().fit(X, y).noise_std_ == pytest.approx(1.3, rel=0.15)


def test_copies_of_rows_are_no_proof_of_no_noise(backend):
    X, y = draw(120)
    rows = np.r_[np.arange(120), np.arange(60)]
    once = GaussianProcessRegressor().fit(X, y).noise_std_
    model = backend.fit(GaussianProcessRegressor(), X[rows], y[rows])
    assert model.noise_std_ == pytest.approx(once, rel=0.02)


def test_repeated_measurements_that_often_agree_all_count():
    rng = np.random.default_rng(0)
    X = column(np.repeat(np.arange(8), 40))
    y = X[:, 0] + rng.choice([-1, 0, 1], len(X), p=[0.1, 0.8, 0.1])
    assert GaussianProcessRegressor().fit(X, y).noise_std_ == pytest.approx(0.2**0.5, rel=0.1)
