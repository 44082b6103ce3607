"""Splits are the best ones, and exact."""

import pickle

import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy

import anyfit
from anyfit.trees.ranks import rank_columns
from tests.cases import column
from tests.optional import given, pd, pl, seeds, settings


def tree_for(criterion, library=anyfit, **options):
    kind = "Regressor" if criterion == "squared_error" else "Classifier"
    return getattr(library, f"DecisionTree{kind}")(criterion=criterion, **options)


def weighted_impurity(criterion, y, weight):
    if criterion == "squared_error":
        return (weight @ (y - np.average(y, axis=0, weights=weight)) ** 2).mean()
    shares = np.bincount(y, weight) / weight.sum()
    return weight.sum() * (1 - shares @ shares if criterion == "gini" else entropy(shares, base=2))


def all_splits(criterion, X, y, weight, min_leaf):
    """(impurity left, column, threshold) of every split, by brute force."""
    for j, x in enumerate(X.T):
        values = np.unique(x[~np.isnan(x)])
        for threshold in [*(values[:-1] + values[1:]) / 2, np.inf]:
            for left in (x <= threshold, ~(x > threshold)):
                if min(left.sum(), (~left).sum()) >= min_leaf:
                    sides = (weighted_impurity(criterion, y[s], weight[s]) for s in (left, ~left))
                    yield sum(sides), j, threshold


def nodes_with_rows(tree, X):
    stack = [(0, np.arange(len(X)))]
    while stack:
        node, rows = stack.pop()
        yield node, rows
        if (child := tree.children_left[node]) >= 0:
            x = X[rows, tree.feature[node]]
            left = np.where(np.isnan(x), tree.missing_go_to_left[node], x <= tree.threshold[node])
            stack += [(child, rows[left]), (tree.children_right[node], rows[~left])]


criteria = pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])


@criteria
@settings(max_examples=25)
@given(seed=seeds)
def test_every_node_matches_a_brute_force_search(criterion, seed):
    rng = np.random.default_rng(seed)
    n_rows, min_leaf = rng.integers(8, 60), rng.choice([1, 1, 3])
    X = rng.integers(0, rng.choice([2, 5, 300]), (n_rows, 3)).astype("f8")
    X[rng.random(X.shape) < rng.choice([0, 0.2])] = np.nan
    y = rng.integers(0, 4, (n_rows, 2)) if criterion == "squared_error" else np.arange(n_rows) % 3
    weight = [np.ones(n_rows), rng.integers(1, 4, n_rows) * 1.0, rng.random(n_rows) + 0.1][seed % 3]
    model = tree_for(criterion, min_samples_leaf=min_leaf).fit(X, y, weight)
    tree, leaves = model.tree_, model.apply(X)
    for node, rows in nodes_with_rows(tree, X):
        own = weighted_impurity(criterion, y[rows], weight[rows])
        assert tree.n_node_samples[node] == len(rows)
        assert tree.impurity[node] * weight[rows].sum() == pytest.approx(own, abs=1e-9)
        splits = list(all_splits(criterion, X[rows], y[rows], weight[rows], min_leaf))
        if (left := tree.children_left[node]) < 0:
            assert own < 1e-9 or not splits
            assert (leaves[rows] == node).all()
            continue
        best = min(splits)[0]
        children = tree.impurity[left : left + 2] @ tree.weighted_n_node_samples[left : left + 2]
        assert children == pytest.approx(best, abs=1e-9)
        first = min(split[1:] for split in splits if split[0] < best + 1e-10)
        assert (tree.feature[node], tree.threshold[node]) == first


@criteria
@pytest.mark.parametrize("shape", [(400, 6), (70_000, 4)])
def test_the_partition_is_scikit_learns_down_to_the_first_tie(criterion, shape):
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=shape).astype("f4"), rng.uniform(0.5, 2, shape[0])
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=len(X))
    y = y if criterion == "squared_error" else np.digitize(y, [-1, 1])
    ours, theirs = (
        tree_for(criterion, library, max_depth=7).fit(X, y, weight).tree_
        for library in (anyfit, sklearn.tree)
    )
    stack, n_same = [(0, 0)], 0
    while stack:
        a, b = stack.pop()
        assert ours.n_node_samples[a] == theirs.n_node_samples[b]
        assert_allclose(ours.value[a], theirs.value[b], atol=1e-9)
        if ours.children_left[a] < 0:
            assert theirs.children_left[b] < 0 or theirs.impurity[b] < 1e-9
            continue
        pairs = [
            [tree.children_left[n], tree.children_right[n]] for tree, n in ((ours, a), (theirs, b))
        ]
        risks = [
            t.impurity[p] @ t.weighted_n_node_samples[p]
            for t, p in zip((ours, theirs), pairs, strict=True)
        ]
        assert risks[0] == pytest.approx(risks[1], rel=1e-8, abs=1e-8)
        if ours.feature[a] == theirs.feature[b]:
            assert ours.threshold[a] == pytest.approx(theirs.threshold[b], abs=1e-6)
            stack += zip(*pairs, strict=True)
            n_same += 1
    assert n_same > 35


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("start", [1000, 0, -1e-30, 3e38, -1])
def test_adjacent_floats(backend, dtype, start):
    values = [np.dtype(dtype).type(start)]
    for _ in range(5):
        values.append(np.nextafter(values[-1], np.inf))
    y = np.arange(6) % 2
    assert_array_equal(
        backend.predict(anyfit.DecisionTreeClassifier(), column(values, dtype), y), y
    )


