"""What a prediction by trees costs on a GPU."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier

import anyfit
from simulators.data import classes
from tests.cases import richest_answer


@pytest.mark.parametrize("missing", [False, True], ids=["complete", "NaN"])
@pytest.mark.parametrize(
    ("model", "launches"),
    [
        (anyfit.RandomForestClassifier(random_state=0), 300),
        (anyfit.RandomForestClassifier(30, min_samples_split=4, random_state=0), 350),
        (anyfit.RandomForestRegressor(30, random_state=0), 350),
        (anyfit.DecisionTreeClassifier(), 300),
        (anyfit.DecisionTreeRegressor(max_depth=3), 50),
    ],
    ids=str,
)
def test_the_cost_of_a_prediction(backend, card, counting, model, launches, missing):
    X, labels = classes(2000, 12, 3)
    y = labels if is_classifier(model) else X[:, 0] + labels.astype("f8")
    if missing:
        X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    answer = richest_answer(clone(model).fit(X[:1000], y[:1000]))
    queries = backend.put(X[1000:])
    answer(queries[:1])
    with counting() as counts:
        found = answer(queries)
    assert counts.launches <= launches * (1.5 if missing else 1)
    assert counts.waits <= (10 if missing else 6)
    assert counts.bytes_down + counts.bytes_up < 100
    if backend.library == "cupy":
        assert counts.serial < 2**13
        assert counts.sorted == counts.wrapped_indices == 0
    assert_array_equal(backend.get(found), answer(X[1000:]))


def test_a_deep_tree_is_seldom_waited_for(backend, counting):
    # Each split cuts off one row of the alternating labels, and most rows end at the root's child.
    X, y = np.r_[np.zeros(20_000), 1:300][:, None], np.r_[np.zeros(20_000), np.arange(1, 300) % 2]
    model, queries = anyfit.DecisionTreeClassifier().fit(X, y), backend.put(X)
    assert model.get_depth() > 250
    model.apply(queries[:1])
    with counting() as counts:
        leaves = model.apply(queries)
    assert counts.waits <= 16
    assert_array_equal(backend.get(leaves), model.apply(X))


@pytest.mark.parametrize(("n_queries", "on_host"), [(1, True), (200, True), (20_000, False)])
def test_a_small_query_goes_to_the_host(backend, card, counting, real_routes, n_queries, on_host):
    X, y = classes(20_000, 12, 3)
    model = anyfit.RandomForestClassifier(50, random_state=0).fit(X[:500], y[:500])
    queries = backend.put(X[:n_queries])
    with counting() as counts:
        labels = model.predict(queries)
    assert (counts.launches <= 1 and counts.waits == 2) == on_host
    assert counts.bytes_down <= (X[:n_queries].nbytes if on_host else 100)
    assert_array_equal(backend.get(labels), model.predict(X[:n_queries]))
