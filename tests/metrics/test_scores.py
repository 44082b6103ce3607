import warnings

import numpy as np
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose

import anyfit
from anyfit.metrics import accuracy_score, r2_score
from tests.cases import column
from tests.optional import given, seeds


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


def agree(backend, name, truth, predicted, **options):
    truth_there = truth if truth.dtype.kind == "U" else backend.put(truth)
    there = predicted if predicted.dtype.kind == "U" else backend.put(predicted)
    ours = getattr(anyfit.metrics, name)(truth_there, there, **options)
    ours = ours if type(ours) is float or there is predicted else backend.get(ours)
    with warnings.catch_warnings(action="ignore"):
        assert_allclose(
            ours, getattr(sklearn.metrics, name)(truth, predicted, **options), atol=1e-12
        )


@given(seed=seeds)
def test_scores_of_labels_match_scikit_learn(backend, seed):
    rng = np.random.default_rng(seed)
    names = [np.array([-3, 1, 8, 2**40]), np.array(["b", "a", "d", "c"])][seed % 2]
    truth, predicted = names[rng.integers(0, 3, 25)], names[rng.integers(1, 4, 25)]
    for weight in (None, rng.random(25)):
        agree(backend, "balanced_accuracy_score", truth, predicted, sample_weight=weight)
        for labels in (None, names[[2, 0]]):
            options = {"sample_weight": weight, "labels": labels}
            for normalize in (None, "true", "pred", "all"):
                agree(backend, "confusion_matrix", truth, predicted, normalize=normalize, **options)
            for name in ("precision_score", "recall_score", "f1_score"):
                for average in ("macro", "micro", "weighted", None):
                    agree(backend, name, truth, predicted, average=average, **options)
                agree(backend, name, truth == names[1], predicted == names[1], sample_weight=weight)


@given(seed=seeds)
def test_scores_of_rankings_match_scikit_learn(backend, seed):
    rng = np.random.default_rng(seed)
    truth, counts = np.array(["a", "b", "c", "d"])[np.arange(30) % 4], rng.integers(1, 4, (30, 4))
    chances = counts / counts.sum(axis=1, keepdims=True)
    for weight in (None, rng.random(30)):
        for y, scores in ((truth, chances), (truth > "b", chances[:, 0])):
            agree(backend, "log_loss", y, scores, sample_weight=weight)
            for k in (1, 2):
                agree(backend, "top_k_accuracy_score", y, scores, k=k, sample_weight=weight)
            for average in ("macro", "weighted", None):
                agree(
                    backend,
                    "roc_auc_score",
                    y,
                    scores,
                    sample_weight=weight,
                    average=average,
                    multi_class="ovr",
                )
    for average in ("macro", "weighted"):
        agree(backend, "roc_auc_score", truth, chances, average=average, multi_class="ovo")


@given(seed=seeds)
def test_scores_of_numbers_match_scikit_learn_and_numpy(backend, seed):
    rng = np.random.default_rng(seed)
    (truth, predicted), weight = rng.normal(size=(2, 20, 3)), rng.random(20)
    for name in ("mean_squared_error", "root_mean_squared_error", "mean_absolute_error"):
        for average in ("uniform_average", "raw_values"):
            agree(backend, name, truth, predicted, sample_weight=weight, multioutput=average)
    ours = anyfit.metrics.correlation(truth + 1e9, backend.put(predicted), multioutput="raw_values")
    assert_allclose(backend.get(ours), np.corrcoef(truth.T, predicted.T).diagonal(3), atol=1e-6)
    assert anyfit.metrics.correlation(truth[:, 0], backend.put(np.full(20, 0.1))) == 0


@pytest.mark.parametrize(
    ("name", "truth", "predicted", "message"),
    [
        ("accuracy_score", [0, 1], [0.2, 0.9], "not scores"),
        ("f1_score", [0, 1, 2], [0, 1, 2], "another average"),
        ("f1_score", ["a", "b"], ["a", "b"], "pos_label must be one of"),
        ("log_loss", [0, 1], [[2.0, 1], [1, 2]], "sum to 1"),
        ("log_loss", [0, 1], np.eye(3)[:2], "classes_ as labels"),
        ("roc_auc_score", [1, 1], [0.2, 0.3], "2 classes"),
    ],
)
def test_meaningless_requests_are_refused(name, truth, predicted, message):
    with pytest.raises(ValueError, match=message):
        getattr(anyfit.metrics, name)(truth, predicted)
