import warnings

import numpy as np
import pytest
import scipy.sparse
import sklearn.linear_model
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.pipeline import make_pipeline

import anyfit
from anyfit._base.scorers import SCORERS
from anyfit.neighbors.index import Index
from tests.optional import pd, pl

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 5))
TARGETS = X @ rng.normal(size=(5, 3)) + rng.normal(size=(90, 3)) * [0.3, 3, 9] + 100
LABELS = np.digitize(TARGETS[:, 1], [99, 102])
GROUPS, WEIGHT = np.arange(90) % 7, rng.uniform(0.5, 2, 90)


def test_train_test_split_is_scikit_learns_in_each_kind(backend):
    frame, text = pd.DataFrame(X), np.array(["a", "b", "c"])[LABELS]
    given = (
        backend.put(X),
        pl.DataFrame(X),
        frame,
        frame[0],
        text.tolist(),
        scipy.sparse.csr_array(X),
    )
    options = {"test_size": 0.3, "random_state": 4, "stratify": text}
    parts = anyfit.train_test_split(*given, **options)
    _, rows = model_selection.train_test_split(np.arange(90), **options)
    assert [type(part) for part in parts[::2]] == [type(data) for data in given]
    for part in (
        backend.get(parts[1]),
        parts[3].to_numpy(),
        parts[5].to_numpy(),
        parts[11].toarray(),
    ):
        assert_array_equal(part, X[rows])
    assert (parts[7].index.tolist(), parts[9]) == (rows.tolist(), text[rows].tolist())


@pytest.mark.parametrize("scoring", sorted(set(SCORERS) - {"correlation"}))
def test_scores_match_scikit_learns_cross_validation(backend, scoring):
    model, y = anyfit.LogisticRegression(), LABELS
    if scoring == "r2" or "error" in scoring:
        model, y = anyfit.Ridge(), TARGETS
    elif scoring in ("precision", "recall", "f1", "roc_auc"):
        y = (LABELS > 0).astype(int)
    ours = anyfit.cross_val_score(model, backend.put(X), backend.put(y), scoring=scoring, cv=3)
    assert_allclose(ours, model_selection.cross_val_score(model, X, y, scoring=scoring, cv=3), 1e-6)


def test_groups_weights_and_predictions(backend):
    model, A, folds = anyfit.GaussianNB(), backend.put(X), model_selection.StratifiedGroupKFold(3)
    options = {"groups": GROUPS, "params": {"sample_weight": WEIGHT}, "method": "predict_proba"}
    expected = model_selection.cross_val_predict(model, X, LABELS, cv=folds, **options)
    assert_allclose(
        backend.get(anyfit.cross_val_predict(model, A, LABELS, cv=3, **options)), expected
    )
    del options["method"]
    results = anyfit.cross_validate(
        model, A, LABELS, cv=folds, return_train_score=True, return_estimator=True, **options
    )
    train, test = next(folds.split(X, LABELS, GROUPS))
    for side, rows in (("train", train), ("test", test)):
        score = results["estimator"][0].score(X[rows], LABELS[rows], WEIGHT[rows])
        assert results[f"{side}_score"][0] == pytest.approx(score)


def test_sparse_rows_and_precomputed_kernels_are_divided(backend):
    expected = anyfit.cross_val_score(anyfit.SVC(kernel="linear"), X, LABELS)
    assert_allclose(
        anyfit.cross_val_score(anyfit.SVC(kernel="precomputed"), backend.put(X @ X.T), LABELS),
        expected,
    )
    expected = anyfit.cross_val_score(anyfit.Ridge(), X, TARGETS)
    assert_allclose(anyfit.cross_val_score(anyfit.Ridge(), backend.sparse(X), TARGETS), expected)


