"""The neighbours are the exact ones, by every route, with ties going to the lower row."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import anyfit
from anyfit.neighbors.kd_tree import KdTree
from tests.cases import column
from tests.optional import given, seeds

METRICS = {
    "euclidean": ({}, {}),
    "cityblock": ({"metric": "manhattan"}, {}),
    "chebyshev": ({"metric": "chebyshev"}, {}),
    "minkowski": ({"p": 3}, {"p": 3}),
    "cosine": ({"metric": "cosine"}, {}),
}


def check(backend, X, queries, k=5, name="euclidean"):
    ours, theirs = METRICS[name]
    model = backend.fit(anyfit.NearestNeighbors(k, **ours), X)
    distances, rows = map(backend.get, model.kneighbors(backend.put(queries)))
    exact = cdist(queries.astype("f8"), X.astype("f8"), name, **theirs)
    assert_array_equal(rows, np.argsort(exact, axis=1, kind="stable")[:, :k])
    assert_allclose(distances, np.sort(exact)[:, :k], rtol=1e-6, atol=1e-15 * (name == "cosine"))


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("shape", [(20, 4), (3001, 3), (2503, 30)], ids=["pairs", "tree", "scan"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_every_metric_by_every_route(backend, small_blocks, name, shape, dtype):
    rng = np.random.default_rng(0)
    check(backend, rng.normal(size=shape).astype(dtype), rng.normal(size=(70, shape[1])), 5, name)
    X = rng.normal(size=shape).astype(dtype)
    check(backend, X, X[:9] + 0.25, 17, name)


@pytest.mark.parametrize("name", ["euclidean", "cityblock", "chebyshev"])
@given(seed=seeds)
def test_ties_go_to_the_lower_row(backend, small_blocks, name, seed):
    rng = np.random.default_rng(seed)
    n_rows, width, levels = rng.integers(30, 1500), rng.choice([1, 3, 6, 20]), rng.integers(1, 6)
    X, queries = (rng.integers(0, levels, (n, width)).astype("u1") for n in (n_rows, 40))
    check(backend, X, queries, rng.integers(1, 30), name)


@pytest.mark.parametrize("width", [2, 24])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("kind", ["two sites", "offset", "tiny", "huge", "outlier", "far queries"])
def test_awkward_geometry(backend, width, dtype, kind):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1560, width)) * 20
    if kind == "two sites":
        points[::2] += 4e6
    points += {"offset": 1.7e9 if dtype == "f8" else 1e6}.get(kind, 0)
    points *= {"tiny": 1e-30, "huge": 1e30}.get(kind, 1)
    points[[0, 1500]] *= 1e5 if kind == "outlier" else 1
    points[1500:] *= 1e4 if kind == "far queries" else 1
    check(backend, points[:1500].astype(dtype), points[1500:].astype(dtype))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_whose_squares_leave_float64(backend, unit):
    model = backend.fit(anyfit.NearestNeighbors(2), column([0, 5, 2]) * unit)
    distances, rows = map(backend.get, model.kneighbors(backend.put(column([4]) * unit)))
    assert_array_equal(rows, [[1, 2]])
    assert_allclose(distances, [[unit, 2 * unit]])


def test_the_projected_filter_with_queries_like_and_unlike_the_rows(backend):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4300, 8)) @ rng.normal(size=(8, 128)) + rng.normal(size=(4300, 128)) / 2
    check(backend, X[:4200].astype("f4"), X[4200:].astype("f4"))
    check(backend, X, 20 * rng.normal(size=(30, 128)))


def test_bytes_do_not_wrap(backend):
    X, queries = (column(levels, "u1").repeat(16, axis=1) for levels in ([10, 140], [12, 138]))
    check(backend, X, queries, 1)


@pytest.mark.parametrize("n_rows", [0, 2000])
def test_cosine_ties_and_zero_rows(backend, n_rows):
    X = np.r_[[[0, 0, 0], [3, 3, 0], [1, 1, 0], [0, 0, 5], [7, 7, 0]], -np.ones((n_rows, 3))]
    model = backend.fit(anyfit.NearestNeighbors(5, metric="cosine"), X)
    distances, rows = map(backend.get, model.kneighbors(backend.put([[2.0, 2, 0], [0, 0, 0]])))
    assert_array_equal(rows, [[1, 2, 4, 0, 3], [0, 1, 2, 3, 4]])
    assert_array_equal(distances, [[0, 0, 0, 1, 1], [1, 1, 1, 1, 1]])


def test_cosine_near_ties_fall_alike_by_every_route(backend):
    X = np.random.default_rng(0).integers(0, 6, (3000, 3)) / 10
    model = backend.fit(anyfit.NearestNeighbors(7, metric="cosine"), X)
    everything = anyfit.NearestNeighbors(3000, metric="cosine").fit(X).kneighbors(X[:100])[1]
    assert_array_equal(backend.get(model.kneighbors(backend.put(X[:100]))[1]), everything[:, :7])


def test_a_high_power_neither_overflows_nor_underflows(backend):
    model = backend.fit(anyfit.NearestNeighbors(3, p=200), column([1e6, 2e-5, 1e-5]))
    assert_allclose(backend.get(model.kneighbors(backend.put([[0.0]]))[0]), [[1e-5, 2e-5, 1e6]])


def test_a_function_of_two_blocks(backend, small_blocks):
    rng, scales = np.random.default_rng(0), np.array([1, 9, 0.1])
    X, queries = rng.normal(size=(900, 3)), rng.normal(size=(150, 3))

    def stretched(A, B):
        return backend.put(cdist(backend.get(A) * scales, backend.get(B) * scales))

    model = backend.fit(anyfit.NearestNeighbors(metric=stretched), X)
    rows = backend.call(model.kneighbors, queries, return_distance=False)
    assert_array_equal(rows, cdist(queries * scales, X * scales).argsort()[:, :5])
    with pytest.raises(ValueError, match="given whole blocks"):
        backend.fit(anyfit.NearestNeighbors(metric=lambda a, b: 1.0), X).kneighbors(queries)


def test_a_row_is_not_its_own_neighbour(backend):
    model = backend.fit(anyfit.NearestNeighbors(1), column([5, 5, 5, 0, 1]))
    distances, rows = map(backend.get, model.kneighbors())
    assert_array_equal(rows[:, 0], [1, 0, 0, 4, 3])
    assert_array_equal(distances[:, 0], [0, 0, 0, 1, 1])


def test_impossible_requests(backend):
    X = column([0, 1, 2])
    with pytest.raises(ValueError, match="n_neighbors=5 is more than the 3 rows"):
        backend.predict(anyfit.KNeighborsRegressor(), X, [0.0, 3, 9])
    with pytest.raises(ValueError, match="needs metric='minkowski'"):
        backend.fit(anyfit.NearestNeighbors(metric="euclidean", p=1), X)


@pytest.mark.parametrize("levels", [1, 1000])
def test_memory_is_bounded_even_when_all_rows_tie(backend, levels):
    if not backend.device.compute_device.on_host:
        pytest.skip("counts NumPy's allocations")
    X = np.random.default_rng(0).integers(0, levels, (3000, 64)).astype("f8")
    model = backend.fit(anyfit.NearestNeighbors(1), X)
    model.kneighbors(X[:300])
    tracemalloc.start()
    rows = backend.call(model.kneighbors, X, return_distance=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(rows[:, 0], np.arange(3000) * (levels > 1))
    assert peak < 256 * 2**20


@pytest.mark.parametrize("p", [1, 2, 3, np.inf])
@given(seed=seeds)
def test_the_tree_finds_the_least_distances_among_ties_and_skew(p, seed):
    rng = np.random.default_rng(seed)
    n_rows, width = rng.integers(1, 900), rng.integers(1, 5)
    X = np.sort(rng.lognormal(0, 4, (n_rows, width)).round(rng.integers(-2, 3)), axis=0)
    queries, count = rng.lognormal(0, 4, (90, width)), rng.integers(1, n_rows + 1)
    distances, rows = KdTree(X, p).query(queries, count)
    exact = cdist(queries, X, "minkowski", p=p)
    assert_allclose(distances, np.sort(exact)[:, :count], rtol=1e-12)
    assert_allclose(np.take_along_axis(exact, rows, axis=1), distances, rtol=1e-12)
    assert all(len(set(found)) == count for found in rows.tolist())
