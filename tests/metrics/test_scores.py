import numpy as np
import pytest
import sklearn.metrics
from hypothesis import given
from numpy.testing import assert_allclose

import anyfit
from anyfit.metrics import accuracy_score, r2_score
from tests.cases import column, seeds


@given(seed=seeds)
def test_scores_match_scikit_learn(backend, seed):
    rng = np.random.default_rng(seed)
    truth, predicted = rng.normal(size=(2, 30, 3)) * [1, 5, 9]
    weight = rng.random(30)
    for average in ("uniform_average", "variance_weighted", "raw_values"):
        options = {"sample_weight": weight, "multioutput": average}
        score = r2_score(backend.put(truth), backend.put(predicted), **options)
        score = backend.get(score) if average == "raw_values" else score
        assert_allclose(score, sklearn.metrics.r2_score(truth, predicted, **options))
    labels = rng.integers(0, 3, (2, 30))
    for options in ({}, {"sample_weight": weight}, {"sample_weight": weight, "normalize": False}):
        expected = sklearn.metrics.accuracy_score(*labels, **options)
        assert accuracy_score(*map(backend.put, labels), **options) == pytest.approx(expected)


@pytest.mark.parametrize("level", [0.1, 1e9 + 0.1, 1e-9 / 3])
def test_r2_of_a_constant_target(backend, level):
    model = backend.fit(anyfit.LinearRegression(), column([0, 1, 2]), [0.0, 1, 2])
    constant = backend.put(np.full(3, level))
    assert model.score(backend.put(column([0, 1, 2])), constant) == 0
    assert r2_score(constant, constant) == 1
    assert r2_score([5, level, level], constant, sample_weight=[0, 0.3, 0.7]) == 1


def test_r2_of_offset_float32(backend):
    truth = backend.put(np.array([1, 2, 3], "f4") + 2**23)
    assert r2_score(truth, backend.put(np.array([1, 2, 4], "f4") + 2**23)) == 0.5


def test_mismatches_are_refused():
    with pytest.raises(ValueError, match="Text never equals a number"):
        accuracy_score(["1", "2"], [1, 2])
    with pytest.raises(ValueError, match="y_pred has 1 rows"):
        accuracy_score([1, 2], [1])
    with pytest.raises(ValueError, match="2 targets"):
        r2_score(np.eye(2), [1, 2])
