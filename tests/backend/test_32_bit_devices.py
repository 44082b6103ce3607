"""JAX and Apple's MPS: NumPy computes for them, and their arrays may have only 32 bits."""

import contextlib
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline

import anyfit
from anyfit._backend import to_host
from tests.backends import Backend
from tests.cases import clusters, each, is_tree, richest_answer, task
from tests.optional import needs, optional
from tests.surface import MODELS, answers, assert_alike, attributes, scores

jax = optional("jax")


def narrowed(values):
    return values.astype("f4") if values.dtype == np.float64 else values.copy()


@contextlib.contextmanager
def narrow_backend(backend):
    """JAX beside NumPy, and MPS beside PyTorch: the real one, on a machine that has it."""
    if backend.name == "numpy":
        jax.devices()
        yield Backend("jax", "jax", None, lambda a: jax.device_put(narrowed(a)), np.asarray, None)
    elif backend.name == "torch":
        import torch

        from simulators.mps import Mps

        def convert(values):
            return torch.from_numpy(narrowed(values)).to("mps")

        with contextlib.nullcontext() if torch.backends.mps.is_available() else Mps():
            yield Backend("mps", "torch", "mps", convert, to_host, None)
    else:
        pytest.skip("runs beside NumPy and PyTorch")


@pytest.fixture
def narrow(backend):
    with narrow_backend(backend) as narrow:
        yield narrow


def as_given(narrow, *arrays):
    """The values and dtypes that the device keeps, in NumPy."""
    return [narrow.get(narrow.put(array)) for array in arrays]


def has_host_state(model):
    return is_tree(model) or isinstance(model, anyfit.TableEncoder)


@each(MODELS)
def test_every_answer_and_attribute_is_numpys_rounded(narrow, model):
    model, X, y = task(model)
    X, y = as_given(narrow, X, y)
    expected, (A, b) = clone(model).fit(X, y), map(narrow.put, (X, y))
    model.fit(A, b)

    def owns(array):
        return narrow.owns(array) and to_host(array).dtype != np.float64

    assert_alike(answers(model, A, b), answers(expected, X, y), owns, 1e-6)
    if not has_host_state(model):
        assert_alike(attributes(model), attributes(expected), owns, 1e-6)


@each(MODELS)
def test_rounding_for_display_changes_nothing_else(narrow, model, tmp_path):
    model, X, y = task(model)
    X = X / 3 + 1e9 / 7 * (not isinstance(model, anyfit.BernoulliNB | anyfit.LinearRegressionGD))
    y = y if is_classifier(model) else y / 3 + 1.7e9
    if isinstance(model, anyfit.MultinomialNB):
        X = X - X.min() + 0.1
    model = model.fit(X, y).to("numpy")
    moved = pickle.loads(pickle.dumps(model.to(narrow.library, narrow.device_name)))
    assert_array_equal(richest_answer(moved)(X), richest_answer(model)(X), strict=True)
    for name, value in attributes(model).items():
        np.testing.assert_equal(getattr(moved.to("numpy"), name), value, name)
    for name, one in (("moved", moved), ("plain", model)):
        anyfit.save(one, tmp_path / name)
    # The header's entries come in any order.
    assert sorted((tmp_path / "moved").read_bytes()) == sorted((tmp_path / "plain").read_bytes())
    if hasattr(model, "partial_fit"):
        further = [richest_answer(one.partial_fit(X[:9], y[:9]))(X) for one in (moved, model)]
        assert_array_equal(*further, strict=True)


def test_an_assigned_attribute_is_used(narrow):
    model, X, y = task(anyfit.Ridge())
    narrow.fit(model, X, y).coef_ = narrow.put(np.zeros(4))
    assert_allclose(narrow.call(model.predict, X), float(model.intercept_), 1e-6)
    assert_array_equal(model.to("numpy").coef_, 0)


def test_every_metric(narrow):
    assert_alike(scores(narrow.put), scores(np.asarray), narrow.owns, 1e-6)


@pytest.mark.parametrize(
    "labels", [[7, -2], [2**40, 2**40 + 1], [0.5, 1.0], [0.1, 0.2], ["a", "b"]], ids=str
)
def test_labels_stay_in_numpy_unless_they_fit(narrow, labels):
    X, codes = clusters(2)
    y = np.array(labels)[codes]
    fits = labels[0] in (7, 0.5) or (labels[0] == 2**40 and narrow.name == "mps")
    for predicted in (
        anyfit.GaussianNB().fit(narrow.put(X), y).predict(narrow.put(X)),
        anyfit.cross_val_predict(anyfit.GaussianNB(), narrow.put(X), y),
    ):
        assert narrow.owns(predicted) == fits
        assert_array_equal(to_host(predicted), y)


