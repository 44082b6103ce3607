"""With the data on GPU 1 and GPU 0 current, all work and all results are on GPU 1."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils import get_tags

import anyfit
from anyfit._backend import device_named, to_host
from tests.cases import clusters, each, is_tree, richest_answer, task
from tests.optional import needs, optional
from tests.surface import MODELS, answers, assert_alike, attributes, scores

dask, da = optional("dask"), optional("dask.array")


def on_gpu(backend, number):
    try:
        device = device_named(backend.library, number)
    except ValueError:
        pytest.skip("needs two GPUs")

    def sparse(matrix):
        with device.active():
            made = backend.sparse(matrix)
        return made.to(device.id) if backend.library == "torch" else made

    return replace(backend, device_name=number, convert=device.put, sparse=sparse)


@pytest.fixture
def second(backend):
    return on_gpu(backend, 1)


@pytest.fixture(params=[0, 1])
def chunked(request, backend):
    if backend.library != "cupy":
        pytest.skip("Dask takes CuPy's arrays, and not PyTorch's")
    return on_gpu(backend, request.param)


@each(MODELS)
def test_every_method_and_attribute(second, model):
    model, X, y = task(model)
    expected, A, b = clone(model).fit(X, y), second.put(X), second.put(y)
    for one in (
        model.fit(A, b),
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
        expected.to(second.library, 1),
    ):
        assert_alike(answers(one, A, b), answers(expected, X, y), second.owns, 1e-4)
        if not (is_tree(model) or isinstance(model, anyfit.TableEncoder)):
            assert_alike(attributes(one), attributes(expected), second.owns, 1e-4)
    if hasattr(model, "partial_fit"):
        further = richest_answer(model.partial_fit(A, b, sample_weight=second.put(1 + 0 * y)))
        assert_allclose(
            second.get(further(A)), richest_answer(expected.partial_fit(X, y))(X), 1e-4, 1e-4
        )


@each(MODELS)
def test_targets_and_queries_on_the_other_gpu(backend, second, model):
    model, X, y = task(model)
    expected = richest_answer(clone(model).fit(X, y))(X)
    assert_allclose(
        backend.call(richest_answer(model.fit(second.put(X), backend.put(y))), X),
        expected,
        1e-6,
        1e-6,
    )
    assert_allclose(
        second.call(richest_answer(model.to(backend.library, 0)), X), expected, 1e-6, 1e-6
    )


@pytest.mark.usefixtures("real_routes")
@each(MODELS)
def test_small_fits_of_integers_that_go_by_way_of_the_host(second, model):
    model, X, y = task(model)
    X = X.astype(np.int64)
    expected, A, b = clone(model).fit(X, y), second.put(X), second.put(y)
    model.fit(A, b)
    if hasattr(model, "partial_fit"):
        model.partial_fit(A, b), expected.partial_fit(X, y)
    assert_alike(answers(model, A, b), answers(expected, X, y), second.owns, 1e-4)


@pytest.mark.usefixtures("real_routes")
def test_a_users_function_runs_on_the_gpu_of_its_arrays(second):
    X, y = clusters()
    assert_array_equal(second.predict(anyfit.SVC(kernel=lambda A, B: A @ B.T), X, y), y)


def test_a_pickle_keeps_its_gpu_whichever_is_current(backend, second):
    model, X, y = task(anyfit.GaussianNB())
    pickled = pickle.dumps(backend.fit(model, X, y))
    with second.device.active():
        back = pickle.loads(pickled)
    assert backend.owns(back.theta_)
    assert_array_equal(backend.call(back.predict, X), y)


@each([model for model in MODELS if get_tags(model).input_tags.sparse])
def test_sparse_input(second, model):
    model, X, y = task(model)
    expected, A = richest_answer(clone(model).fit(X, y))(X), second.sparse(X)
    assert_allclose(
        second.get(richest_answer(model.fit(A, second.put(y)))(A)), expected, 1e-3, 1e-3
    )


def test_metrics_and_tools(second):
    assert_alike(scores(second.put), scores(np.asarray), second.owns, 1e-9)
    X, y = clusters()
    A, b = second.put(X), second.put(y)
    assert all(map(second.owns, anyfit.train_test_split(A, b, stratify=b)))
    for rows in (A, second.sparse(X)):
        assert_array_equal(second.get(anyfit.cross_val_predict(anyfit.MultinomialNB(), rows, b)), y)
    assert_array_equal(second.get(anyfit.compare(A, b, cv=2).best_.predict(A)), y)


def in_chunks(backend, values, sizes):
    with backend.device.active():
        return da.from_array(backend.put(values), sizes, asarray=False)


def chunks_of(backend, lazy):
    """Dask itself would join them on the current GPU."""
    return np.concatenate([backend.get(part) for part in dask.compute(*lazy.to_delayed().ravel())])


@needs("dask")
@each([model for model in MODELS if model._fits_in_parts])
def test_a_fit_on_dask_chunks_stays_on_their_gpu(chunked, model):
    model, X, y = task(model)
    model.set_params(**{"tol": 1e-2} if isinstance(model, anyfit.LinearSVC) else {})
    expected = clone(model).fit(X, y)
    A, b = in_chunks(chunked, X, ((1, 0, 13, 20, 11), (3, 1))), in_chunks(chunked, y, 7)
    model.fit(A, b)
    wanted, tolerance = (
        richest_answer(expected)(X),
        1e-3 if hasattr(model, "loss_history") else 1e-9,
    )
    assert_allclose(chunks_of(chunked, richest_answer(model)(A)), wanted, atol=tolerance)
    assert_allclose(chunked.call(richest_answer(model), X), wanted, atol=tolerance)
    assert all(
        chunked.owns(a) for a in attributes(model).values() if not isinstance(a, float | list)
    )
    back = pickle.loads(pickle.dumps(model))
    assert_allclose(chunked.call(richest_answer(back), X), wanted, atol=tolerance)
    if hasattr(model, "score"):
        assert model.score(A, b) == pytest.approx(expected.score(X, y))


@needs("dask")
def test_weights_in_dask_chunks(chunked):
    model, X, y = task(anyfit.Ridge())
    weight = np.arange(45.0) // 14
    model.fit(*(in_chunks(chunked, part, 7 + part.ndim) for part in (X, y, weight)))
    assert_allclose(to_host(model.coef_), clone(model).fit(X, y, weight).coef_)
