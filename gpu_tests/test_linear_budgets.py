"""Launches, waits and bytes of the linear models and naive Bayes, with NumPy's answers."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import anyfit
from simulators.data import classes, line
from simulators.jobs import JOBS

#: Each job at sizes that take the routes of its full size, and so keep its budget.
SHAPES = [
    ("softmax", 24_000, 96, 10),
    ("softmax", 50_000, 40, 4),
    ("logistic", 150_000, 48, 2),
    ("ridge", 40_000, 200, 2),
    ("ridge", 300_000, 40, 2),
    ("bayes_fit", 200_000, 128, 10),
    ("bayes_fit", 50_000, 500, 3),
    ("linear_svc", 100_000, 32, 2),
]


def within_budget(backend, counts, budget):
    allowance = 1.5 if backend.library == "cupy" else 1
    assert counts.launches <= allowance * budget.launches
    assert counts.waits <= allowance * budget.waits
    assert counts.bytes_down <= 1e6 * budget.megabytes_down
    assert getattr(counts, "serial", 0) <= 2**16


def answers(model, X):
    return getattr(model, "predict_proba", getattr(model, "decision_function", model.predict))(X)


@pytest.mark.usefixtures("real_routes")
@pytest.mark.parametrize(("name", "rows", "columns", "n_classes"), SHAPES)
def test_a_fit_keeps_its_budget(backend, counting, card, name, rows, columns, n_classes):
    job = JOBS[name]
    X, y = job.data(rows, columns, n_classes)
    A, b = backend.put(X), backend.put(y)
    with counting() as counts:
        model = clone(job.model).fit(A, b)
    within_budget(backend, counts, job.budget)
    ours, theirs = (answers(m, X[:2000]) for m in (model.to("numpy"), clone(model).fit(X, y)))
    # An iterative fit agrees to its tolerance, and a direct one to float32's rounding.
    assert_allclose(ours, theirs, atol=0.02 if hasattr(model, "loss_history") else 1e-5)


@pytest.mark.usefixtures("real_routes")
@pytest.mark.parametrize(("name", "rows"), [("sgd", 100_000), ("perceptron", 20_000)])
def test_sequential_fits_go_to_the_host_once(backend, counting, card, name, rows):
    job = JOBS[name]
    X, y = job.data(rows, 50, 2)
    A, b = backend.put(X), backend.put(y)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        with counting() as counts:
            model = clone(job.model).fit(A, b)
        assert_array_equal(backend.get(model.coef_), clone(model).fit(X, y).coef_)
    within_budget(backend, counts, job.budget)


def test_naive_bayes_predicts_within_its_budget(backend, counting, card):
    X, y = classes(200_000, 128, 10)
    model, queries = backend.fit(anyfit.GaussianNB(), X[:5000], y[:5000]), backend.put(X)
    with counting() as counts:
        model.predict(queries)
    within_budget(backend, counts, JOBS["bayes_predict"].budget)
    assert counts.peak_bytes < 1.5 * X.nbytes  # so there was no float64 copy
    expected = model.to("numpy").predict_proba(X)
    assert_allclose(backend.get(model.predict_proba(queries)), expected, atol=1e-5)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "int64", "float32"])
def test_small_whole_labels_stay_on_the_device(backend, counting, dtype):
    X, codes = classes(40_000, 4, 3)
    y, weight = np.array([0, 7, 100])[codes].astype(dtype), 1 + X[:, 0] ** 2
    A, b, w = map(backend.put, (X, y, weight))
    model = anyfit.LogisticRegression(class_weight="balanced")
    with counting() as counts:
        model.fit(A, b, w)
    assert counts.bytes_down < 4000
    expected = clone(model).fit(X, y, weight)
    assert_array_equal(backend.get(model.classes_), expected.classes_, strict=True)
    assert_allclose(backend.get(model.intercept_), expected.intercept_, atol=1e-4)


def test_a_class_with_no_weight_is_left_out_on_the_device(backend):
    X, y = classes(300, 4, 4)
    model = backend.fit(anyfit.GaussianNB(), X, y - 2, sample_weight=1.0 * (y != 1))
    assert backend.get(model.classes_).tolist() == [-2, 0, 1]


@pytest.mark.parametrize("dependent", [False, True])
@pytest.mark.parametrize("megabytes", [56, 80, 110])
def test_least_squares_is_refused_or_fits_in_memory(
    backend, simulator, monkeypatch, megabytes, dependent
):
    X, y = line(1300, 1050, 2)
    X[:, -40:] = X[:, :40] if dependent else X[:, -40:]
    A, b = backend.put(X), backend.put(y)
    monkeypatch.setattr(simulator, "capacity", simulator.allocated + megabytes * 10**6)
    if megabytes < 79:
        with pytest.raises(ValueError, match=r"would need 0\.079"):
            anyfit.Ridge().fit(A, b)
    else:
        assert anyfit.Ridge().fit(A, b).score(A, b) > 0.99
