import tracemalloc

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.multiclass import OneVsRestClassifier

import anyfit
from anyfit.kernels import RBF, Linear, Matern
from tests.cases import clusters, column

KERNELS = {
    "rbf": {"gamma": 0.4},
    "linear": {},
    "poly": {"gamma": 0.3, "coef0": 1.0, "degree": 3},
}


def draw(n_rows, kind="plain", n_classes=2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4))
    X[1::3] = X[::3][: len(X[1::3])] if kind == "duplicates" else X[1::3]
    target = X[:, 0] + np.sin(2 * X[:, 1]) + rng.normal(size=n_rows) / 2
    cuts = [0.93] if kind == "imbalanced" else np.arange(1, n_classes) / n_classes
    weight = rng.uniform(0.2, 3, n_rows) if kind == "weights" else np.ones(n_rows)
    return X, target, np.digitize(target, np.quantile(target, cuts)), weight


def all_coefficients(model, n_rows, get=np.asarray):
    beta = np.zeros(n_rows)
    beta[get(model.support_)] = get(model.dual_coef_)[0]
    return beta


def check_against_libsvm(backend, name, X, y, weight, kernel, C, tolerance):
    options = {"kernel": kernel, "C": C, **KERNELS[kernel]}
    ours = backend.fit(getattr(anyfit, name)(**options), X, y, sample_weight=weight)
    theirs = getattr(sklearn.svm, name)(**options, tol=1e-4).fit(X, y, weight)
    K = pairwise_kernels(X.astype("f8"), metric=kernel, **KERNELS[kernel])
    target, epsilon = (2.0 * y - 1, 0) if name == "SVC" else (y, 0.1)
    beta = all_coefficients(ours, len(X), backend.get)

    def dual(beta):
        return beta @ K @ beta / 2 - target @ beta + epsilon * np.abs(beta).sum()

    assert dual(beta) == pytest.approx(dual(all_coefficients(theirs, len(X))), rel=1e-3)
    values = backend.call(ours.decision_function if name == "SVC" else ours.predict, X)
    assert_allclose(values, K @ beta + backend.get(ours.intercept_), atol=5e-4)
    expected = theirs.decision_function(X) if name == "SVC" else theirs.predict(X)
    assert_allclose(values, expected, rtol=0.01, atol=tolerance)

    # The optimality conditions: no coefficient that may rise or fall would gain by it.
    cost, residual = C * weight, target - values
    low, high = (-cost * (y == 0), cost * (y == 1)) if name == "SVC" else (-cost, cost)
    assert abs(beta.sum()) < 1e-9 * cost.sum()
    assert ((low <= beta) & (beta <= high)).all()
    assert (residual - np.where(beta < 0, -epsilon, epsilon))[beta < high].max() < 1.1e-3
    assert (residual + np.where(beta > 0, -epsilon, epsilon))[beta > low].min() > -1.1e-3


