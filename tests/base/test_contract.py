"""What every model promises, on every backend."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import anyfit
from anyfit._backend import HOST, is_array
from tests.cases import (
    CLASSIFIERS,
    OTHERS,
    REGRESSORS,
    SUPERVISED,
    WEIGHTED,
    clusters,
    each,
    is_tree,
    richest_answer,
    task,
    without,
)

ALL = SUPERVISED + OTHERS
ITERATIVE = [model for model in SUPERVISED if {"verbose", "max_iter"} <= set(model.get_params())]


def on_numpy(model, X, y, query=None):
    return richest_answer(clone(model).fit(X, y))(X if query is None else query)


@each(ALL)
def test_results_agree_with_numpy_and_stay_in_their_library(backend, model):
    model, X, y = task(model)
    backend.fit(model, X, y)
    assert_allclose(backend.call(richest_answer(model), X), on_numpy(model, X, y), 1e-6, 1e-8)
    for name in dir(model):
        if name.endswith("_") and name[0] != "_" and is_array(value := getattr(model, name)):
            assert type(value) is np.ndarray if is_tree(model) else backend.owns(value), name


@each(ALL)
def test_a_query_of_another_kind_is_answered_in_its_own(backend, model):
    model, X, y = task(model)
    expected = on_numpy(model, X, y)
    here = richest_answer(clone(model).fit(backend.put(X), y.tolist()))
    for query in (X, X.tolist()):
        assert type(here(query)) is np.ndarray
        assert_allclose(here(query), expected, 1e-6, 1e-8)
    there = richest_answer(model.fit(X, backend.put(y)))
    assert_allclose(backend.call(there, X), expected, 1e-6, 1e-8)


@each(ALL)
def test_moved_and_pickled_copies_answer_alike(backend, model):
    model, X, y = task(model)
    expected = richest_answer(model.fit(X, y))(X)
    moved = model.to(backend.library, backend.device_name)
    assert moved._user_device == (HOST if is_tree(model) else backend.device)
    assert_allclose(backend.call(richest_answer(moved), X), expected, 1e-9, 1e-12)
    back = pickle.loads(pickle.dumps(moved)).to("numpy")
    assert_allclose(richest_answer(back)(X), expected, 1e-12)
    assert backend.library == "numpy" or backend.library.encode() not in pickle.dumps(back)


def test_a_moved_model_shares_nothing(backend):
    model, X, y = task(anyfit.Ridge())
    before = backend.predict(model, X, y)
    model.to("numpy").coef_[:] = 0
    assert_array_equal(backend.call(model.predict, X), before)
    with pytest.raises(ValueError, match="'numpy', 'torch' or 'cupy'"):
        model.to("cuda")


@each(ALL)
@pytest.mark.parametrize(
    ("given", "computed"),
    [("f4", "f4"), ("u1", "f4"), ("i2", "f4"), ("u2", "f4"), ("i8", "f8"), ("u4", "f8")],
)
def test_dtypes(backend, model, given, computed):
    model, X, y = task(model)
    y = y.astype("f4") if y.dtype.kind == "f" else y
    answer = backend.call(richest_answer(backend.fit(model, X.astype(given), y)), X.astype(given))
    assert answer.dtype == computed
    assert_allclose(answer, on_numpy(model, X, y), 1e-4, 1e-4)


@each(REGRESSORS)
def test_a_float64_target_keeps_its_digits_beside_float32_rows(backend, model):
    model, X, y = task(model)
    predicted = backend.predict(model, X.astype("f4"), y + 1.7e9)
    assert_allclose(predicted - 1.7e9, on_numpy(model, X, y), atol=1e-3)


@each([anyfit.LinearRegression(), anyfit.LogisticRegression(), anyfit.GaussianNB(), *OTHERS])
def test_a_float64_query_keeps_its_digits_beside_float32_rows(backend, model):
    model, X, y = task(model)
    X = X + 2.0**22
    backend.fit(model, X.astype("f4"), y)
    answer = backend.call(richest_answer(model), X + 0.1)
    assert_allclose(answer, on_numpy(model, X, y, X + 0.1), 1e-5, 1e-5)


@each(CLASSIFIERS)
@pytest.mark.parametrize(
    "labels",
    [
        np.array([2, 1]),
        np.array([-7, 0, 5], "i1"),
        np.array([2**62 + 1, 2**62 + 2, -(2**62)]),
        np.array([2**64 - 1, 2**64 - 2], "u8"),
        np.array([True, False]),
        np.array([0.5, 1.5], "f4"),
        np.array(["spam", "ham", "égg"]),
        np.array(["b", "a"], object),
        np.array([2**70, 2**70 + 1], object),
        np.array(["2020-01-01", "2019-06-01"], "M8[D]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_come_back_as_given(backend, model, labels):
    X, codes = clusters(len(labels))
    y = labels[codes]
    model = clone(model).fit(backend.put(X), y)
    for answer, expected in ((model.predict(backend.put(X)), y), (model.classes_, np.sort(labels))):
        on_host = not backend.device.holds(labels) or (is_tree(model) and expected is not y)
        answer = answer if on_host else backend.get(answer)
        assert_array_equal(answer, expected, strict=True)
    assert model.score(backend.put(X), y) == 1.0


@each(ALL)
def test_inputs_are_neither_changed_nor_kept(backend, model):
    model, X, y = task(model)
    A, b = backend.put(X.copy()), backend.put(y.copy())
    answer = richest_answer(model.fit(A, b))
    before = backend.get(answer(A)).copy()
    assert_array_equal(backend.get(A), X)
    assert_array_equal(backend.get(b), y)
    A[...], b[...] = 1.0, 0
    assert_array_equal(backend.call(answer, X), before)


@each(ALL)
def test_any_layout(backend, model):
    model, X, y = task(model)
    expected = on_numpy(model, X, y)
    spread = backend.put(np.repeat(np.repeat(X, 2, axis=0), 3, axis=1))[::2, ::3]
    reverse = X[::-1, ::-1].copy()[::-1, ::-1]
    reverse.flags.writeable = False
    for A in (spread, backend.put(np.asfortranarray(X))):
        answer = richest_answer(model.fit(A, y[::-1].copy()[::-1]))
        assert_allclose(backend.get(answer(A)), expected, 1e-6, 1e-8)
    for query in (reverse, X.astype(">f8"), X.astype(object), np.ma.array(X)):
        assert_allclose(answer(query), expected, 1e-6, 1e-8)


@pytest.mark.parametrize(
    ("model", "value", "word"),
    [(model, -np.inf, "infinity") for model in ALL]
    + [(model, np.nan, "NaN") for model in ALL if not is_tree(model)],
    ids=str,
)
def test_a_bad_value_is_located_and_the_fit_survives(backend, model, value, word):
    model, X, y = task(model)
    before = backend.call(richest_answer(backend.fit(model, X, y)), X)
    bad = X.copy()
    bad[7, 2] = value
    with pytest.raises(ValueError, match=f"X contains {word}.* column 2"):
        backend.fit(model, bad[:, :3], y)
    with pytest.raises(ValueError, match=f"X contains {word}.* column 2"):
        backend.call(richest_answer(model), bad)
    assert_array_equal(backend.call(richest_answer(model), X), before)


@each(SUPERVISED)
def test_bad_shapes(backend, model):
    model, X, y = task(model)
    with pytest.raises(NotFittedError):
        backend.call(model.predict, X)
    for A, b, message in [
        (X[:, 0], y, "Reshape your data"),
        (X[:, :, None], y, "flatten each row"),
        (X[:0], y[:0], "0 sample"),
        (X, y[1:], "y has 44 rows and X has 45"),
        (X, np.where(np.arange(45) == 3, np.nan, y), "y contains NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            backend.fit(model, A, b)
    with pytest.raises(ValueError, match="X has 3 features"):
        backend.predict(model, X, y, X[:, :3])


@each(CLASSIFIERS)
def test_one_class_or_a_measured_target_is_refused(backend, model):
    model, X, y = task(model)
    with pytest.raises(ValueError, match="one class only"):
        backend.fit(model, X, 0 * y)
    with pytest.raises(ValueError, match="continuous"):
        backend.fit(model, X, np.linspace(0, 1, len(X)))


@each(ALL)
def test_each_bad_parameter_is_named(model):
    model, X, y = task(model)
    for name in model.get_params(deep=False):
        with pytest.raises(ValueError, match=f"^{name} must be"):
            clone(model).set_params(**{name: "optimal"}).fit(X, y)


@each(WEIGHTED)
def test_a_weight_of_zero_is_no_row(backend, model):
    model, X, y = task(model)
    expected = on_numpy(model, X, y)
    junk = np.r_[np.full((2, 4), 1e9), X], np.r_[[77, 77], y]
    backend.fit(model, *junk, sample_weight=np.r_[0, 0, np.ones(len(X), int)])
    assert_allclose(backend.call(richest_answer(model), X), expected, 1e-6, 1e-8)


@each(WEIGHTED)
def test_bad_weights(backend, model):
    model, X, y = task(model)
    for weight, message in [(-X[:, 0], "negative"), (0 * y, "zero"), (X[1:, 0], "one value")]:
        with pytest.raises(ValueError, match=message):
            backend.fit(model, X, y, sample_weight=weight)


@each(without(SUPERVISED, "OneVsRestClassifier", "LogisticRegressionCV"))  # which only wrap
def test_an_interrupt_leaves_the_earlier_fit_whole(model, monkeypatch):
    model, X, y = task(model)
    before = richest_answer(model.fit(X, y))(X)
    fit = type(model)._fit

    def interrupted(self, rows):
        fit(self, rows)
        raise KeyboardInterrupt

    monkeypatch.setattr(type(model), "_fit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:, :3], y + 1)
    assert_array_equal(richest_answer(model)(X), before)


@each(ITERATIVE)
def test_a_fit_cut_short_says_so_and_shows_progress(backend, model, capsys):
    model, X, y = task(model)
    if isinstance(model, anyfit.GaussianProcessRegressor):
        model.set_params(optimizer="fmin_l_bfgs_b")
    if isinstance(model, anyfit.SVR):
        model.set_params(C=10)
    y = np.roll(y, 1)
    y[::4] = y[0]
    model.set_params(
        max_iter=1, verbose=True, **{"tol": 1e-9} if "tol" in model.get_params() else {}
    )
    if isinstance(model, anyfit.LinearRegressionGD):
        model.set_params(learning_rate=1e-3)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        backend.fit(model, X, y)
    assert type(model).__name__ in capsys.readouterr().err


def test_no_global_state_is_changed_even_by_concurrent_fits():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30_000, 60)), rng.integers(0, 3, 30_000)
    models = [anyfit.LogisticRegression(), anyfit.Ridge(), anyfit.SGDRegressor(random_state=0)]
    expected = [clone(model).fit(X, y).coef_ for model in models]

    def state():
        threads = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
        return threads, np.random.get_state()[1].tolist(), np.geterr()

    before = state()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda model: model.fit(X, y).coef_, models))
    assert state() == before
    for result, coef in zip(results, expected, strict=True):
        assert_allclose(result, coef, atol=1e-9)


@each(SUPERVISED)
def test_half_precision_gradients_and_autocast_change_nothing(backend, model):
    if backend.library != "torch":
        pytest.skip("only PyTorch has them")
    import torch

    model, X, y = task(model)
    expected = backend.call(richest_answer(backend.fit(model, X.astype("f4"), y)), X.astype("f4"))
    for dtype in (torch.bfloat16, torch.float16):
        A = backend.put(X).to(dtype).requires_grad_()
        with torch.autocast(A.device.type, torch.bfloat16):
            answer = richest_answer(model.fit(A, backend.put(y)))(A)
        assert not answer.requires_grad
        assert_allclose(backend.get(answer), expected, 1e-6, 1e-6)
