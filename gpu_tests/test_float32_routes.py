"""Routes that compute in float32 keep float64's answers, or give way to it."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import anyfit
from anyfit._backend import float32_group_moments, gram_by_slabs, gram_matrix, to_host
from anyfit._solvers import summary
from tests.linear.test_least_squares import NIST
from tests.linear.test_least_squares import test_nist_certified_values_to_six_digits as certified


def changed(kind, n_rows, width):
    """Float32 rows with one awkward feature, in their first columns."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, width), "f4")
    first, second = X[:, 0], X[:, 1]
    if kind == "offset":
        X[:, :8] += 1e5
    elif kind == "units":
        X *= np.logspace(-8, 8, width, dtype="f4")
    elif kind == "constant":
        first[:] = 0.1
    elif kind == "rare":
        X[:, :8] = rng.random((n_rows, 8)) < 2e-4
        first[0] = 1
    elif kind == "whole":
        X[:] = rng.integers(0, 3, X.shape) * 0.1
    elif kind == "sorted":
        first[:] = np.sort(first) ** 3
    elif kind == "outlier":
        first[0] = 1e7
    elif kind == "tiny":
        first *= 1e-25
    elif kind == "huge":
        first *= 1e25
    elif kind == "collinear":
        first[:] = second + 1e-3 * first
    return X


MILD = ["plain", "offset", "units", "constant", "rare", "whole", "sorted", "outlier"]
KINDS = [*MILD, "tiny", "huge", "collinear"]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_least_squares_matches_lapack(backend, card, monkeypatch, kind, weighted):
    if card == "h100" and weighted:
        pytest.skip("takes no float32 route")
    X, rng = changed(kind, 30_000, 96), np.random.default_rng(1)
    weight = rng.random(len(X)) if weighted else np.ones(len(X))
    Z = X - np.average(X.astype("f8") - X[0], axis=0, weights=weight) - X[0]
    spread = np.where(Z.std(axis=0) > 0, Z.std(axis=0), 1.0)
    y = Z / spread @ rng.standard_normal((96, 2)) + 3 * rng.standard_normal((len(X), 2)) + 50
    design, roots = np.c_[Z / spread, np.ones(len(X))], np.sqrt(weight)[:, None]
    expected = scipy.linalg.lstsq(design * roots, y * roots, cond=1e-10)[0]

    in_float64, scatter_of = [], summary.scatter_of
    monkeypatch.setattr(
        summary, "scatter_of", lambda rows: in_float64.append(1) or scatter_of(rows)
    )
    options = {"sample_weight": weight} if weighted else {}
    model = backend.fit(anyfit.LinearRegression(), X, y, **options).to("numpy")
    assert_allclose(model.coef_ * spread, expected[:-1].T, rtol=3e-7, atol=3e-7)
    assert_allclose(model.predict(X[:99].astype("f8")), design[:99] @ expected, atol=1e-5)
    assert bool(in_float64) == (card == "h100" or kind not in MILD)


def test_later_rows_and_other_penalties_use_the_float32_state(backend, card):
    X = changed("whole", 60_000, 96)
    y = X[:, :9].sum(axis=1) + changed("plain", len(X), 2)[:, 0]
    model = backend.fit(anyfit.Ridge(), X[:30_000], y[:30_000]).set_params(alpha=300.0)
    model.partial_fit(backend.put(X[30_000:]), backend.put(y[30_000:]))
    assert_allclose(backend.get(model.coef_), anyfit.Ridge(300.0).fit(X, y).coef_, atol=1e-6)


@pytest.mark.parametrize("name", NIST)
def test_nist_on_each_card(backend, card, name):
    certified(backend, name)


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_naive_bayes_matches_float64(backend, card, kind):
    if card == "h100":
        pytest.skip("takes the same routes, on larger data")
    X = changed(kind, 50_000, 48)
    y = np.sort(np.random.default_rng(1).choice(3, len(X), p=[0.9, 0.0999, 0.0001]))
    X[y == 1, -1] = 0.3  # constant within a class
    X[:, -1] *= kind == "plain"
    model, expected = backend.fit(anyfit.GaussianNB(), X, y), anyfit.GaussianNB().fit(X, y)
    assert_allclose(
        backend.get(model.var_), expected.var_, rtol=2e-5 if kind == "outlier" else 2e-6
    )
    assert (abs(backend.get(model.theta_) - expected.theta_) <= 1e-6 * expected.var_**0.5).all()
    assert_allclose(backend.call(model.predict_proba, X), expected.predict_proba(X), atol=1e-4)


def test_naive_bayes_keeps_its_digits_far_from_its_rows(backend, card):
    X = changed("plain", 50_000, 48)
    y = np.arange(len(X)) % 2
    X[y == 1] *= np.tile(np.float32([1.5, 1 / 1.5]), 24)
    model, far = backend.fit(anyfit.GaussianNB(), X, y), 100 * X
    expected = model.to("numpy").predict_proba(far)
    assert_allclose(backend.call(model.predict_proba, far), expected, atol=1e-5)


@pytest.mark.parametrize("n_rows", [1, 255, 256, 257, 3000])
@pytest.mark.parametrize("grouped", [False, True])
def test_float32_moments_of_any_number_of_rows(backend, n_rows, grouped):
    X, device = changed("offset", n_rows, 9), backend.device
    groups = np.random.default_rng(1).choice([1, 2, 4], n_rows) * grouped
    with device.active():
        given = backend.put(groups) if grouped else None
        moments = float32_group_moments(device, backend.put(X), given, 1 + 5 * grouped)
    for group, (total, mean, squares) in enumerate(zip(*map(to_host, moments), strict=True)):
        own = X[groups == group].astype("f8")
        assert total == len(own)
        assert_allclose(mean, own.mean(axis=0) if len(own) else 0, atol=1e-6)
        assert_allclose(squares, own.var(axis=0) * total if len(own) else 0, rtol=1e-5)


@pytest.mark.parametrize("shape", [(5, 3), (2500, 70), (9000, 333)])
def test_gram_matrices_by_panels_and_by_slabs(backend, card, shape):
    X = np.random.default_rng(0).integers(-9, 10, shape).astype("f8")
    assert_array_equal(to_host(gram_matrix(backend.device, backend.put(X))), X.T @ X)
    assert_array_equal(to_host(gram_by_slabs(backend.device, backend.put(X.astype("f4")))), X.T @ X)
