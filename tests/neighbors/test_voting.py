import numpy as np
import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal

import anyfit
from tests.cases import column


@pytest.mark.parametrize("weights", ["uniform", "distance", "softmax", lambda d: 1 / (1 + d)])
def test_matches_scikit_learn(backend, weights):
    rng = np.random.default_rng(0)
    X, queries = rng.normal(size=(200, 4)), rng.normal(size=(50, 4))
    labels, targets = rng.integers(0, 4, 200), rng.normal(size=(200, 2))
    same = (lambda d: np.exp(-d / 0.3)) if weights == "softmax" else weights
    for name, y, method in [
        ("KNeighborsClassifier", labels, "predict_proba"),
        ("KNeighborsClassifier", labels, "predict"),
        ("KNeighborsRegressor", targets, "predict"),
    ]:
        ours = backend.fit(getattr(anyfit, name)(6, weights=weights, temperature=0.3), X, y)
        theirs = getattr(sklearn.neighbors, name)(6, weights=same).fit(X, y)
        assert_allclose(
            backend.call(getattr(ours, method), queries), getattr(theirs, method)(queries)
        )


@pytest.mark.parametrize("unit", [1, 1e-9, 1e-170])
def test_distance_weights_at_and_near_an_exact_match(backend, unit):
    model = anyfit.KNeighborsRegressor(3, weights="distance")
    predicted = backend.predict(
        model, column([0, 1, 4]) * unit, [0.0, 10, 40], column([1, 2]) * unit
    )
    assert_allclose(predicted, [10, 15])


def test_softmax_weights_do_not_underflow(backend):
    model = anyfit.KNeighborsRegressor(2, weights="softmax", temperature=1.0)
    predicted = backend.predict(model, column([5000, 5001]), [1.0, 0], column([0]))
    assert_allclose(predicted, [1 / (1 + np.exp(-1))])


def test_a_tied_vote_goes_to_the_first_class(backend):
    predicted = backend.predict(anyfit.KNeighborsClassifier(2), column([0, 1]), [9, 4])
    assert_array_equal(predicted, [4, 4])


def test_a_weights_function_is_checked(backend):
    for function, message in [(lambda d: -d, "negative"), (lambda d: 1 / d, "infinity")]:
        model = anyfit.KNeighborsRegressor(2, weights=function)
        with pytest.raises(ValueError, match=message):
            backend.predict(model, column([0, 1]), [0.0, 1])
