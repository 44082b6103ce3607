"""Dask arrays on a real cluster of two processes, and on the local scheduler."""

import os
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline

import anyfit
from tests.cases import OTHERS, SUPERVISED, WEIGHTED, each, richest_answer, task
from tests.optional import needs, optional

dask, da, distributed = map(optional, ("dask", "dask.array", "distributed"))
pytestmark = [needs("dask"), pytest.mark.xdist_group("cluster")]
ALL = SUPERVISED + OTHERS
IN_PARTS = [model for model in ALL if model._fits_in_parts]


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        warnings.catch_warnings(action="ignore"),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


def awkward(model):
    """Sorted by class, in uneven chunks with an empty one, with y and the columns cut elsewhere."""
    model, X, y = task(model)
    X, y = X[np.argsort(y, kind="stable")], np.sort(y)
    y = np.array(["x", "y", "z"])[y] if is_classifier(model) else y
    return model, X, y, da.from_array(X, ((1, 0, 13, 20, 11), (3, 1))), da.from_array(y, 7)


@each(IN_PARTS)
def test_a_cluster_gives_the_in_memory_result(cluster, model):
    model, X, y, A, b = awkward(model)
    model.set_params(**{"tol": 1e-2} if isinstance(model, anyfit.LinearSVC) else {})
    expected = richest_answer(clone(model).fit(X, y))(X)
    with dask.config.set(scheduler=cluster):
        answer = richest_answer(model.fit(cluster.persist(A), b))
        tolerance = 1e-3 if hasattr(model, "loss_history") else 1e-9
        assert_allclose(answer(A).compute(), expected, atol=tolerance)
        assert_allclose(answer(X), expected, atol=tolerance)


@each([model for model in WEIGHTED if model._fits_in_parts])
def test_unknown_sizes_and_weightless_chunks(model):
    model, X, y, A, b = awkward(model)
    keep, weight = X[:, 3] != 1, (np.arange(45) > 13) * (1.0 + np.arange(45) % 3)
    weight[:1], mask = 2, da.from_array(keep, A.chunks[:1])
    model.set_params(**{"class_weight": "balanced"} if "class_weight" in model.get_params() else {})
    expected = clone(model).fit(X[keep], y[keep], weight[keep])
    model.fit(
        A[mask], b.rechunk(A.chunks[:1])[mask] if is_classifier(model) else y[keep], weight[keep]
    )
    assert_allclose(
        richest_answer(model)(A[mask]).compute(), richest_answer(expected)(X[keep]), atol=1e-4
    )
    assert model.score(A, b) == pytest.approx(expected.score(X, y))


@each([anyfit.Ridge(), anyfit.LinearRegression(), anyfit.LogisticRegression(), anyfit.LinearSVM()])
def test_many_raw_float32_rows(model):
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(60_000, 6))
    X = np.c_[
        Z * [1, 100, 0.1, 1, 1, 1] + [0, 0, 0, 2000, 0, 0], np.eye(3)[np.arange(60_000) % 3]
    ].astype("f4")
    y = Z.sum(axis=1) + rng.normal(size=60_000)
    y = y > 0 if is_classifier(model) else y
    fitted, expected = clone(model).fit(da.from_array(X, (11_000, -1)), y), clone(model).fit(X, y)
    assert_allclose(
        richest_answer(fitted)(X),
        richest_answer(expected)(X),
        atol=0.05 if is_classifier(model) else 1e-5,
    )


@each(ALL)
def test_every_model_answers_lazily_and_as_it_was_when_asked(model):
    model, X, y, A, _ = awkward(model)
    answer, reads = richest_answer(model.fit(X, y)), []
    lazy = answer(A.map_blocks(lambda block: reads.append(1) or block, meta=A._meta))
    expected = answer(X)
    model.fit(X[::-1], y)
    assert (isinstance(lazy, da.Array), reads, lazy.shape) == (True, [], expected.shape)
    assert_allclose(lazy.compute(), expected, atol=1e-9)


@each([model for model in ALL if not model._fits_in_parts])
def test_other_models_refuse_and_name_those_that_can(model):
    model, _, _, A, b = awkward(model)
    with pytest.raises(TypeError, match=r"cannot be fitted on a Dask array.* Ridge"):
        model.fit(A, b)


def test_ties_between_chunks_go_to_the_lower_row():
    X = np.random.default_rng(0).integers(0, 3, (200, 2))
    model = anyfit.NearestNeighbors().fit(da.from_array(X, (7, 2)))
    distances, rows = dask.compute(*model.kneighbors(da.from_array(X, (80, 2)), 30))
    assert_array_equal((distances, rows), anyfit.NearestNeighbors(30).fit(X).kneighbors(X))


def test_a_pipeline_stays_lazy_and_bad_chunks_are_errors():
    _, X, y, A, b = awkward(anyfit.GaussianNB())
    pipeline = make_pipeline(anyfit.StandardScaler(), anyfit.LogisticRegression()).fit(A, b)
    assert_array_equal(pipeline.predict(A).compute(), y)
    with pytest.raises(ValueError, match=r"NaN.* column"):
        anyfit.GaussianNB().fit(da.where(X.max() == A, np.nan, A), b)
    with pytest.raises(ValueError, match="sample_weight must have"):
        anyfit.GaussianNB().fit(A, b, A)
    with pytest.raises(ValueError, match="y has 44 rows"):
        anyfit.GaussianNB().fit(A, b[1:])


def test_a_worker_killed_in_mid_fit_changes_nothing(cluster, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 5))
    y, log = X.sum(axis=1) + rng.normal(size=4000) > 0, tmp_path / "reads"

    def read(block, fatal_read):
        with log.open("ab") as file:
            file.write(b".")
            file.flush()
            if file.tell() == fatal_read:
                os.kill(os.getpid(), 9)
        return block

    results, workers = [], []
    with dask.config.set(scheduler=cluster):
        for fatal_read in (0, 60):
            log.unlink(missing_ok=True)
            A = da.from_array(X, (1000, 5)).map_blocks(read, fatal_read, meta=X[:0])
            results.append(anyfit.LinearSVM(tol=0.05).fit(A, y).coef_)
            workers.append(set(cluster.run(os.getpid).values()))
    assert len(workers[0] & workers[1]) == 1
    assert_allclose(*results, rtol=1e-12)
