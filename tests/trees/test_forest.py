import numpy as np
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_friedman1

import anyfit
from tests.cases import public_data

DIGITS = load_digits(return_X_y=True)


@pytest.mark.parametrize(
    "model",
    [
        anyfit.RandomForestRegressor(5, max_features=3),
        anyfit.DecisionTreeRegressor(),
        anyfit.DecisionTreeRegressor(max_features=6),
    ],
    ids=str,
)
def test_one_seed_gives_one_model_whatever_the_threads_and_library(backend, model):
    X, y = make_friedman1(20_000, noise=1, random_state=0)
    X = X.round(2)
    expected = model.set_params(random_state=3, n_jobs=1).fit(X, y).predict(X[:500] + 0.004)
    for n_jobs in (None, 3):
        predicted = backend.predict(model.set_params(n_jobs=n_jobs), X, y, X[:500] + 0.004)
        assert_array_equal(predicted, expected)


def test_a_forest_is_the_mean_of_its_trees(backend, small_blocks):
    X, y = DIGITS
    forest = backend.fit(anyfit.RandomForestClassifier(7, min_samples_leaf=2, random_state=0), X, y)
    trees = forest.estimators_
    shares = np.mean([tree.predict_proba(X) for tree in trees], axis=0)
    assert_allclose(backend.call(forest.predict_proba, X), shares, atol=1e-12)
    assert_array_equal(backend.call(forest.apply, X).T, [tree.apply(X) for tree in trees])
    assert_allclose(
        forest.feature_importances_, np.mean([t.feature_importances_ for t in trees], 0)
    )
    assert len({tree.export_text(max_depth=2) for tree in trees}) == 7


def test_every_tree_looks_past_constant_columns(backend):
    y = np.repeat([0, 1], [30, 20])
    X = np.tile(np.where(np.arange(100) % 3, np.arange(100), np.nan), (50, 1))
    X[:, 37] = y
    forest = backend.fit(anyfit.RandomForestClassifier(20, random_state=0), X, y)
    assert_array_equal(backend.call(forest.predict_proba, X[[0, -1]]), np.eye(2))


@pytest.mark.parametrize("name", ["RandomForestClassifier", "RandomForestRegressor"])
def test_out_of_bag_scores_and_importances_are_like_scikit_learns(name):
    X, y = DIGITS if "Classifier" in name else make_friedman1(800, noise=1, random_state=0)
    ours, theirs = (
        getattr(library, name)(60, oob_score=True, random_state=0).fit(X, y)
        for library in (anyfit, sklearn.ensemble)
    )
    assert ours.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.015)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.02)


def test_out_of_bag_rows_are_really_left_out_and_stay_aligned():
    rng = np.random.default_rng(0)
    X, y, weight = rng.normal(size=(300, 3)), rng.normal(size=(300, 2)), np.arange(300) % 3
    forest = anyfit.RandomForestRegressor(40, oob_score=True, random_state=0).fit(X, y, weight)
    assert forest.oob_score_ < 0 < 0.7 < forest.score(X, y, weight)
    assert_allclose(forest.oob_prediction_[::3], forest.predict(X[::3]))
    with pytest.warns(UserWarning, match="Raise n_estimators"):
        assert np.isfinite(forest.set_params(n_estimators=2).fit(X, y).oob_prediction_).all()


def test_sample_sizes_and_balance():
    X, y = DIGITS[0], DIGITS[1] == 0

    def root(**options):
        return anyfit.RandomForestClassifier(1, **options).fit(X, y).estimators_[0].tree_

    for options, total in [({}, 1797), ({"max_samples": 100}, 100), ({"max_samples": 1 / 3}, 599)]:
        assert root(**options).weighted_n_node_samples[0] == total
    assert root(bootstrap=False).n_node_samples[0] == 1797
    assert_allclose(root(class_weight="balanced_subsample").value[0], [[0.5, 0.5]])
    with pytest.raises(ValueError, match="need bootstrap=True"):
        root(bootstrap=False, oob_score=True)


def test_class_weights_do_not_enter_the_out_of_bag_score():
    X, y = DIGITS[0][:300], np.r_[-1, np.arange(299) % 10 == 0]
    forest = anyfit.RandomForestClassifier(
        40, class_weight="balanced_subsample", oob_score=True, random_state=0
    )
    forest.fit(X, y, y >= 0)
    right = forest.oob_decision_function_.argmax(axis=1) == y
    assert forest.oob_score_ == pytest.approx(right[1:].mean())


def test_progress(capsys):
    anyfit.RandomForestClassifier(3, verbose=True).fit(*DIGITS)
    assert "3/3" in capsys.readouterr().err


def test_mnist_accuracy():
    with np.load(public_data("mnist.npz")) as file:
        forest = anyfit.RandomForestClassifier(random_state=0)
        forest.fit(file["x_train"].reshape(-1, 784), file["y_train"])
        assert forest.score(file["x_test"].reshape(-1, 784), file["y_test"]) > 0.966
