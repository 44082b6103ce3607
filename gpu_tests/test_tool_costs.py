"""What metrics, transformers and cross-validation cost on a GPU."""

import numpy as np
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import anyfit
from anyfit import metrics
from simulators.data import classes

N_ROWS = 40_000
rng = np.random.default_rng(0)
LABELS, GUESSES = rng.integers(-1, 3, (2, N_ROWS))
NUMBERS, PREDICTIONS = rng.normal(size=(2, N_ROWS)).astype("f4")
CHANCES, WEIGHTS = rng.dirichlet(np.ones(4), N_ROWS), rng.random((N_ROWS, 2))

#: Each metric's data and options, and its most launches and waits on PyTorch.
METRICS = {
    "r2_score": (NUMBERS, PREDICTIONS, {}, 25, 1),
    "mean_squared_error": (NUMBERS, PREDICTIONS, {}, 10, 1),
    "mean_absolute_error": (NUMBERS, PREDICTIONS, {}, 10, 1),
    "accuracy_score": (LABELS, GUESSES, {}, 3, 1),
    "f1_score": (LABELS, GUESSES, {"average": "macro"}, 15, 4),
    "log_loss": (LABELS, CHANCES, {}, 30, 4),
    "top_k_accuracy_score": (LABELS, CHANCES, {}, 30, 4),
    "roc_auc_score": (LABELS > 0, CHANCES[:, 0], {}, 45, 5),
}


def assert_within(backend, counts, launches, waits):
    allowance = 1.5 if backend.library == "cupy" else 1
    assert counts.launches <= allowance * launches
    assert counts.waits <= allowance * waits
    assert counts.bytes_down < 1000
    assert getattr(counts, "serial", 0) < 4096


@pytest.mark.parametrize("name", METRICS)
def test_a_metric_reads_only_its_result(backend, card, counting, name):
    truth, predicted, options, launches, waits = METRICS[name]
    data = backend.put(truth), backend.put(predicted)
    with counting() as counts:
        score = getattr(metrics, name)(*data, **options)
    assert score == pytest.approx(getattr(sklearn.metrics, name)(truth, predicted, **options), 1e-6)
    assert_within(backend, counts, launches, waits)
    assert counts.bytes_up < 1000


@pytest.mark.parametrize("name", [name for name in METRICS if name != "f1_score"])
def test_strided_weights_cost_little_more(backend, counting, name):
    truth, predicted, _, launches, waits = METRICS[name]
    data, weight = (backend.put(truth), backend.put(predicted)), backend.put(WEIGHTS)[:, 0]
    with counting() as counts:
        score = getattr(metrics, name)(*data, sample_weight=weight)
    expected = getattr(sklearn.metrics, name)(truth, predicted, sample_weight=WEIGHTS[:, 0])
    assert score == pytest.approx(expected, 1e-6)
    assert_within(backend, counts, launches + 12, waits + 3)


@pytest.mark.parametrize(
    "labels",
    [np.array([-128, 0, 127], "i1"), np.array([False, True]), np.array([5, 2**60, 2**60 + 1])],
    ids=str,
)
def test_labels_of_any_range_are_tallied(backend, labels):
    truth, predicted = labels[LABELS[:99] % len(labels)], labels[GUESSES[:99] % 2]
    table = metrics.confusion_matrix(backend.put(truth), backend.put(predicted))
    assert_array_equal(
        backend.get(table), sklearn.metrics.confusion_matrix(truth, predicted), strict=True
    )


@pytest.mark.parametrize(
    ("model", "launches", "waits"),
    [(anyfit.StandardScaler(), 50, 2), (anyfit.PolynomialFeatures(3), 25, 4)],
    ids=str,
)
def test_a_transformer(backend, card, counting, model, launches, waits):
    X = classes(N_ROWS, 5, 2)[0]
    A = backend.put(X)
    with counting() as counts:
        result = clone(model).fit_transform(A)
    assert_allclose(backend.get(result), clone(model).fit_transform(X), 1e-5, 1e-6)
    assert_within(backend, counts, launches, waits)
