import re

import numpy as np
import pytest
import scipy.sparse
import sklearn.linear_model
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer

import anyfit
from tests.cases import column, public_data
from tests.optional import given, pd, seeds

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{i}" for i in range(1, 6)]
# Few rows are solved by QR and many through the Gram matrix, so faults are tried at both sizes.
sizes = pytest.mark.parametrize("n_rows", [60, 120_000])


def coefficients(backend, X, y, model=None, **named):
    return backend.get(backend.fit(model or anyfit.LinearRegression(), X, y, **named).coef_)


def test_textbook_values(backend):
    rng = np.random.RandomState(42)
    X = 2 * rng.rand(100, 1)
    y = 4 + 3 * X.ravel() + rng.randn(100)
    model = backend.fit(anyfit.LinearRegression(), X, y)
    assert_allclose(backend.get(model.weights), [2.77011339])
    assert model.bias == pytest.approx(4.21509616)
    assert model.score(backend.put(X), y) == pytest.approx(0.7693, abs=1e-4)
    with pytest.raises(AttributeError):
        model.weights = 0


@pytest.mark.parametrize("name", NIST)
def test_nist_certified_values_to_six_digits(backend, name):
    path = public_data(f"nist/{name}.dat")
    certified = [
        float(b) for b in re.findall(r"^\s+B\d+\s+(\S+)\s+\S+\s*$", path.read_text(), re.M)
    ]
    table = np.loadtxt(path, skiprows=60)
    y, x, free = table[:, 0], table[:, 1:], not name.startswith("NoInt")
    degree = 1 if name == "Longley" else len(certified) - free
    powers = x if name == "Longley" else x ** np.arange(1, degree + 1)
    for model, X in [
        (anyfit.LinearRegression(fit_intercept=free), powers),
        (anyfit.PolynomialRegression(degree, fit_intercept=free), x),
    ]:
        slopes = coefficients(backend, X, y, model)
        assert_allclose(np.r_[[model.bias] * free, slopes], certified, rtol=1e-6)


@given(seed=seeds)
def test_a_huge_residual_costs_no_digits(backend, seed):
    # The sixth difference of any quintic is zero, so this residual is orthogonal to all of them.
    rng, x = np.random.default_rng(seed), np.arange(21.0)
    residual = np.convolve(rng.integers(-(10**6), 10**6, 15), [1, -6, 15, -20, 15, -6, 1])
    order = rng.permutation(21)
    X = (x[:, None] ** np.arange(1, 6))[order]
    assert_allclose(coefficients(backend, X, X.sum(axis=1) + residual[order]), 1, rtol=1e-7)


@pytest.mark.parametrize("shape", [(50, 6), (8, 30), (30, 30), (9000, 40), (80, 300), (150, 200)])
@pytest.mark.parametrize("free", [True, False])
def test_matches_scikit_learn(backend, small_blocks, shape, free):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(1, 1, shape), rng.normal(size=(shape[0], 3))
    weight = rng.uniform(0.5, 2, shape[0])
    for name, options in [("LinearRegression", {}), ("Ridge", {"alpha": np.array([3, 0.1, 3])})]:
        ours = getattr(anyfit, name)(fit_intercept=free, **options)
        theirs = getattr(sklearn.linear_model, name)(fit_intercept=free, **options).fit(
            X, Y, weight
        )
        assert_allclose(
            coefficients(backend, X, Y, ours, sample_weight=weight), theirs.coef_, 0, 1e-8
        )
        assert_allclose(backend.get(ours.intercept_), theirs.intercept_, atol=1e-8)
        assert_allclose(backend.get(ours.weights), theirs.coef_.T, atol=1e-8)


@sizes
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_dummies_beside_a_tiny_and_a_constant_column(backend, n_rows, dtype):
    rng = np.random.default_rng(0)
    group, tiny = np.arange(n_rows) % 3, rng.integers(0, 9, n_rows) * 2.0**-40
    X = np.c_[np.eye(3)[group], tiny, np.full(n_rows, 0.1)].astype(dtype)
    model = anyfit.LinearRegression()
    slopes = coefficients(backend, X, np.array([2.0, 5, 11])[group] + 2.0**40 * tiny, model)
    assert_allclose(slopes, [-4, -1, 5, 2.0**40, 0], rtol=1e-6)
    assert (model.bias, model.rank_) == (pytest.approx(6, rel=1e-5), 3)


