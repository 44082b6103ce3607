import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import anyfit
from tests.cases import column


def draw(n_rows, width, n_classes=2, noise=0.3):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, width))
    z = X @ rng.normal(size=(width, n_classes)) / width**0.5
    return X, (z + noise * rng.normal(size=z.shape)).argmax(axis=1), rng.uniform(0.5, 2, n_rows)


def objective(w, b, X, positive, cost, power):
    return w @ w / 2 + cost @ np.maximum(0, 1 - (2 * positive - 1) * (X @ w + b)) ** power


def optimum(X, positive, cost, power):
    if power == 1:
        best = sklearn.svm.SVC(kernel="linear", tol=1e-5).fit(X, positive, cost)
        return objective(best.coef_[0], best.intercept_[0], X, positive, cost, 1)
    design = np.c_[X, np.ones(len(X))] * (2 * positive - 1)[:, None]

    def smooth(p):
        short = np.maximum(0, 1 - design @ p)
        return p[:-1] @ p[:-1] / 2 + cost @ short**2, np.r_[p[:-1], 0] - 2 * (cost * short) @ design

    return scipy.optimize.minimize(
        smooth, 0 * design[0], jac=True, method="L-BFGS-B", tol=1e-14
    ).fun


@pytest.mark.parametrize(("cls", "power"), [(anyfit.LinearSVM, 1), (anyfit.LinearSVC, 2)])
@pytest.mark.parametrize(
    ("shape", "C", "dtype"),
    [
        ((100, 4), 1e-3, "f8"),
        ((100, 4), 1, "f8"),
        ((100, 4), 1e3, "f8"),
        ((40, 100), 1, "f8"),
        ((50, 3000), 1, "f8"),
        ((2500, 90, 3, 0.05), 0.1, "f4"),
    ],
)
def test_each_output_reaches_the_stated_objective(backend, cls, power, shape, C, dtype):
    X, y, weight = draw(*shape)
    X = (X + 1).astype(dtype)
    model = backend.fit(cls(C=C), X, y, sample_weight=weight)
    planes = zip(backend.get(model.coef_), backend.get(model.intercept_), strict=True)
    for k, (w, b) in enumerate(planes, start=int(y.max() == 1)):
        reached = objective(w.astype("f8"), b, X, y == k, C * weight, power)
        assert reached <= optimum(X.astype("f8"), y == k, C * weight, power) * (1 + 1e-4)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("free", [True, False])
def test_wide_sparse_counts(backend, loss, free):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((300, 5000), density=0.01, rng=rng, format="csr")
    y, power = rng.integers(0, 2, 300), 1 + (loss != "hinge")
    model = anyfit.LinearSVC(loss=loss, fit_intercept=free).fit(backend.sparse(X), y)
    reached = objective(backend.get(model.weights), model.bias, X, y, np.ones(300), power)
    if free:
        best = optimum(X.toarray(), y, np.ones(300), power)
    else:
        w = sklearn.svm.LinearSVC(loss=loss, fit_intercept=False, tol=1e-8).fit(X, y).coef_[0]
        best = objective(w, 0, X, y, np.ones(300), power)
    assert reached == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("cls", [anyfit.LinearSVM, anyfit.LinearSVC])
@pytest.mark.parametrize(("start", "step"), [(2000, 1), (1.7e9, 86400)])
def test_years_and_timestamps(backend, cls, start, step):
    X, y = column(start + step * np.r_[0:10, 15:25]), np.repeat([0, 1], 10)
    model = backend.fit(cls(), X, y)
    assert_array_equal(backend.call(model.predict, X), y)
    assert abs(backend.call(model.decision_function, [[start + 12 * step]])[0]) < 1e-3


def test_a_fixed_step_is_plain_subgradient_descent(backend):
    X, y, _ = draw(40, 3)
    signs, w, b = 2 * y - 1, np.zeros(3), 0.0
    for _ in range(9):
        pulls = signs * (signs * (X @ w + b) < 1)
        w, b = w - 0.2 * (w / 2 - pulls @ X) / 40, b + 0.2 * pulls.mean()
    model = anyfit.LinearSVM(C=2, learning_rate=0.2, n_iterations=9, batch_size=40)
    assert_allclose(backend.get(backend.fit(model, X, y).weights), w)
    assert (model.bias, len(model.loss_history)) == (pytest.approx(b), 9)


def test_a_fixed_step_stops_near_the_optimum_or_warns(backend):
    X, y, _ = draw(200, 3, noise=1)
    model = backend.fit(anyfit.LinearSVM(learning_rate=0.05, random_state=0), X, y)
    reached = objective(backend.get(model.weights), model.bias, X, y, np.ones(200), 1)
    assert reached < 1.01 * optimum(X, y, np.ones(200), 1)
    with pytest.warns(ConvergenceWarning, match="learning_rate"):
        backend.fit(model.set_params(learning_rate=1e-9, max_iter=10), X, y)


@pytest.mark.parametrize(("cls", "power"), [(anyfit.LinearSVM, 1), (anyfit.LinearSVC, 2)])
def test_the_primal_takes_over_where_the_dual_gives_up(backend, monkeypatch, cls, power):
    monkeypatch.setattr("anyfit.svm.linear_dual._MOST_ROUNDS", 0)
    X, y, weight = draw(200, 6)
    model = backend.fit(cls(), X, y, sample_weight=weight)
    reached = objective(backend.get(model.coef_)[0], model.bias, X, y, weight, power)
    assert model.n_iter_ > 1
    assert reached <= optimum(X, y, weight, power) * (1 + 1e-7)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_rare_classes_reach_the_optimum(backend, dtype):
    X, y, weight = draw(1500, 12, n_classes=20)
    X = X.astype(dtype)
    model = backend.fit(anyfit.LinearSVM(), X, y, sample_weight=weight)
    W, b = backend.get(model.coef_), backend.get(model.intercept_)
    for k in range(0, 20, 4):
        reached = objective(W[k], b[k], X, y == k, weight, 1)
        assert reached <= optimum(X, y == k, weight, 1) * (1 + 1e-5)