@pytest.mark.parametrize("name", ["SVC", "SVR"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("C", [1e-3, 1, 1e4])
@pytest.mark.parametrize("kind", ["plain", "weights", "duplicates", "imbalanced"])
def test_the_dual_solution_is_libsvms(backend, name, kernel, C, kind):
    X, target, labels, weight = draw(40 if (kernel, C) == ("poly", 1e4) else 60, kind)
    # libsvm keeps its kernel in float32, which costs it digits in proportion to C.
    tolerance = 0.02 if C < 1e4 else 0.3
    y = labels if name == "SVC" else target
    check_against_libsvm(backend, name, X, y, weight, kernel, C, tolerance)


@pytest.mark.parametrize("name", ["SVC", "SVR"])
@pytest.mark.parametrize(("kernel", "dtype"), [("rbf", "f4"), ("linear", "f8"), ("poly", "f8")])
def test_working_sets_with_a_cache_too_small_for_the_matrix(
    backend, small_blocks, name, kernel, dtype
):
    X, target, labels, weight = draw(2200, "weights")
    y = labels if name == "SVC" else target
    check_against_libsvm(backend, name, X.astype(dtype), y, weight, kernel, 1.0, 0.02)


@pytest.mark.parametrize("kernel", KERNELS)
def test_many_classes_match_libsvm(backend, kernel):
    X, _, y, _ = draw(160, n_classes=4)
    options = {"kernel": kernel, "tol": 1e-5, "class_weight": {1: 2}, **KERNELS[kernel]}
    ours = backend.fit(anyfit.SVC(**options), X, y)
    theirs = sklearn.svm.SVC(**options, break_ties=True).fit(X, y)
    assert_array_equal(backend.call(ours.predict, X), theirs.predict(X))
    names = ["support_", "n_support_", "support_vectors_", "dual_coef_", "intercept_"]
    # A linear kernel has low rank, so many sets of support vectors give its one plane.
    for name in ["coef_", "intercept_"] if kernel == "linear" else names:
        assert_allclose(backend.get(getattr(ours, name)), getattr(theirs, name), atol=1e-3)
    for shape in ("ovr", "ovo"):
        for model in (ours, theirs):
            model.set_params(decision_function_shape=shape)
        assert_allclose(
            backend.call(ours.decision_function, X), theirs.decision_function(X), 0, 1e-3
        )


class MatricesOnly(RBF):
    def between(self, device, A, B):
        assert A.ndim == B.ndim == 2
        return super().between(device, A, B)


@pytest.mark.parametrize(
    ("kernel", "gap"),
    [(RBF(), 0), (RBF(), 1e6), (MatricesOnly(), 0)],
    ids=["near", "far", "subclass"],
)
def test_unequal_problems_in_one_batch_match_libsvm(backend, monkeypatch, kernel, gap):
    """They end in different rounds, and together overflow their cache."""
    monkeypatch.setattr("anyfit.svm.batches.working_set_size", lambda *_: 32)
    X, target, _, _ = draw(400)
    y = np.digitize(target, np.quantile(target, [0.05, 0.12, 0.35, 0.65]))
    X[::2, 0] += gap
    options = {"tol": 1e-6, "decision_function_shape": "ovo"}
    K = np.exp(-cdist(X, X, "sqeuclidean") / 2)
    expected = sklearn.svm.SVC(kernel="precomputed", **options).fit(K, y).decision_function(K)
    model = backend.fit(anyfit.SVC(kernel=kernel, cache_size=1.5, **options), X, y)
    assert_allclose(backend.call(model.decision_function, X), expected, atol=1e-4)


def test_one_against_the_rest_three_ways(backend):
    X, _, y, _ = draw(120, n_classes=3)
    options = {"gamma": 0.4, "tol": 1e-7}
    expected = OneVsRestClassifier(sklearn.svm.SVC(**options)).fit(X, y).decision_function(X)
    for model in (
        anyfit.SVC(multiclass="ovr", **options),
        anyfit.OneVsRestClassifier(anyfit.SVC(**options)),
    ):
        assert_allclose(
            backend.call(backend.fit(model, X, y).decision_function, X), expected, 0, 1e-5
        )


@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_a_kernel_as_an_object_a_function_or_a_matrix(backend, name):
    X, target, labels, _ = draw(100, n_classes=3)
    y, method = (labels, "decision_function") if name == "SVC" else (target, "predict")
    kernel = 2 * Matern([1, 2, 3, 4], nu=2.5) + 0.1 * Linear()
    K, K_new = kernel(X), kernel(X[:9] + 0.3, X)
    expected = getattr(
        getattr(sklearn.svm, name)(kernel="precomputed", tol=1e-7).fit(K, y), method
    )(K_new)

    def function(A, B):
        assert backend.owns(A)
        return kernel(A, B)

    for given, A, queries in [
        (kernel, X, X[:9] + 0.3),
        (function, X, X[:9] + 0.3),
        ("precomputed", K, K_new),
    ]:
        model = backend.fit(getattr(anyfit, name)(kernel=given, tol=1e-7), A, y)
        assert_allclose(backend.call(getattr(model, method), queries), expected, atol=1e-4)


@pytest.mark.parametrize(("n_classes", "multiclass"), [(2, "ovo"), (3, "ovo"), (3, "ovr")])
def test_probabilities_are_near_the_true_ones(backend, n_classes, multiclass):
    rng = np.random.default_rng(0)
    y, centres = np.arange(600) % n_classes, 1.5 * np.eye(3)[:n_classes]
    X = centres[y] + rng.normal(size=(600, 3))
    truth = np.exp(-cdist(X, centres, "sqeuclidean") / 2)
    model = anyfit.SVC(kernel="linear", multiclass=multiclass, probability=True, random_state=0)
    chances = backend.call(backend.fit(model, X, y).predict_proba, X)
    assert_allclose(chances.sum(axis=1), 1)
    assert np.abs(chances - truth / truth.sum(axis=1, keepdims=True)).mean() < (
        0.04 if multiclass == "ovo" else 0.06
    )
    assert not hasattr(anyfit.SVC(), "predict_proba")


def test_probabilities_are_not_fooled_by_memorising_and_survive_a_lone_row(backend):
    X, y = draw(120)[0], np.r_[np.arange(119) % 2, 2]
    model = backend.fit(anyfit.SVC(gamma=50, C=100, probability=True, random_state=0), X, y)
    assert backend.call(model.predict_proba, X + 1)[:, :2].max() < 0.75


@pytest.mark.parametrize("gap", [0, 3e7])
def test_timestamps_a_second_apart(backend, gap):
    X = column(1.7e9 + np.array([0, 1, gap, gap + 1]))
    model = backend.fit(anyfit.SVC(gamma=1.0, C=10), X, [0, 1, 0, 1])
    assert_allclose(backend.call(model.decision_function, X), [-1, 1, -1, 1], atol=2e-3)


def test_two_distant_sites_in_large_float32(backend):
    X, _, y, _ = draw(2200)
    X = (np.round(8 * X) / 8 + 1e5 * (np.arange(2200) % 2)[:, None]).astype("f4")
    model, near = anyfit.SVC(gamma=0.4), X - (1e5 - 100) * (X > 1e4)
    expected = model.fit(near, y).decision_function(near[:50])
    assert_allclose(
        backend.call(backend.fit(model, X, y).decision_function, X[:50]), expected, 0, 5e-3
    )


def test_a_linear_kernel_on_raw_columns_is_the_linear_svm(backend):
    X, _, y, _ = draw(300)
    X = X * [1e3, 1, 0.1, 50] + [1.7e9, 2000, 0, 0]
    dual, primal = backend.fit(anyfit.SVC(kernel="linear"), X, y), anyfit.LinearSVM().fit(X, y)
    assert_allclose(backend.call(dual.decision_function, X), primal.decision_function(X), atol=0.02)


def test_a_class_with_no_weight(backend):
    X, y = clusters()
    model = backend.fit(anyfit.SVC(), X, y, sample_weight=y > 0)
    assert_array_equal(backend.call(model.predict, X[y > 0]), y[y > 0])
    assert_array_equal(backend.get(model.support_vectors_), X[backend.get(model.support_)])
    assert (y[backend.get(model.support_)] > 0).all()


def test_regression_in_tiny_units_and_with_no_support(backend):
    X, y, _, _ = draw(80)
    expected = anyfit.SVR().fit(X, y).predict(X)
    tiny = backend.predict(anyfit.SVR(C=1e-9, epsilon=1e-10), X, 1e-9 * y)
    assert_allclose(tiny * 1e9, expected, atol=5e-3)
    assert_allclose(backend.predict(anyfit.SVR(), X, np.full(80, 0.1)), 0.1)


@pytest.mark.parametrize("unit", [0.01, 1e5])
def test_default_settings_that_do_not_suit_the_target_warn(unit):
    X, y, _, _ = draw(100)
    with pytest.warns(ConvergenceWarning, match="Try C="):
        anyfit.SVR().fit(X, unit * y)
    with pytest.raises(ValueError, match="named kernels"):
        anyfit.SVR(kernel=RBF(), gamma=3).fit(X, y)


def test_class_weights_move_the_boundary_but_not_the_base_rate():
    X, y = draw(400)[0], np.arange(400) % 20 == 0
    model = anyfit.SVC(probability=True, class_weight="balanced", random_state=0).fit(X, y)
    assert model.predict_proba(X + 0.5)[:, 1].mean() == pytest.approx(0.05, abs=0.02)


def test_a_problem_that_will_not_converge_ends_with_a_warning():
    X, _, y, _ = draw(100)
    with pytest.warns(ConvergenceWarning, match="Scale the columns"):
        anyfit.SVC(kernel="poly", gamma=1.0, C=1e6).fit(1e4 + X, y)


@pytest.mark.parametrize("n_rows", [100, 1200])
def test_a_kernel_that_overflows_is_refused(backend, n_rows):
    X, _, y, _ = draw(n_rows)
    with pytest.raises(ValueError, match="overflows"):
        backend.fit(anyfit.SVC(kernel="poly", gamma=1.0, degree=9), 1e30 * X, y)


def test_memory_is_bounded_by_the_cache():
    X, _, y, _ = draw(12_000)
    anyfit.SVC().fit(X[:3000], y[:3000])
    tracemalloc.start()
    anyfit.SVC(kernel=RBF(2.0), cache_size=20).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # the matrix would be 576 MB
