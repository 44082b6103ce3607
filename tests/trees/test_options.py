import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose

import anyfit
from tests.optional import pd

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 5)).astype("f4")
TARGETS = np.c_[X[:, 0] * X[:, 1], X[:, 2]] + rng.normal(size=(600, 2))
LABELS = np.digitize(TARGETS.sum(axis=1), [-1, 1])
WEIGHT = rng.uniform(0.5, 2, 600)


@pytest.mark.parametrize(
    "options",
    [
        {"max_depth": 3},
        {"min_samples_leaf": 30},
        {"min_samples_leaf": 0.08},
        {"min_samples_split": 0.2},
        {"min_weight_fraction_leaf": 0.07},
        {"max_leaf_nodes": 9},
        {"min_impurity_decrease": 0.015},
        {"ccp_alpha": 0.02},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("name", "more"),
    [
        ("DecisionTreeRegressor", {}),
        ("DecisionTreeClassifier", {"class_weight": {0: 2}}),
        ("DecisionTreeClassifier", {"criterion": "entropy"}),
    ],
)
def test_limits_match_scikit_learn(backend, options, name, more):
    y, method = (TARGETS, "predict") if "Regressor" in name else (LABELS, "predict_proba")
    ours = backend.fit(getattr(anyfit, name)(**options, **more), X, y, sample_weight=WEIGHT)
    theirs = getattr(sklearn.tree, name)(**options, **more, random_state=0).fit(X, y, WEIGHT)
    assert_allclose(backend.call(getattr(ours, method), X), getattr(theirs, method)(X), atol=1e-6)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.02)
    assert (ours.tree_.children_left[backend.call(ours.apply, X)] == -1).all()


def test_pruning_path_matches_scikit_learn():
    ours, theirs = (
        library.DecisionTreeRegressor(min_samples_leaf=8).cost_complexity_pruning_path(X, TARGETS)
        for library in (anyfit, sklearn.tree)
    )
    assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-10)
    assert_allclose(ours.impurities, theirs.impurities)


def test_columns_are_drawn_uniformly():
    def root(seed):
        model = anyfit.DecisionTreeClassifier(max_features=1, max_depth=1, random_state=seed)
        return model.fit(X[:30], LABELS[:30]).tree_.feature[0]

    assert_allclose(np.bincount([root(seed) for seed in range(500)]), 100, atol=30)


def test_text_has_names_labels_rows_and_missing_values():
    frame = pd.DataFrame({"bill": [1.1, 1.3, np.nan, 5, 6, 7], "mass": [0, 0, 0, 1, np.nan, 1]})
    model = anyfit.DecisionTreeClassifier().fit(frame, ["wren"] * 3 + ["crow", "gull", "crow"])
    assert model.export_text().splitlines() == [
        "|--- bill <= 3.15 or missing",
        "|   |--- class: wren (3 rows)",
        "|--- bill >  3.15",
        "|   |--- mass is known",
        "|   |   |--- class: crow (2 rows)",
        "|   |--- mass is missing",
        "|   |   |--- class: gull (1 row)",
    ]
    assert "class: crow, 66.7% (3 rows, split further)" in model.export_text(max_depth=1)


def test_text_shows_the_digits_that_differ():
    model = anyfit.DecisionTreeRegressor().fit([[1.7e9], [1.7e9 + 1]], [1e9 + 0.25, 1e9 + 0.5])
    assert model.export_text(["t"]).splitlines()[:2] == [
        "|--- t <= 1700000000.5",
        "|   |--- value: 1000000000.25 (1 row)",
    ]
