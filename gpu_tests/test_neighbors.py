"""What a neighbour search costs on a GPU, and that its rounded products lose no neighbour."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

import anyfit
from anyfit._inputs.rows import Rows
from anyfit.neighbors.filters import product_filters
from anyfit.neighbors.metric import Minkowski
from simulators.data import classes
from tests.backend.test_rounded_products import tf32


def check(backend, model, X, queries):
    distances, rows = map(backend.get, model.kneighbors(backend.put(queries)))
    expected = anyfit.NearestNeighbors(model.n_neighbors, metric=model.metric).fit(X)
    for ours, theirs in zip((distances, rows), expected.kneighbors(queries), strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("shape", "options", "launches"),
    [
        ((4000, 784), {"n_neighbors": 10}, 150),
        ((20_011, 3), {"n_neighbors": 1}, 150),
        ((6000, 40), {"n_neighbors": 100}, 150),
        ((6000, 40), {"n_neighbors": 30, "weights": "distance"}, 170),
        ((6000, 40), {"metric": "cosine"}, 190),
        ((6000, 40), {"metric": "manhattan"}, 130),
        ((6000, 40), {"metric": "chebyshev"}, 130),
    ],
    ids=str,
)
def test_the_cost_of_a_search(backend, card, counting, shape, options, launches):
    X, y = classes(shape[0] + 200, shape[1], 10)
    model = backend.fit(anyfit.KNeighborsClassifier(**options), X[200:], y[200:])
    queries = backend.put(X[:200])
    model.predict(queries[:1])
    with counting() as counts:
        shares = model.predict_proba(queries)
    assert counts.launches <= launches
    assert counts.waits <= 5
    assert counts.bytes_down + counts.bytes_up < 100
    if backend.library == "cupy":
        assert counts.serial < 2**13
        assert counts.sorted < 200 * 12 * (model.n_neighbors + 6)
        assert counts.bytes_packed == counts.wrapped_indices == 0
    expected = anyfit.KNeighborsClassifier(**options).fit(X[200:], y[200:]).predict_proba(X[:200])
    assert_array_equal(backend.get(shares), expected)


def test_more_tiles_take_no_more_waits(backend, counting, monkeypatch):
    X = classes(41_000, 16, 10)[0]
    model = backend.fit(anyfit.NearestNeighbors(), X[1000:])
    queries = backend.put(X[:1000])
    monkeypatch.setattr(type(backend.device), "free_bytes", lambda _: 2**28)
    check(backend, model, X[1000:], X[:1000])
    with counting() as counts:
        model.kneighbors(queries)
    assert counts.waits <= 5
    assert counts.launches <= 250
    assert counts.peak_bytes < 2**26


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("n_crowded", [3, 90])
def test_queries_with_more_ties_than_their_shortlists_hold(backend, metric, n_crowded):
    rng = np.random.default_rng(0)
    X, queries = (rng.normal(size=(n, 12)).astype("f4") for n in (3001, 100))
    X[::15] = X[0]
    queries[rng.permutation(100)[:n_crowded]] = X[0] + np.float32(0.01)
    check(backend, backend.fit(anyfit.NearestNeighbors(metric=metric), X), X, queries)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_subnormal_rows(backend, metric):
    X = (np.random.default_rng(0).normal(size=(1100, 12)) * 1e-38).astype("f4")
    model = backend.fit(anyfit.NearestNeighbors(metric=metric), X[100:])
    rows = backend.call(model.kneighbors, X[:100], return_distance=False)
    exact = cdist(X[:100], X[100:], metric.replace("manhattan", "cityblock"))
    assert_array_equal(rows, exact.argsort()[:, :5])


def two_sites(width, spread):
    """The rows of a site are far from the centre, so their products cancel."""
    rng = np.random.default_rng(0)
    points = 1 + spread * rng.normal(size=(2100, width))
    points *= rng.choice([-1, 1], (2100, 1))
    points = np.r_[points, np.zeros((700, width))][rng.permutation(2800)].astype("f4")
    return points[100:], points[:100]


def test_float32_serves_where_float16_is_too_coarse(backend, card):
    X, queries = two_sites(64, 0.03)
    queries = queries[queries[:, 0] != 0]
    model = backend.fit(anyfit.NearestNeighbors(), X)
    check(backend, model, X, queries)
    first, second, last = model._index._filters(backend.device.profile)
    last.lifted = None  # the float64 filter now fails if it is used
    check(backend, model, X, queries)
    assert [backend.device.xp.finfo(f.dtype).bits for f in (first, second, last)] == [16, 32, 64]


@pytest.mark.parametrize("width", [4, 64])
def test_a_search_under_tf32_that_was_prepared_without(backend, width):
    X, queries = two_sites(width, 0.02)
    model = backend.fit(anyfit.NearestNeighbors(), X)
    check(backend, model, X, queries)
    with tf32(backend):
        check(backend, model, X, queries)


def constant_rows(width):
    """The terms of their products are alike, so the rounding errors add up."""
    return np.linspace(-1, 1, 300, dtype="f4")[:, None].repeat(width, axis=1)


@pytest.fixture
def torch(backend):
    if backend.library != "torch":
        pytest.skip("changes PyTorch's products")
    return pytest.importorskip("torch")


@pytest.mark.parametrize("prepared_before", [False, True])
def test_a_search_under_float16_accumulation(backend, torch, prepared_before, monkeypatch):
    # As for a large product, whose bound makes no room for many slices.
    monkeypatch.setattr("anyfit.neighbors.filters._MOST_PARTIAL_SUMS", 0)
    X = constant_rows(4096)
    queries = X + np.float32(0.001)
    model, switches = backend.fit(anyfit.NearestNeighbors(), X), torch.backends.cuda.matmul
    if prepared_before:
        model.kneighbors(backend.put(queries[:1]))
    before, switches.allow_fp16_accumulation = switches.allow_fp16_accumulation, True
    try:
        check(backend, model, X, queries)
    finally:
        switches.allow_fp16_accumulation = before


@pytest.mark.parametrize("width", [190, 4096])
def test_the_float16_bound_holds_when_sums_are_split(backend, torch, width):
    class SplitK(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if "matmul" not in function.__name__:
                return function(*args, **kwargs or {})
            A, B = args
            return sum(a @ b for a, b in zip(A.split(64, 1), B.split(64, 0), strict=True))

    X = constant_rows(width)
    device, stored = backend.device, backend.put(X)
    rows = Rows(device, stored, stored.dtype, width)
    probe = product_filters(rows, Minkowski(2.0), device.profile)[0](stored)
    with SplitK():
        scores = backend.get(probe.scores(slice(0, 300), slice(0, 300)))
    limits = backend.get(probe.limits(backend.put(cdist(X, X)))).T
    assert (scores <= limits).all()


@pytest.mark.parametrize(
    ("n_queries", "shape", "on_host"),
    [(1, (150, 4), True), (100, (500, 20), True), (1000, (4000, 200), False)],
)
def test_a_small_search_goes_to_the_host(
    backend, card, counting, real_routes, n_queries, shape, on_host
):
    X = classes(*shape, 3)[0]
    model, queries = anyfit.NearestNeighbors(), backend.put(X[:n_queries])
    stored = backend.put(X)
    with counting() as counts:
        model.fit(stored)
    assert counts.bytes_down < 100
    check(backend, model, X, X[:n_queries])
    with counting() as counts:
        model.kneighbors(queries)
    assert (counts.launches <= 5 and counts.waits == 2) == on_host
    assert counts.bytes_down <= (X[:n_queries].nbytes if on_host else 100)