def test_one_against_the_rest_ranks_before_it_rounds(narrow):
    X, y = clusters()
    # These priors leave every copy sure to within 1e-9, which float32 calls a tie.
    base = anyfit.GaussianNB(priors=[1e-12, 1 - 1e-12], var_smoothing=1.0)
    model = anyfit.OneVsRestClassifier(base).fit(X, y)
    assert_array_equal(narrow.call(model.predict, X), y)


def test_splits_pipelines_and_comparisons(narrow):
    X, y = clusters()
    A, b = narrow.put(X), narrow.put(y)
    parts = anyfit.train_test_split(A, b, stratify=b, random_state=0)
    for part, expected in zip(
        parts, anyfit.train_test_split(X, y, stratify=y, random_state=0), strict=True
    ):
        assert_array_equal(narrow.get(part), expected)
    pipeline = make_pipeline(anyfit.StandardScaler(), anyfit.LogisticRegression())
    chances = anyfit.cross_val_predict(pipeline, A, b, method="predict_proba")
    assert_allclose(
        narrow.get(chances),
        anyfit.cross_val_predict(pipeline, X, y, method="predict_proba"),
        atol=1e-4,
    )
    assert_array_equal(narrow.get(anyfit.compare(A, b, cv=2).best_.predict(A)), y)
    line = anyfit.compare(A, narrow.put(X @ [2.0, -1, 3, 1]), problem_type="regression", cv=2)
    assert line.entries[0].score > 0.999


def test_a_users_function_gets_the_users_arrays(narrow):
    def kernel(A, B):
        assert narrow.owns(A)
        return A @ B.T

    X, y = clusters()
    assert_array_equal(narrow.predict(anyfit.SVC(kernel=kernel), X, y), y)


@needs("matplotlib")
def test_pictures(narrow):
    from matplotlib.figure import Figure

    X, y = clusters(2)
    A, x, b = narrow.put(X[:, :2]), narrow.put(X[:, :1]), narrow.put(y)
    ax = anyfit.plot.decision_boundary(anyfit.GaussianNB().fit(A, b), A, b, Figure().subplots())
    assert len(ax.get_legend().texts) == 2
    ax = anyfit.plot.regression_curve(anyfit.Ridge().fit(x, b), x, b, Figure().subplots())
    assert_allclose(
        ax.lines[0].get_ydata()[[0, -1]], anyfit.Ridge().fit(X[:, :1], y).predict([[0], [12]]), 1e-5
    )


@needs("jax")
def test_jax_keeps_64_bits_when_they_are_on():
    model, X, y = task(anyfit.Ridge())
    with jax.enable_x64(True):
        model.fit(jax.device_put(X / 3), jax.device_put(y))
        predicted = model.predict(jax.device_put(X / 3))
    assert isinstance(predicted, jax.Array)
    assert_array_equal(
        np.asarray(predicted), clone(model).fit(X / 3, y).predict(X / 3), strict=True
    )


@needs("jax")
def test_a_tracer_is_refused():
    model, X, y = task(anyfit.Ridge())
    for function in (model.fit(X, y).predict, lambda A: anyfit.metrics.r2_score(y, A[:, 0])):
        with pytest.raises(TypeError, match="cannot run under jit"):
            jax.jit(function)(X)


@needs("jax")
def test_jax_is_imported_only_by_the_user_and_answers_go_to_the_querys_device():
    script = """
import pickle, sys
import anyfit
model = anyfit.Ridge().fit([[0], [1]], [1, 3])
assert model.score([[0], [1]], [1, 3]) > 0 and not {"jax", "ml_dtypes"} & set(sys.modules)
import jax
first, second = jax.devices("cpu")
for name in (second, "cpu:1", 1):
    moved = pickle.loads(pickle.dumps(model.to("jax", name)))
    assert moved.weights.device == second
query = jax.numpy.ones((4, 1))
assert moved.predict(query).device == first
assert model.predict(jax.device_put(query, second)).device == second
halves = jax.NamedSharding(jax.sharding.Mesh([first, second], "rows"), jax.P("rows"))
assert abs(model.predict(jax.device_put(query, halves)) - model.predict([[1]])).max() < 1e-6
"""
    two_devices = {**os.environ, "JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", script], check=True, env=two_devices)
