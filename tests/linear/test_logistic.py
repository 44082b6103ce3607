import numpy as np
import pytest
import scipy.sparse
import sklearn.linear_model
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logsumexp, softmax
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.exceptions import ConvergenceWarning

import anyfit
from tests.cases import clusters, column


def overlapping(n_rows, width, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, width))
    z = X @ rng.normal(size=(width, n_classes)) * 2 / width**0.5
    return X, (z + rng.gumbel(size=z.shape)).argmax(axis=1)


def objective(model, X, y, C=1.0):
    W = model.coef_.astype("f8")
    z = model.decision_function(X).astype("f8")
    z = np.c_[0 * z, z] if z.ndim == 1 else z
    return np.mean(logsumexp(z, axis=1) - z[np.arange(len(y)), y]) + (W**2).sum() / 2 / C / len(y)


def reference(solver="newton-cholesky", **options):
    return sklearn.linear_model.LogisticRegression(
        solver=solver, tol=1e-10, max_iter=999, **options
    )


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": 0.01},
        {"fit_intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {0: 3}},
    ],
)
def test_matches_scikit_learn(backend, n_classes, options):
    X, y = overlapping(200, 5, n_classes)
    weight = 1 + np.arange(200) % 3
    ours = backend.fit(anyfit.LogisticRegression(**options), X, y, sample_weight=weight)
    theirs = reference(**options).fit(X, y, weight)
    assert_allclose(backend.get(ours.coef_), theirs.coef_, atol=1e-4)
    assert_allclose(backend.get(ours.intercept_), theirs.intercept_, atol=1e-4)
    for method in ("predict_proba", "predict_log_proba", "decision_function"):
        assert_allclose(backend.call(getattr(ours, method), X), getattr(theirs, method)(X), 0, 1e-4)


