import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import anyfit
from tests.cases import column
from tests.optional import given, seeds


@given(seed=seeds)
def test_the_fit_follows_the_row_by_row_rule(backend, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 3))
    margin = X @ [1, -2, 0.5] + 0.3
    X, signs = X[np.abs(margin) > 0.4] * [1, 1e3, 1e-3] + 7, np.sign(margin[np.abs(margin) > 0.4])
    weight = rng.uniform(0.5, 2, len(X))
    centred = X - np.average(X, axis=0, weights=weight)
    Z = np.c_[centred / np.sqrt(np.average(centred**2, axis=0, weights=weight)), np.ones(len(X))]
    w, n_passes, clean = np.zeros(4), 0, False
    while not clean:
        clean, n_passes = True, n_passes + 1
        for z, sign, share in zip(Z, signs, weight / weight.mean(), strict=True):
            if sign * (z @ w) <= 0:
                w, clean = w + 0.5 * share * sign * z, False
    model = backend.fit(anyfit.Perceptron(eta0=0.5, shuffle=False), X, signs, sample_weight=weight)
    assert_allclose(backend.call(model.decision_function, X), Z @ w, atol=1e-8)
    assert model.n_iter_ == n_passes


@pytest.mark.parametrize(("start", "dtype"), [(2000, "f4"), (2**23, "f4"), (1.7e9, "f8")])
def test_offset_columns(backend, start, dtype):
    X, y = column(start + np.r_[0:10, 15:25], dtype), np.repeat([1, 2], 10)
    assert_array_equal(backend.predict(anyfit.Perceptron(), X, y), y)


def test_overlapping_classes_warn_and_keep_the_best_pass(backend):
    y = np.arange(100) % 2
    X = column(np.random.default_rng(0).normal(size=100) + 2.5 * y)
    with pytest.warns(ConvergenceWarning, match="not be separable"):
        model = backend.fit(anyfit.Perceptron(max_iter=20), X, y)
    assert model.n_iter_ == 20
    assert model.score(X, y) >= np.mean((X[:, 0] > 1.25) == y) - 0.02