def test_the_largest_floats(backend):
    X = column([-1.7e308, 1.6e308, 1.7e308])
    assert_array_equal(backend.predict(anyfit.DecisionTreeClassifier(), X, [0, 1, 0]), [0, 1, 0])


@pytest.mark.parametrize(
    ("start", "dtype"),
    [(2**24, "i4"), (2**53 - 20, "i8"), (2**63 - 41, "i8"), (-(2**63), "i8"), (2**64 - 41, "u8")],
)
def test_integers_are_compared_as_integers(backend, start, dtype):
    def ids(offsets):
        return np.array([[start + int(offset)] for offset in offsets], dtype)

    y = np.arange(40) % 2
    assert_array_equal(backend.predict(anyfit.DecisionTreeClassifier(), ids(range(40)), y), y)
    model = anyfit.DecisionTreeClassifier()
    assert_array_equal(backend.predict(model, ids([0, 39]), [0, 1], ids([19, 20])), [0, 1])
    assert f"x0 <= {start + 19}" in model.export_text()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_nanosecond_times_beside_floats_in_a_frame(frame):
    y = np.arange(20) % 2
    X = frame({"price": np.full(20, 0.5), "ns": 1_700_000_000_000_000_000 + np.arange(20)})
    for model in (
        anyfit.DecisionTreeClassifier(),
        anyfit.RandomForestClassifier(2, bootstrap=False),
    ):
        assert_array_equal(model.fit(X, y).predict(X[["ns", "price"]]), y)


def test_a_split_lies_mid_gap_and_a_float64_query_keeps_its_digits(backend):
    X, queries = column([0, 1, 9, 10], "f4"), column([1.5, 5, 5 + 1e-12, 8.5])
    predicted = backend.predict(anyfit.DecisionTreeClassifier(), X, [0, 0, 1, 1], queries)
    assert_array_equal(predicted, [0, 0, 1, 1])


@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 1), (0, 1e-9), (0, 1e-200), (0, 1e200)])
def test_offset_and_tiny_targets_and_weights(backend, offset, unit):
    X, y = column(np.arange(40)) * unit, offset + np.repeat([0.0, 2.0], [13, 27]) * unit
    for depth in (1, None):
        model = anyfit.DecisionTreeRegressor(max_depth=depth)
        assert_array_equal(backend.predict(model, X, y, sample_weight=np.full(40, unit / 3)), y)
        assert (model.get_n_leaves(), model.feature_importances_.tolist()) == (2, [1])


@criteria
def test_weights_of_very_different_sizes(criterion):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 2)), rng.integers(0, 2, 200)
    model = tree_for(criterion).fit(X, y, 10.0 ** rng.integers(-12, 12, 200))
    assert_allclose(model.predict(X), y)


def test_a_chain_thousands_of_levels_deep(backend):
    X, y = column(np.arange(2500)), np.arange(2500) % 2
    model = pickle.loads(pickle.dumps(backend.fit(anyfit.DecisionTreeClassifier(), X, y)))
    assert_array_equal(backend.call(model.predict, X[::7]), y[::7])
    assert model.get_depth() == 2499
    assert model.export_text().count("(1 row)") == 2500


def test_missing_values_go_where_they_belong(backend):
    X, queries = column([0, 1, np.nan, 5, 6, 7]), column([np.nan, 2, 4])
    for y, expected in [
        ([0, 0, 0, 1, 1, 1], [0, 0, 1]),
        ([0, 0, 1, 1, 1, 1], [1, 0, 1]),
        ([0, 0, 1, 0, 0, 0], [1, 0, 0]),
    ]:
        model = anyfit.DecisionTreeClassifier(max_depth=1)
        assert_array_equal(backend.predict(model, X, y, queries), expected)
    # Never met in training, a missing value follows the larger weight.
    complete = np.c_[[0, 1, 5], np.full(3, np.nan)]
    for weight, expected in (([1, 1, 1], 0), ([1, 1, 3], 1)):
        predicted = backend.predict(model, complete, [0, 0, 1], [[np.nan, 1]], sample_weight=weight)
        assert_array_equal(predicted, [expected])


@pytest.mark.parametrize("n_rows", [1, 300, 70_000])
def test_ranks_are_those_of_the_distinct_values(n_rows):
    rng = np.random.default_rng(0)
    odd = [-0.0, 0.0, np.nan, -np.nan, 5e-324, -5e-324, 1e308, -1e308]
    columns = [
        rng.normal(size=n_rows),
        1 + 2.0**-52 * rng.integers(0, 500, n_rows),
        -1 - 2.0**-52 * rng.integers(0, 500, n_rows),
        rng.choice(odd, n_rows),
        np.full(n_rows, np.nan),
    ]
    words, bits, missing = rank_columns(np.stack(columns, axis=1), None, 2)
    for j, values in enumerate(columns):
        expected = np.unique(values, return_inverse=True)[1]
        assert words.view(f"u{bits // 8}")[:, j].tolist() == expected.tolist()
        assert missing[j] == expected.max() * np.isnan(values).any()
