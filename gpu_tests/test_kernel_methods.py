"""What kernel machines and Gaussian processes ask of a GPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import anyfit
from anyfit._backend import to_host
from anyfit.gaussian_process.exact import _inverse
from anyfit.kernels import RBF, Linear, Matern
from simulators.data import classes, line

GP = anyfit.GaussianProcessRegressor


def counted_fit(backend, counting, model, X, y):
    A, b = backend.put(X), backend.put(y)
    with counting() as counts:
        model = clone(model).fit(A, b)
    return model, counts


@pytest.mark.parametrize(
    ("model", "launches", "waits", "megabytes"),
    [
        (anyfit.SVC(), 250, 60, 22),
        (anyfit.SVC(multiclass="ovr"), 450, 80, 23),
        (anyfit.SVC(kernel="poly", coef0=1.0), 300, 65, 21),
        (anyfit.SVC(kernel=Matern(6.0) + 0.01 * Linear()), 450, 60, 22),
        (anyfit.SVC(probability=True, random_state=0), 850, 165, 120),
    ],
    ids=["ovo", "ovr", "poly", "sum", "probability"],
)
def test_all_machines_advance_in_one_round(
    backend, card, counting, model, launches, waits, megabytes
):
    X, y = classes(2800, 32, 4)
    fitted, counts = counted_fit(backend, counting, model, X, y)
    assert counts.launches <= launches
    assert counts.waits <= waits
    assert counts.bytes_down <= megabytes * 1e6
    method = "predict_proba" if model.probability else "decision_function"
    queries = backend.put(X[:500])
    with counting() as counts:
        answer = getattr(fitted, method)(queries)
    assert counts.launches <= 160
    assert counts.waits <= 6
    assert_allclose(backend.get(answer), getattr(clone(model).fit(X, y), method)(X[:500]), 0, 5e-3)


def test_many_small_pairs_of_unequal_classes_take_a_few_transfers(backend, card, counting):
    X, y = classes(900, 8, 16)
    y = np.minimum(y, 11)
    model = anyfit.SVC(tol=1e-6, decision_function_shape="ovo")
    fitted, counts = counted_fit(backend, counting, model, X, y)
    assert counts.launches <= 100
    assert counts.waits <= 24  # for 66 pairs
    expected = model.fit(X, y).decision_function(X)
    assert_allclose(backend.call(fitted.decision_function, X), expected, 0, 1e-4)


def test_regression_sends_only_the_new_rows_of_each_block(backend, card, counting):
    X, y = line(3000, 16, 2)
    fitted, counts = counted_fit(backend, counting, anyfit.SVR(), X, y)
    assert counts.launches <= 380
    assert counts.waits <= 85
    assert counts.bytes_down <= 12e6
    assert_allclose(backend.call(fitted.predict, X), anyfit.SVR().fit(X, y).predict(X), 0, 5e-3)


@pytest.mark.parametrize("kernel", ["rbf", Matern(6.0, 2.5)], ids=str)
def test_a_batch_keeps_to_the_memory_budget(backend, counting, monkeypatch, kernel):
    monkeypatch.setattr(type(backend.device), "tile_bytes", lambda _: 2**26)
    X, y = classes(4000, 32, 5)
    _, counts = counted_fit(backend, counting, anyfit.SVC(kernel=kernel), X, y)
    assert counts.peak_bytes <= 2**26 + 2 * X.nbytes


@pytest.mark.parametrize(
    ("model", "launches", "waits"),
    [(GP(), 4000, 250), (GP(RBF() + Linear()), 4700, 380), (GP(n_inducing=24), 12000, 620)],
    ids=["default", "sum", "inducing"],
)
def test_learning_a_process(backend, card, counting, model, launches, waits):
    X, y = classes(450, 2, 2)[0], np.random.default_rng(0).normal(size=450) / 4
    y += np.sin(X[:, 0]) + X[:, 1]
    fitted, counts = counted_fit(backend, counting, model, X, y)
    assert counts.launches <= launches
    assert counts.waits <= waits
    assert counts.bytes_down <= 3 * X.nbytes + 20_000
    queries = backend.put(X)
    with counting() as counts:
        answers = fitted.predict(queries, return_std=True)
    assert counts.launches <= 120
    assert counts.waits <= 10
    expected = clone(model).fit(X, y).predict(X, return_std=True)
    assert_allclose([*map(backend.get, answers)], expected, 0, 1e-3)


def test_the_inverse_by_halves(backend, card):
    """At this size a card with slow float64 splits the matrix."""
    A = np.random.default_rng(0).normal(size=(901, 40))
    K, device = A @ A.T + np.eye(901), backend.device
    with device.active():
        inverse = _inverse(device, device.put(np.linalg.cholesky(K, upper=True)))
    assert_allclose(to_host(inverse) @ K, np.eye(901), atol=1e-9)


@pytest.mark.parametrize("model", [anyfit.SVC(), GP()], ids=["SVC", "GP"])
def test_few_rows_are_fitted_on_the_host(backend, card, counting, real_routes, model):
    X, y = classes(100, 4, 2)
    fitted, counts = counted_fit(backend, counting, model, X, y)
    assert counts.launches <= 20
    assert_allclose(backend.call(fitted.predict, X), clone(model).fit(X, y).predict(X), atol=1e-5)
