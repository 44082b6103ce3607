"""Seeded properties: weights, shifts, units and row order matter only where they should."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier

import anyfit
from tests.cases import (
    REGRESSORS,
    SHORT_TRAINING,
    SUPERVISED,
    WEIGHTED,
    each,
    richest_answer,
    without,
)
from tests.optional import given, seeds

BY_BATCH = ("SGDRegressor", "Perceptron", "RandomForestClassifier", "RandomForestRegressor")
COUNTING = ("MultinomialNB", "BernoulliNB")
UNIT_FREE = [
    anyfit.LinearRegression(),
    anyfit.PolynomialRegression(),
    anyfit.LinearRegressionGD(),
    anyfit.SGDRegressor(random_state=0),
    anyfit.LogisticRegression(C=np.inf),
    anyfit.GaussianNB(),
    anyfit.StandardScaler(),
    anyfit.MLPClassifier(**SHORT_TRAINING),
    anyfit.DecisionTreeClassifier(),
    anyfit.RandomForestRegressor(5, random_state=0),
]


def draw(model, seed):
    """Overlapping classes, in eighths that stay exact under the shifts and units below."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 80, (90, 3)) / 8
    y = X @ rng.normal(size=3) / 8 + rng.normal(size=90)
    return rng, X, y.argsort().argsort() // 30 if is_classifier(model) else y


def answer(backend, model, X, y, query, **named):
    return backend.call(richest_answer(backend.fit(clone(model), X, y, **named)), query)


@each(without(WEIGHTED, *BY_BATCH))
@given(seed=seeds)
def test_integer_weights_equal_repeated_rows(backend, model, seed):
    rng, X, y = draw(model, seed)
    weight = rng.integers(0, 4, len(X))
    repeated = answer(backend, model, X.repeat(weight, axis=0), y.repeat(weight), X)
    assert_allclose(answer(backend, model, X, y, X, sample_weight=weight), repeated, atol=1e-5)


@each(without(SUPERVISED, *BY_BATCH))
@given(seed=seeds)
def test_row_order(backend, model, seed):
    rng, X, y = draw(model, seed)
    X, order = X + rng.random(X.shape) / 100, rng.permutation(len(X))
    expected = answer(backend, model, X, y, X)
    assert_allclose(answer(backend, model, X[order], y[order], X), expected, atol=1e-5)


@each(without(SUPERVISED, "Perceptron", *COUNTING))
@given(seed=seeds)
def test_shifts(backend, model, seed):
    rng, X, y = draw(model, seed)
    expected = answer(backend, model, X, y, X)
    for dtype, largest in (("f8", 2 * 10**9), ("f4", 10**6)):
        far = (X + rng.integers(-largest, largest, 3)).astype(dtype)
        assert_allclose(answer(backend, model, far, y, far), expected, atol=1e-4)


@each(UNIT_FREE)
@given(seed=seeds)
def test_the_unit_of_each_column(backend, model, seed):
    rng, X, y = draw(model, seed)
    expected = answer(backend, model, X, y, X)
    for dtype, largest in (("f8", 100), ("f4", 70)):
        scaled = (X * 2.0 ** rng.integers(-largest, largest, 3)).astype(dtype)
        assert_allclose(answer(backend, model, scaled, y, scaled), expected, atol=1e-4)


@each(
    without(REGRESSORS, "SVR", "GaussianProcessRegressor")
)  # whose settings have the unit of the target
@given(seed=seeds)
def test_the_unit_of_the_target(backend, model, seed):
    rng, X, y = draw(model, seed)
    unit = 2.0 ** rng.integers(-200, 200)
    expected = answer(backend, model, X, y, X)
    for dtype in ("f8", "f4"):
        scaled = answer(backend, model, X.astype(dtype), y * unit, X.astype(dtype))
        assert_allclose(scaled / unit, expected, atol=1e-4)