def test_a_failing_fold_raises():
    with pytest.raises(ValueError, match="one class only"):
        anyfit.cross_val_score(
            anyfit.GaussianNB(), X, np.arange(90) < 9, cv=model_selection.KFold()
        )
    with pytest.raises(ValueError, match="n_neighbors=80"):
        anyfit.GridSearchCV(anyfit.KNeighborsClassifier(), {"n_neighbors": [3, 80]}).fit(X, LABELS)
    with pytest.raises(ValueError, match="positions from 0 to 89"):
        anyfit.cross_val_score(anyfit.Ridge(), X, TARGETS, cv=[([0, 1], [90])])


@pytest.mark.parametrize(
    ("model", "grid", "y"),
    [
        (
            anyfit.KNeighborsClassifier(),
            {"n_neighbors": [3, 9, 1], "weights": ["uniform", "distance"], "p": [1, 2]},
            LABELS,
        ),
        (anyfit.Ridge(), {"alpha": [100, 0, 1], "fit_intercept": [True, False]}, TARGETS),
        (anyfit.LogisticRegression(), {"C": [10, 0.001, 0.1]}, LABELS),
        (anyfit.SVC(), [{"C": [0.1, 10], "gamma": [0.01, 1]}, {"kernel": ["linear"]}], LABELS),
        (
            make_pipeline(anyfit.PolynomialFeatures(), anyfit.Ridge()),
            {"polynomialfeatures__degree": [2, 1], "ridge__alpha": [0.1, 30]},
            TARGETS,
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_shared_work_gives_the_results_of_independent_fits(backend, model, grid, y):
    ours = backend.fit(anyfit.GridSearchCV(model, grid, cv=3), X, y)
    theirs = model_selection.GridSearchCV(model, grid, cv=3).fit(X, y)
    assert (ours.best_params_, ours.cv_results_["params"]) == (
        theirs.best_params_,
        theirs.cv_results_["params"],
    )
    for key in ("mean_test_score", "std_test_score", "split1_test_score", "rank_test_score"):
        assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=1e-9)
    assert_allclose(backend.call(ours.predict, X), theirs.predict(X))
    assert_allclose(ours.to("numpy").predict(X), theirs.predict(X))


def test_one_search_a_fold_serves_every_k(monkeypatch):
    asked, search = [], Index.search
    monkeypatch.setattr(
        Index, "search", lambda self, rows, k: asked.append(k) or search(self, rows, k)
    )
    model = make_pipeline(anyfit.StandardScaler(), anyfit.KNeighborsRegressor())
    anyfit.GridSearchCV(model, {"kneighborsregressor__n_neighbors": [1, 7, 4]}, cv=3).fit(
        X, TARGETS
    )
    assert asked == [7, 7, 7]


def test_the_logistic_path_chooses_as_independent_fits_do(backend):
    Cs = [1e-3, 0.1, 0.3, 1e3]
    ours = backend.fit(anyfit.LogisticRegressionCV(Cs=Cs, scoring="neg_log_loss"), X, LABELS)
    model = sklearn.linear_model.LogisticRegression(tol=1e-9)
    theirs = model_selection.GridSearchCV(model, {"C": Cs}, scoring="neg_log_loss").fit(X, LABELS)
    assert theirs.best_params_["C"] == ours.C_
    assert_allclose(
        backend.get(ours.scores_).mean(axis=0), theirs.cv_results_["mean_test_score"], 1e-5
    )
    assert_allclose(backend.call(ours.predict_proba, X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("width", [5, 200])
@pytest.mark.parametrize("free", [True, False])
@pytest.mark.parametrize("scoring", ["r2", "correlation", "neg_root_mean_squared_error"])
@pytest.mark.parametrize("grouped", [False, True])
def test_ridge_scores_are_those_of_real_refits(backend, width, free, scoring, grouped):
    A = np.c_[X, np.random.default_rng(1).normal(size=(90, width - 5))][:40]
    Y, weight, alphas = TARGETS[:40], WEIGHT[:40], [1e-3, 3.0, 300.0]
    groups = GROUPS[:40] if grouped else np.arange(40)
    model = anyfit.RidgeCV(alphas, alpha_per_target=True, scoring=scoring, fit_intercept=free)
    model.fit(backend.put(A), Y, weight, groups if grouped else None)
    metric = getattr(anyfit.metrics, {"r2": "r2_score"}.get(scoring, scoring.removeprefix("neg_")))
    expected, parts = [], [groups == g for g in range(7)] if grouped else [slice(None)]
    for alpha in alphas:
        options = {
            "groups": groups,
            "cv": model_selection.LeaveOneGroupOut(),
            "params": {"sample_weight": weight},
        }
        held_out = anyfit.cross_val_predict(
            anyfit.Ridge(alpha, fit_intercept=free), A, Y, **options
        )
        scores = [
            metric(Y[p], held_out[p], sample_weight=weight[p], multioutput="raw_values")
            for p in parts
        ]
        expected.append(np.mean(scores, axis=0) * (-1 if "neg" in scoring else 1))
    assert_allclose(backend.get(model.cv_scores_), expected, rtol=1e-7, atol=1e-9)
    chosen = np.take(alphas, np.argmax(expected, axis=0))
    assert_array_equal(backend.get(model.alpha_), chosen)
    assert_allclose(
        backend.call(model.predict, A),
        anyfit.Ridge(chosen, fit_intercept=free).fit(A, Y, weight).predict(A),
    )


@pytest.mark.parametrize("cv", [None, 4])
def test_ridge_cv_matches_scikit_learn_and_survives_raw_float32(backend, cv):
    alphas, y = np.logspace(-2, 3, 11), TARGETS[:, 1]
    theirs = sklearn.linear_model.RidgeCV(alphas, cv=cv).fit(X, y)
    ours = backend.fit(anyfit.RidgeCV(alphas, cv=cv), X, y)
    assert (ours.alpha_, ours.best_score_) == (theirs.alpha_, pytest.approx(theirs.best_score_))
    raw = (X * [1e8, 1, 1, 1, 1] + [0, 1e3, 0, 0, 0]).astype("f4")
    expected = anyfit.RidgeCV(alphas, cv=cv).fit(X * [1e3, 1, 1, 1, 1], y).cv_scores_
    assert_allclose(backend.get(backend.fit(ours, raw, y + 1e9).cv_scores_), expected, rtol=1e-3)


def test_folds_of_one_row_are_never_scored_by_r2():
    y, alone = TARGETS[:, 0], model_selection.LeaveOneOut()
    assert anyfit.RidgeCV([1e5, 1], cv=alone).fit(X, y).alpha_ == 1
    with pytest.raises(ValueError, match="need two rows"):
        anyfit.GridSearchCV(anyfit.Ridge(), {"alpha": [1e5, 1]}, cv=alone).fit(X, y)


def test_a_scoring_function_sees_the_whole_pipeline_and_the_raw_rows():
    def scoring(model, X, y):
        return X.mean() + model.score(X, y) + len(model)

    model = make_pipeline(anyfit.StandardScaler(), anyfit.Ridge())
    search = anyfit.GridSearchCV(model, {"ridge__alpha": [1.0]}, scoring=scoring).fit(
        X + 9, TARGETS
    )
    assert search.best_score_ == pytest.approx(
        anyfit.cross_val_score(model, X + 9, TARGETS, scoring=scoring).mean()
    )


def test_requests_that_would_mislead_are_refused():
    with (
        pytest.raises(ValueError, match="group on both sides"),
        warnings.catch_warnings(action="ignore"),
    ):
        anyfit.cross_val_score(
            anyfit.Ridge(), X, TARGETS, groups=GROUPS, cv=model_selection.KFold()
        )
    with pytest.raises(TypeError, match=r"must take \(model, X, y\)"):
        anyfit.cross_val_score(anyfit.Ridge(), X, TARGETS, scoring=anyfit.metrics.r2_score)
    with pytest.raises(ValueError, match="is not for numbers"):
        anyfit.compare(X, TARGETS[:, 0], scoring="accuracy")
    with pytest.raises(ValueError, match="must be sorted"):
        anyfit.metrics.log_loss([0, 1], [0.1, 0.9], labels=[1, 0])
