import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import anyfit
from tests.cases import each

DESCENDERS = [anyfit.LinearRegressionGD(), anyfit.SGDRegressor(random_state=0)]


def houses(n_rows=200, noise=0.0):
    rng = np.random.default_rng(0)
    area = rng.uniform(50, 250, n_rows)
    X = np.c_[area, np.round(area / 50 + rng.random(n_rows)), 1.7e9 + rng.integers(0, 1e6, n_rows)]
    return X, (X - [0, 0, 1.7e9]) @ [3, 10, 1e-4] + 20 + noise * rng.normal(size=n_rows)


def plain_steps(X, y, rate, n_steps, batch_size, free=True, alpha=0.0):
    w, b, history = np.zeros(X.shape[1]), 0.0, []
    for _ in range(n_steps):
        history.append(np.mean((X @ w + b - y) ** 2) + alpha * w @ w)
        for start in range(0, len(X), batch_size):
            A, target = X[start : start + batch_size], y[start : start + batch_size]
            errors = A @ w + b - target
            w, b = w - rate * (errors @ A / len(A) + alpha * w), b - free * rate * errors.mean()
    return w, b, history


@pytest.mark.parametrize("shape", [(70, 3), (10, 40)])
@pytest.mark.parametrize("free", [True, False])
def test_fixed_steps_are_the_textbook_ones(backend, shape, free):
    rng = np.random.default_rng(0)
    X, y = rng.normal(0.3, 1, shape), rng.normal(2, 1, shape[0])
    options = {"learning_rate": 0.02, "n_iterations": 25, "fit_intercept": free}
    for model, batch_size, alpha in [
        (anyfit.LinearRegressionGD(**options), len(X), 0),
        (anyfit.SGDRegressor(**options, shuffle=False, batch_size=8, alpha=0.1), 8, 0.1),
    ]:
        backend.fit(backend.fit(model, X, y), X, y)
        w, b, history = plain_steps(X, y, 0.02, 25, batch_size, free, alpha)
        assert_allclose(backend.get(model.weights), w)
        assert model.bias == pytest.approx(b)
        assert_allclose(model.loss_history, history)


@each(DESCENDERS)
@pytest.mark.parametrize("noise", [0, 30])
def test_defaults_converge_on_raw_columns(backend, model, noise):
    X, y = houses(noise=noise)
    best = np.mean((anyfit.LinearRegression().fit(X, y).predict(X) - y) ** 2)
    error = np.mean((backend.predict(clone(model), X, y) - y) ** 2)
    assert error <= best * (1 + 2 * model.tol) + 2 * model.tol**2 * y.var()


@each(DESCENDERS)
@pytest.mark.parametrize("kind", ["outlier", "weights", "dependent", "wide", "constant", "origin"])
def test_defaults_converge_on_awkward_data(backend, model, kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 2100) if kind == "wide" else (400, 4))
    X[0] *= 1e4 if kind == "outlier" else 1
    X[:, 3] = X[:, 0] + X[:, 1] if kind == "dependent" else X[:, 3] + 50
    y = np.full(len(X), 0.1) if kind == "constant" else X[:, :3].sum(1) + rng.normal(size=len(X))
    weight = rng.lognormal(0, 2 * (kind == "weights"), len(X))
    model = clone(model).set_params(fit_intercept=kind != "origin")
    exact = anyfit.LinearRegression(fit_intercept=kind != "origin").fit(X, y, weight)
    errors = [backend.predict(model, X, y, sample_weight=weight) - y, exact.predict(X) - y]
    error, best = (np.average(e**2, weights=weight) for e in errors)
    assert error <= 1.04 * best + 1e-4 * y.var() + 1e-20


@each(DESCENDERS)
def test_divergence_is_an_error_and_a_crawl_is_a_warning(backend, model):
    X, y = houses()
    for n_iterations in (None, 3):
        diverging = clone(model).set_params(learning_rate=0.01, n_iterations=n_iterations)
        with pytest.raises(ValueError, match=r"diverged.* Lower learning_rate"):
            backend.fit(diverging, X[:, :2], y)
    with pytest.warns(ConvergenceWarning, match="learning_rate"):
        backend.fit(clone(model).set_params(learning_rate=1e-12, max_iter=20), X[:, :2], y)


@each(DESCENDERS)
def test_a_fixed_step_stops_at_tol(backend, model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = X @ [1, 2, 3] + rng.normal(size=300)
    model = backend.fit(clone(model).set_params(learning_rate=0.1), X, y)
    assert model.n_iter_ < 200
    assert_allclose(backend.get(model.coef_), anyfit.LinearRegression().fit(X, y).coef_, atol=0.15)


@each(DESCENDERS)
def test_the_signal_may_be_the_gap_between_two_timestamps(backend, model):
    start, duration = np.random.default_rng(0).uniform(0, [[3e7], [5]], (2, 2000))
    X = 1.7e9 + np.c_[start, start + duration]
    assert_allclose(backend.predict(clone(model), X, duration), duration, atol=0.01)


@each(DESCENDERS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_rounding_is_not_learned_from(backend, model, dtype):
    rng = np.random.default_rng(0)
    celsius, shares = rng.uniform(15, 25, 500), rng.dirichlet([1, 1, 1], 500).astype(dtype)
    X = np.c_[celsius, celsius + 273.15, shares.sum(axis=1)].astype(dtype)
    model = backend.fit(clone(model), X, 2 * celsius + rng.normal(size=500))
    assert_allclose(backend.get(model.coef_), [1, 1, 0], atol=0.05)


def test_sgd_penalty_is_ridge(backend):
    X, y = houses(noise=30)
    model = anyfit.SGDRegressor(alpha=2.0, tol=1e-6, random_state=0)
    expected = anyfit.Ridge(2.0 * len(X)).fit(X, y).predict(X)
    assert_allclose(backend.predict(model, X, y), expected, atol=0.3)


@pytest.mark.parametrize("batch", [1, 50])
def test_sgd_learns_a_stream_of_raw_rows(backend, batch):
    X, y = houses(300, noise=10)
    model = anyfit.SGDRegressor(random_state=0)
    for start in range(0, 300, batch):
        model.partial_fit(backend.put(X[start : start + batch]), y[start : start + batch])
    assert model.score(X, y) > anyfit.LinearRegression().fit(X, y).score(X, y) - 0.002
    assert len(model.loss_history) == 300 // batch


def test_partial_fit_continues_a_fixed_step(backend):
    X, y = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40.0)
    model = anyfit.SGDRegressor(0.05, shuffle=False)
    for _ in range(3):
        model.partial_fit(backend.put(X), y)
    assert_allclose(backend.get(model.coef_), plain_steps(X, y, 0.05, 3, 32)[0])


def test_the_seed_decides_the_batches():
    X, y = houses(noise=30)
    first, again, other = (anyfit.SGDRegressor(random_state=s).fit(X, y).coef_ for s in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).all()


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("longest", [5, 100])
def test_an_exact_fit_does_not_chase_its_rounding(seed, longest):
    start, duration = np.random.default_rng(seed).uniform(0, [[3e7], [longest]], (2, 500))
    model = anyfit.LinearRegressionGD().fit(1.7e9 + np.c_[start, start + duration], duration)
    assert model.n_iter_ < 20
    assert_allclose(model.coef_, [-1, 1], atol=1e-6)
