"""Models that go through the products of their rows, where columns far outnumber those."""

import numpy as np
import pytest
import sklearn.linear_model
import sklearn.svm
from numpy.testing import assert_allclose
from scipy.special import log_softmax

from anyfit import (
    LinearSVC,
    LinearSVM,
    LogisticRegression,
    LogisticRegressionCV,
    Ridge,
    RidgeCV,
    SoftmaxRegression,
)
from anyfit._backend import HOST
from anyfit._inputs.rows import Rows
from anyfit._solvers.free_descent import WideDescent
from anyfit._solvers.losses import LogisticLoss
from anyfit._solvers.objective import LinearObjective
from anyfit._solvers.stopping import Stopping

KINDS = ["plain", "offset", "raw", "repeated"]


def draw(kind, dtype):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 18_000))
    Y = X[:, :2] + X[:, 2:200].sum(axis=1, keepdims=True) / 10 + [5, 0]
    if kind == "offset":
        X += 3000
    if kind == "raw":
        X += rng.normal(size=(60, 3)) @ rng.normal(size=(3, 18_000))
        X *= 10 ** rng.uniform(-2, 1, 18_000)
    if kind == "repeated":
        X[:5], X[10] = X[5:10], 0
    return X.astype(dtype), Y, rng.integers(1, 4, 60)


def as_square(X):
    """Rows with the same products, on which a reference solver is quick."""
    U, sizes, _ = np.linalg.svd(X.astype("f8") - X.mean(axis=0, dtype="f8"), full_matrices=False)
    return U * sizes


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_ridge_matches_the_svd(backend, kind, dtype, fit_intercept):
    X, Y, weight = draw(kind, dtype)
    options = {"alpha": np.array([300.0, 0.5]), "fit_intercept": fit_intercept}
    model = backend.fit(Ridge(**options), X, Y, sample_weight=weight)
    exact = sklearn.linear_model.Ridge(solver="svd", **options).fit(X.astype("f8"), Y, weight)
    tolerance = 2e-7 if dtype == "f4" else 1e-9
    assert_allclose(backend.get(model.coef_), exact.coef_, atol=tolerance * abs(exact.coef_).max())
    if fit_intercept:
        assert_allclose(backend.call(model.predict, X), exact.predict(X), atol=1e3 * tolerance)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_ridge_scores_are_those_of_leaving_each_row_out(backend, kind, dtype):
    (X, Y, weight), alphas = draw(kind, dtype), [10.0, 1e4, 1e7]
    model = backend.fit(RidgeCV(alphas, alpha_per_target=True), X, Y, sample_weight=weight)
    Z, errors = as_square(X), np.zeros((3, 2))
    for i, others in enumerate(~np.eye(60, dtype=bool)):
        for k, alpha in enumerate(alphas):
            fit = sklearn.linear_model.Ridge(alpha).fit(Z[others], Y[others], weight[others])
            errors[k] += weight[i] * (fit.predict(Z[[i]])[0] - Y[i]) ** 2 / weight.sum()
    assert_allclose(backend.get(model.cv_scores_), -errors, rtol=1e-4 if dtype == "f4" else 1e-7)
    refit = sklearn.linear_model.Ridge(backend.get(model.alpha_)).fit(Z, Y, weight)
    assert_allclose(backend.call(model.predict, X), refit.predict(Z), atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("cls", "n_classes"), [(LogisticRegression, 2), (SoftmaxRegression, 3)])
def test_logistic_reaches_the_optimum(backend, kind, dtype, cls, n_classes):
    X, Y, weight = draw(kind, dtype)
    y, Z = Y[:, 0].argsort().argsort() * n_classes // 60, as_square(X)

    def objective(z, W):
        z = np.c_[0 * z, z] if z.ndim == 1 else z
        return np.sum(W.astype("f8") ** 2) / 2 - weight @ log_softmax(z, axis=1)[np.arange(60), y]

    model = backend.fit(cls(), X, y, sample_weight=weight)
    exact = sklearn.linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-9)
    exact.fit(Z, y, weight)
    ours = objective(
        backend.call(model.decision_function, X.astype("f8")), backend.get(model.coef_)
    )
    assert ours == pytest.approx(objective(exact.decision_function(Z), exact.coef_), rel=1e-4)


def test_a_path_scores_as_separate_fits_do(backend):
    X, Y, _ = draw("plain", "f4")
    y, Cs = (Y[:, 1] > 0).astype(int), [1e-4, 1.0]
    search = LogisticRegressionCV(Cs=Cs, scoring="neg_log_loss")
    search.fit(backend.put(X), y, validation=(backend.put(X[:20] + X[20:40]), y[:20]))
    for C, score in zip(Cs, backend.get(search.scores_)[0], strict=True):
        chances = LogisticRegression(C=C).fit(X, y).predict_proba(X[:20] + X[20:40])
        assert score == pytest.approx(np.log(chances[np.arange(20), y[:20]]).mean(), rel=1e-2)


@pytest.mark.parametrize("kind", KINDS)
def test_the_hinge_matches_libsvm(backend, kind):
    X, Y, weight = draw(kind, "f8")
    y, Z = (Y[:, 1] > 0).astype(int), as_square(X)
    model = backend.fit(LinearSVM(C=1e-3), X, y, sample_weight=weight)
    exact = sklearn.svm.SVC(C=1e-3, kernel="linear", tol=1e-9).fit(Z, y, weight)
    assert_allclose(backend.call(model.decision_function, X), exact.decision_function(Z), atol=2e-3)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_no_intercept_matches_liblinear(backend, loss):
    X, Y, _ = draw("repeated", "f8")
    y, options = Y[:, 0].argsort().argsort() // 20, {"C": 1e-4, "fit_intercept": False}
    model = backend.fit(LinearSVC(loss=loss, **options), X, y)
    exact = sklearn.svm.LinearSVC(loss=loss, tol=1e-8, **options).fit(X, y)
    assert_allclose(backend.call(model.decision_function, X), exact.decision_function(X), atol=2e-3)


@pytest.mark.parametrize("heavy", [1e8, 1e10])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_one_heavy_row_leaves_the_scores_their_digits(dtype, heavy):
    X, Y, _ = draw("plain", dtype)
    weight = np.r_[heavy, np.ones(59)]
    ours, narrow = (RidgeCV([1, 1e5]).fit(A, Y, weight) for A in (X, as_square(X)))
    assert_allclose(ours.cv_scores_, narrow.cv_scores_, rtol=1e-4)


def test_a_huge_c_gives_the_hard_margin():
    X, Y, _ = draw("plain", "f8")
    y, Z = (Y[:, 1] > 0).astype(int), as_square(X)
    model, exact = LinearSVM(C=1e12).fit(X, y), sklearn.svm.SVC(kernel="linear", tol=1e-9).fit(Z, y)
    assert model.n_iter_ < 5
    assert_allclose(model.decision_function(X), exact.decision_function(Z), atol=1e-3)


def test_a_fit_cut_short_leaves_the_next_on_a_path_its_own_penalty():
    X, Y, _ = draw("plain", "f8")
    y = (Y[:, 1] > 0).astype(int)
    rows = Rows(HOST, X, X.dtype, X.shape[1], y)
    descent = WideDescent(LinearObjective(rows, LogisticLoss(), 1, 1e3, True), np.zeros(1))
    assert descent.solve(1e3, Stopping("", 1, 1e-4)).trouble
    W = descent.solve(1 / 60, Stopping("", 1000, 1e-4)).params[:, :-1]
    expected = LogisticRegression(C=1).fit(X, y).coef_
    assert_allclose(W, expected, atol=1e-2 * abs(expected).max())