@sizes
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_one_temperature_in_three_scales(backend, n_rows, dtype):
    rng = np.random.default_rng(1)
    celsius = rng.uniform(15, 16, n_rows)
    y = 2 * celsius + rng.normal(size=n_rows)
    X = np.c_[celsius, celsius + 273.15, 1.8 * celsius + 32].astype(dtype)
    shares = np.array([1, 1, 1.8]) / 5.24
    expected = np.polyfit(celsius, y, 1)[0] * shares
    assert_allclose(coefficients(backend, X, y), expected, rtol=1e-6 if dtype == "f8" else 1e-4)


@pytest.mark.parametrize(("step", "degree"), [(1, 5), (1, 6), (86400, 3)])
def test_shortening_never_spoils_the_fit(backend, step, degree):
    rng = np.random.default_rng(0)
    years, groups = rng.integers(1990, 2025, 500), np.eye(3)[rng.integers(3, size=500)]
    y = ((years - 2005) / 10) ** 3 + groups[:, 0]
    inputs = np.c_[(step > 1) * 1.7e9 + step * years, groups]
    X = anyfit.PolynomialFeatures(degree).fit_transform(inputs)
    assert_allclose(backend.predict(anyfit.LinearRegression(), X, y), y, atol=0.02)


def test_a_frame_remembers_which_columns_were_float32():
    rng = np.random.default_rng(1)
    celsius, count = rng.uniform(15, 16, 50), rng.integers(0, 9, 50)
    frame = pd.DataFrame({"c": celsius, "k": celsius + 273.15}, dtype="f4").assign(n=count)
    model = anyfit.LinearRegression().fit(frame, 2 * celsius + count)
    assert_allclose(model.coef_, [1, 1, 1], rtol=1e-4)


@sizes
@pytest.mark.parametrize("gap", [1e-2, 1e-5, 1e-9])
def test_nearly_dependent_columns_are_not_dependent(backend, n_rows, gap):
    a, b, c = np.random.default_rng(0).normal(size=(3, n_rows))
    X = np.c_[a, a + gap * b, c]
    assert_allclose(coefficients(backend, X, X @ [1, 2, 3]), [1, 2, 3], rtol=1e-13 / gap + 1e-9)


@sizes
def test_prices_rates_and_timestamps(backend, n_rows):
    rng = np.random.default_rng(0)
    seconds = np.arange(n_rows) % 60
    X = np.c_[rng.random((n_rows, 2)) * [1e6, 0.1], 1.7e9 + seconds]
    y = X[:, :2] @ [1e-5, 100] + 3 + seconds / 2
    model = anyfit.LinearRegression()
    assert_allclose(coefficients(backend, X, y, model), [1e-5, 100, 0.5], rtol=1e-9)
    assert_allclose(backend.call(model.predict, [[0, 0, 1.7e9 + 100]]), [53], atol=1e-5)


def test_the_weight_may_sit_far_from_most_rows(backend):
    x = np.r_[1e8 + np.arange(20.0), np.random.default_rng(0).normal(size=250_000)]
    weight = np.r_[np.ones(20), np.full(250_000, 1e-40)]
    y = np.r_[3 * np.arange(20.0), np.zeros(250_000)]
    assert_allclose(coefficients(backend, column(x), y, sample_weight=weight), [3], rtol=1e-9)


def test_nothing_to_learn_from(backend):
    for X, y in [(np.ones((5, 2)), np.arange(5.0)), (np.ones((1, 3)), np.array([2.0]))]:
        for model in (anyfit.LinearRegression(), anyfit.Ridge()):
            assert_allclose(backend.predict(model, X, y, 7 * X), 2)


@given(seed=seeds)
def test_shortest_solution_at_any_rank(backend, seed):
    rng = np.random.default_rng(seed)
    n_rows, width, rank = rng.integers(2, 30, 3)
    X = (rng.integers(-3, 4, (n_rows, rank)) @ rng.integers(-3, 4, (rank, width))).astype("f8")
    y = rng.normal(size=n_rows)
    expected = np.linalg.pinv(X - X.mean(axis=0), 1e-11) @ (y - y.mean())
    assert_allclose(coefficients(backend, X, y), expected, atol=1e-9)