@pytest.mark.parametrize(
    "shape",
    [(9000, 30, 2), (9000, 30, 4), (2000, 10, 40), (60, 3000, 3)],
    ids=["sampled", "sampled for each class", "shared", "diagonal"],
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_every_preconditioner_reaches_the_optimum(backend, small_blocks, shape, dtype):
    X, y = overlapping(*shape)
    X = X.astype(dtype)
    ours = backend.fit(anyfit.LogisticRegression(random_state=1), X, y).to("numpy")
    best = objective(reference("lbfgs").fit(X.astype("f8"), y), X, y)
    assert objective(ours, X, y) == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_raw_measurements_converge(backend, dtype):
    X, y = load_breast_cancer(return_X_y=True)
    ours = backend.fit(anyfit.LogisticRegression(), X.astype(dtype), y).to("numpy")
    assert objective(ours, X, y) == pytest.approx(objective(reference().fit(X, y), X, y), rel=1e-5)


def test_rare_and_nearly_dependent_columns_in_large_float32(backend):
    X, y = overlapping(30_000, 8, 2)
    rare = np.zeros((30_000, 2))
    rare[::3000] = [255, 255]
    rare[:2, 1], y[:2] = 100, [0, 1]
    X = np.c_[X[:, 1:], X[:, 1] + 1e-4 * X[:, 0], rare].astype("f4")
    ours = backend.fit(anyfit.LogisticRegression(C=1e10), X, y).to("numpy")
    wide = X.astype("f8")
    best = objective(reference(C=1e10).fit(wide, y), wide, y, 1e10)
    assert objective(ours, wide, y, 1e10) == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("sparse", [False, True])
def test_two_timestamps(backend, sparse):
    X, y = column(np.repeat([1.7e9, 1.7e9 + 86400], 100)), np.repeat([1, 0, 1, 0], [20, 80, 80, 20])
    model = anyfit.LogisticRegression().fit((backend.sparse if sparse else backend.put)(X), y)
    assert_allclose(backend.call(model.predict_proba, X[[0, -1]])[:, 1], [0.2, 0.8], atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("sentinel", "dtype"), [(9999999, "f4"), (999999999, "f8"), (1e5, "f8")])
def test_one_extreme_cell_does_not_hide_its_column(backend, n_classes, sentinel, dtype):
    X, y = overlapping(8000, 4, n_classes)
    clean = reference().fit(X, y)
    # On the side where it agrees with the other rows, it costs the optimum nothing.
    j = np.abs(clean.coef_).max(axis=0).argmax()
    slopes = np.r_[[0] * (n_classes == 2), clean.coef_[:, j]]
    X[np.argmax(y == slopes.argmax()), j] = sentinel
    ours = backend.fit(anyfit.LogisticRegression(), X.astype(dtype), y)
    assert_allclose(backend.get(ours.coef_), clean.coef_, atol=0.01)


def test_a_heavy_tail_in_float32(backend):
    rng = np.random.default_rng(0)
    B = rng.normal(size=(30_000, 8))
    y = (rng.random(30_000) < expit(3 * B[:, 0] + B[:, 1])).astype(int)
    X = np.c_[np.exp(4 * B[:, 0]), B[:, 1:]]
    ours = backend.fit(anyfit.LogisticRegression(), X.astype("f4"), y).to("numpy")
    assert objective(ours, X, y) == pytest.approx(objective(reference().fit(X, y), X, y), rel=1e-4)


def test_the_signal_may_be_the_gap_between_two_timestamps(backend):
    B, y = overlapping(8000, 3, 2)
    start = 1.7e12 + 1e10 * B[:, 2]
    X = np.c_[start, start + 100 * (4 + B[:, 0]), B[:, 1]]
    model = backend.fit(anyfit.LogisticRegression(), X, y)
    assert_allclose(
        backend.call(model.predict_proba, X), reference().fit(B, y).predict_proba(B), 0, 0.01
    )


def test_wide_sparse(backend):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((400, 6000), density=0.01, rng=rng, format="csr")
    y = rng.integers(0, 3, 400)
    ours = anyfit.LogisticRegression().fit(backend.sparse(X), y).to("numpy")
    assert objective(ours, X, y) == pytest.approx(objective(reference("lbfgs").fit(X, y), X, y))


def test_softmax_on_two_classes_is_logistic_with_twice_the_C(backend):
    X, y = overlapping(100, 3, 2)
    two, one = (
        backend.fit(anyfit.SoftmaxRegression(), X, y),
        anyfit.LogisticRegression(C=2).fit(X, y),
    )
    assert_allclose(backend.get(two.weights), np.c_[-one.weights, one.weights] / 2, atol=1e-5)
    assert_allclose(backend.get(two.bias), [-one.bias / 2, one.bias / 2], atol=1e-5)


def test_threshold(backend):
    X, y = overlapping(100, 3, 2)
    model = backend.fit(anyfit.LogisticRegression(), X, y + 1)
    chance = backend.call(model.predict_proba, X)[:, 1]
    for threshold in (0, 0.2, 0.5, 0.9, 1):
        predicted = backend.call(model.predict, X, threshold=threshold)
        assert_array_equal(predicted, 1 + (chance > threshold))
    with pytest.raises(ValueError, match="needs two classes"):
        backend.fit(model, *clusters()).predict(clusters()[0], threshold=0.3)


def test_separable_classes_with_no_penalty_warn(backend):
    X, y = clusters()
    with pytest.warns(ConvergenceWarning, match="finite C"):
        assert_array_equal(backend.predict(anyfit.LogisticRegression(C=np.inf), X, y), y)


def test_textbook_value(backend):
    X, y = make_classification(n_samples=1000, n_features=10, random_state=42)
    model = anyfit.LogisticRegression(learning_rate=0.1, n_iterations=1000, C=np.inf)
    assert backend.fit(model, X, y).score(backend.put(X), y) == 0.857
    assert len(model.loss_history) == model.n_iter_ == 1000
    assert model.loss_history[0] == pytest.approx(np.log(2))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_fixed_steps_are_the_textbook_ones(backend, n_classes):
    X, y = overlapping(50, 3, n_classes)
    truth = np.eye(n_classes)[y][:, int(n_classes == 2) :]
    W, b = np.zeros((3, truth.shape[1])), 0
    for _ in range(7):
        errors = (expit(X @ W + b) if n_classes == 2 else softmax(X @ W + b, axis=1)) - truth
        W, b = W - 0.3 * (X.T @ errors + W / 2) / 50, b - 0.3 * errors.mean(axis=0)
    model = backend.fit(anyfit.LogisticRegression(C=2, learning_rate=0.3, n_iterations=7), X, y)
    assert_allclose(backend.get(model.coef_), W.T)
    assert_allclose(backend.get(model.intercept_), b)


def test_tol_and_n_iterations(backend):
    X, y = overlapping(200, 4, 3)

    def history(**options):
        return backend.fit(anyfit.LogisticRegression(**options), X, y).loss_history

    best = history(n_iterations=60)
    assert len(history(tol=0.1)) < len(history()) < len(best) == 60
    assert history(learning_rate=1.0)[-1] == pytest.approx(best[-1], rel=3e-4)
    with pytest.warns(ConvergenceWarning, match="learning_rate"):
        history(learning_rate=1e-7, max_iter=50)


@pytest.mark.parametrize("order", ["shuffled", "sorted"])
def test_curvature_from_a_pool_of_many_rows_reaches_the_optimum(order):
    X, y = overlapping(150_000, 6, 3)
    X[:, 5] = np.arange(len(X)) % 5000 == 7
    rows = np.argsort(y) if order == "sorted" else np.arange(len(y))
    model = anyfit.LogisticRegression().fit(X[rows], y[rows])
    assert objective(model, X, y) <= objective(reference().fit(X, y), X, y) * (1 + 1e-6)