@pytest.mark.parametrize("model", [anyfit.LinearRegression, anyfit.Ridge])
@given(seed=seeds)
def test_partial_fit_equals_fit(backend, model, seed):
    rng = np.random.default_rng(seed)
    X, Y, weight = rng.normal(5, 1, (60, 8)), rng.normal(size=(60, 2)), rng.random(60)
    X[:, 7] = X[:, 0] - X[:, 1]
    cuts = np.sort(rng.choice(np.arange(1, 60), 4, replace=False))
    streamed = model()
    for number, rows in enumerate(np.split(np.arange(60), cuts)):
        step = streamed.partial_fit if number or seed % 2 else streamed.fit
        step(backend.put(X[rows]), Y[rows], weight[rows])
    assert_allclose(
        backend.call(streamed.predict, X), model().fit(X, Y, weight).predict(X), 0, 1e-10
    )
    assert_allclose(backend.get(streamed.coef_), model().fit(X, Y, weight).coef_, atol=1e-10)


def test_ridge_weights_by_hand(backend):
    X, y, weight = column([0, 50, 1, 3]), [0.0, 99, 2, 6], [2.0, 0, 1, 1]
    predicted = backend.predict(anyfit.Ridge(2), X, y, column([0, 1]), sample_weight=weight)
    assert_allclose(predicted, [0.5, 2])


@pytest.mark.parametrize("shape", [(40, 6), (5, 12)])
def test_tikhonov_matrix(backend, shape):
    rng = np.random.default_rng(0)
    X, y, G = rng.normal(size=shape), rng.normal(size=shape[0]), np.diff(np.eye(shape[1]), axis=0)
    C = X - X.mean(axis=0)
    for alpha in (1.0, 4.0):
        slopes = coefficients(backend, X, y, anyfit.Ridge(alpha, tikhonov=backend.put(G)))
        assert_allclose(slopes, np.linalg.solve(C.T @ C + alpha * G.T @ G, C.T @ y), atol=1e-10)
    with pytest.raises(ValueError, match=f"tikhonov must be a matrix with {shape[1]} columns"):
        backend.fit(anyfit.Ridge(tikhonov=np.eye(2)), X, y)


@pytest.mark.parametrize("shape", [(40, 12), (12, 40), (20_000, 12)])
@pytest.mark.parametrize("alpha", [1e-10, 1.0])
def test_ridge_on_smooth_spectra(backend, shape, alpha):
    rng = np.random.default_rng(0)
    X = np.exp(-((rng.random((shape[0], 1)) - np.linspace(0, 1, shape[1])) ** 2))
    y = rng.normal(size=shape[0])
    U, s, Vt = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    expected = Vt.T @ (s / (s**2 + alpha) * (U.T @ (y - y.mean())))
    slopes = coefficients(backend, X, y, anyfit.Ridge(alpha))
    assert_allclose(slopes, expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("free", [True, False])
def test_large_sparse_ridge(backend, free):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((1500, 400), density=0.03, rng=rng).toarray()
    X[:, 0], X[:, 1] = free * 1.7e9 + rng.integers(0, 1000, 1500), 0.1
    Y, weight = rng.normal(size=(1500, 2)) * [1, 1e6], rng.random(1500)
    model = anyfit.Ridge([0.5, 2.0], fit_intercept=free)
    expected = model.fit(X, Y, weight).predict(X)
    predicted = backend.get(model.fit(backend.sparse(X), Y, weight).predict(backend.sparse(X)))
    assert model.n_iter_ > 1
    assert_allclose(predicted / [1, 1e6], expected / [1, 1e6], atol=1e-4)
    with pytest.raises(ValueError, match="keeps no state"):
        model.partial_fit(X, Y)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model.set_params(max_iter=2).fit(backend.sparse(X), Y)


def test_a_job_too_large_is_refused():
    X, y = scipy.sparse.eye_array(10**6), np.arange(10**6) % 3
    with pytest.raises(ValueError, match=r"would need .* GB"):
        anyfit.LinearRegression().partial_fit(X, y)
    # fit needs no state, and so no dense rows.
    assert_allclose(anyfit.LinearRegression().fit(X, y).coef_, y - y.mean(), atol=1e-9)


@pytest.mark.parametrize("start", [0, 2000, 1.7e9])
def test_polynomial_on_offset_inputs(backend, start):
    t = np.arange(30.0)
    curve = np.polynomial.Polynomial([1, -2, 0.3, 0.01, -0.001])
    model = anyfit.PolynomialRegression(4)
    predicted = backend.predict(model, column(start + t), curve(t), column(start + t + 0.5))
    assert_allclose(predicted, curve(t + 0.5), atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"basis": "tensor"}, {"alpha": 2.0}])
def test_polynomial_equals_its_pipeline(backend, options):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(1, 2, (80, 2)), rng.normal(size=(80, 2))
    model = backend.fit(anyfit.PolynomialRegression(3, **options), X, Y)
    terms = (X[:, None] ** backend.get(model.powers_)).prod(axis=2)
    theirs = sklearn.linear_model.Ridge(options.get("alpha", 0), solver="svd").fit(terms, Y)
    assert_allclose(backend.get(model.coef_), theirs.coef_, atol=1e-8)
    assert_allclose(backend.get(model.intercept_), theirs.intercept_, atol=1e-8)
    assert_allclose(backend.call(model.predict, X), theirs.predict(terms), atol=1e-8)


def test_polynomial_on_one_float32_temperature_twice(backend):
    rng = np.random.default_rng(0)
    celsius, y = rng.uniform(15, 16, 60), rng.normal(size=60)
    X = np.c_[celsius, celsius + 273.15].astype("f4")
    expected = np.polynomial.Polynomial.fit(celsius, y, 2)(celsius)
    assert_allclose(backend.predict(anyfit.PolynomialRegression(2), X, y), expected, atol=1e-3)


@pytest.mark.parametrize("shape", [(300, 2000), (3000, 150)])
@pytest.mark.parametrize("steps", [1, 10_000])
def test_large_sparse_rows_get_the_shortest_solution(backend, monkeypatch, shape, steps):
    monkeypatch.setattr("anyfit.linear.least_squares._MOST_EXACT_WORK", 0)
    monkeypatch.setattr("anyfit.linear.least_squares._STEP_OVERHEAD", 0)
    monkeypatch.setattr("anyfit.linear.least_squares._STEP_COST", 1)
    monkeypatch.setattr("anyfit.linear.least_squares._MOST_STEPS", steps)
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape) * (rng.random(shape) < 0.05)
    X[:, 1], X[:, 2], X[:, 3] = 3 * X[:, 0], 0, 1e-3 * X[:, 3]
    y = rng.normal(size=(len(X), 2))
    model = anyfit.LinearRegression().fit(backend.sparse(X), y)
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(axis=0), rcond=1e-10)[0]
    assert_allclose(backend.get(model.coef_), expected.T, rtol=1e-6, atol=1e-7)
    assert (model.rank_ is None) == (steps > 1)


def test_the_rank_of_text_messages():
    messages = pd.read_csv(public_data("sms_spam.csv.gz"))[:1000]
    X = CountVectorizer().fit_transform(messages["text"]).toarray().astype("f8")
    model = anyfit.LinearRegression().fit(X, messages["label"] == "spam")
    assert model.rank_ == np.linalg.matrix_rank(X - X.mean(axis=0), rtol=1e-10)


def large_sparse(dtype):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((12_000, 1000), density=0.005, dtype=dtype, rng=rng).tolil()
    return X, X @ rng.normal(size=1000) + 0.1 * rng.normal(size=12_000)


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 1e5), ("f8", 1.7e9)])
@pytest.mark.parametrize("model", [anyfit.LinearRegression(), anyfit.Ridge(1e-20)], ids=str)
def test_one_ruling_column_of_large_sparse_rows_hides_no_other(model, dtype, offset):
    X, y = large_sparse(dtype)
    X = scipy.sparse.hstack([X, np.ones((12_000, 1), dtype)])
    model = clone(model).set_params(fit_intercept=False).fit(X, y + offset)
    assert np.std(X.astype("f8") @ model.coef_ - y) < 0.1


def test_large_sparse_columns_that_differ_by_their_rounding_are_one():
    X, y = large_sparse("f4")
    X[:, 1] = X[:, [0]] * np.float32(1.8)
    assert np.abs(anyfit.LinearRegression().fit(X, y).coef_).max() < 5
