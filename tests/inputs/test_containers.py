"""Data as people hold it."""

from datetime import datetime
from decimal import Decimal

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import get_tags

import anyfit
from tests.cases import OTHERS, SUPERVISED, clusters, each, richest_answer, task
from tests.optional import pa, pd, pl

COLUMNS = {"a": [0, 1, 0, 2, 5], "b": [0.0, 0.5, 1, 3, 1], "c": [True, False, False, True, False]}
TARGET = [100.0, 6, 10, 132, 15]  # a + 10 b + 100 c
FRAMES = {
    "pandas": pd.DataFrame,
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "arrow-backed": lambda columns: pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "polars": pl.DataFrame,
    "arrow": pa.table,
}
frames = pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)


@frames
def test_columns_are_matched_by_name(backend, frame):
    model = anyfit.LinearRegression().fit(frame(COLUMNS), TARGET)
    model = model.to(backend.library, backend.device_name)
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    assert_allclose(model.predict(frame({"c": [False], "b": [2.0], "a": [1]})), [21])
    with pytest.raises(ValueError, match=r"lacks \['c'\] and adds \['d'\]"):
        model.predict(frame({"a": [1], "b": [2.0], "d": [0]}))


def test_numbered_columns_are_matched_too():
    frame = pd.DataFrame(COLUMNS).set_axis([5, 0, 1], axis=1)
    model = anyfit.LinearRegression().fit(frame, TARGET)
    assert_allclose(model.predict(frame[[1, 5, 0]]), TARGET)


def test_a_refit_forgets_the_names():
    model = anyfit.LinearRegression().fit(pd.DataFrame(COLUMNS), TARGET).fit(np.eye(2), [1, 2])
    assert not hasattr(model, "feature_names_in_")


@frames
@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1", "2", "3", "4", "5"], "Column 'odd' of X holds text"),
        ([1.5, None, 3, 4, 5], "NaN .* column 'odd'"),
        ([1, None, 3, 4, 5], "NaN .* column 'odd'"),
        ([True, None, False, True, True], "NaN .* column 'odd'"),
        ([datetime(2020, 1, day) for day in range(1, 6)], "Column 'odd' of X holds"),
    ],
)
def test_an_unusable_column_is_named(frame, values, message):
    with pytest.raises((ValueError, TypeError), match=message):
        anyfit.Ridge().fit(frame({**COLUMNS, "odd": values}), TARGET)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1, "a"], [2, "b"]], "Column 1 of X holds text"),
        ([[1, 2], [3]], "not all of one length"),
        ([[1, None], [2, 3]], "NaN .* column 1"),
        (np.ma.array(np.eye(2), mask=np.eye(2)), "masked"),
        (lambda: pd.DataFrame({"k": pd.Categorical([1, 2])}), "'k' of X holds categories"),
        (lambda: pd.DataFrame(np.eye(2), columns=["a", "a"]), "rename"),
        (lambda: pl.LazyFrame({"a": [1, 2]}), "collect"),
        (lambda: pd.Series([1, 2]), "Reshape"),
        (np.array([[1], [2]], "M8[D]"), "dates"),
        (np.array([[np.datetime64("2020")]] * 2, object), "Column 0 of X holds dates"),
        (lambda: pl.DataFrame({"e": np.eye(2)}), "'e' of X holds lists"),
        ("file.csv", "must be an array"),
        (None, "must be an array"),
        (np.array([[1e200], [-1e200]]), "Column 0 of X .* too large"),
        (np.array([[1e-200], [3e-200]]), "Column 0 of X .* too small"),
    ],
)
def test_unusable_features(X, message):
    X = X() if callable(X) else X
    with pytest.raises((ValueError, TypeError), match=message):
        anyfit.LinearRegression().fit(X, [1, 2])


def test_a_list_of_rows_of_any_library(backend):
    model = anyfit.LinearRegression().fit([backend.put([x]) for x in (0.0, 1.0)], [1, 3])
    assert_allclose(model.coef_, [2])


def test_128_bit_integers():
    y = pl.Series([2**100, 2**100 + 1], dtype=pl.Int128)
    X = pl.DataFrame({"a": pl.Series([0, 9], dtype=pl.Int128)})
    assert anyfit.KNeighborsClassifier(1).fit(X, y).predict(X).tolist() == y.to_list()


def test_decimals_are_numbers():
    prices = [Decimal("1.5"), Decimal("2.5")]
    for X in (pd.DataFrame({"p": prices}), pl.DataFrame({"p": prices}), [[p] for p in prices]):
        assert_allclose(anyfit.LinearRegression().fit(X, [3, 5]).coef_, [2])


@pytest.mark.parametrize(
    "series",
    [
        list,
        pd.Series,
        lambda y: pd.Series(y, dtype="category"),
        lambda y: pd.Series(y).convert_dtypes(),
        lambda y: pd.Series(y).convert_dtypes(dtype_backend="pyarrow"),
        pd.Categorical,
        pl.Series,
    ],
)
@pytest.mark.parametrize("labels", [["x", "y", "z"], [2**60 + 1, 2**60 + 2, -1]])
def test_labels_in_any_container(series, labels):
    X, codes = clusters()
    y = [labels[code] for code in codes]
    assert anyfit.GaussianNB().fit(X, series(y)).predict(X).tolist() == y
    with pytest.raises(ValueError, match="missing label"):
        anyfit.GaussianNB().fit(X, series([*y[1:], None]))


def test_labels_of_mixed_types_are_refused():
    with pytest.raises(ValueError, match="one sortable type"):
        anyfit.GaussianNB().fit(np.eye(2), [1, "1"])


@each(SUPERVISED)
def test_a_column_of_targets_is_never_broadcast(backend, model, recwarn):
    model, X, y = task(model)
    expected = clone(model).fit(X, y)
    predicted = backend.predict(model, X, y[:, None])
    assert_allclose(predicted.ravel(), expected.predict(X), 1e-6, 1e-6)
    for truth in (y, y[:, None]):
        score = model.score(backend.put(X), backend.put(truth))
        assert type(score) is float
        assert score == pytest.approx(expected.score(X, y))
    assert {warning.category for warning in recwarn} <= {DataConversionWarning}


@each(SUPERVISED + OTHERS)
def test_memory_map(model, tmp_path):
    model, X, y = task(model)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    answer = richest_answer(clone(model).fit(mapped, y))(mapped)
    assert type(answer) is np.ndarray
    assert_array_equal(answer, richest_answer(model.fit(X, y))(X))


@each([model for model in SUPERVISED if get_tags(model).input_tags.sparse])
def test_sparse_equals_dense(backend, model):
    model, X, y = task(model)
    weight = np.arange(len(X)) % 3
    expected = richest_answer(clone(model).fit(X, y, weight))(X)
    answer = richest_answer(model.fit(backend.sparse(X), y, weight))
    assert_allclose(backend.get(answer(backend.sparse(X))), expected, atol=1e-6)
    assert_allclose(backend.call(answer, X), expected, atol=1e-6)


@each([model for model in SUPERVISED if get_tags(model).input_tags.sparse])
def test_a_scipy_query_reaches_any_model(backend, model):
    model, X, y = task(model)
    answer = richest_answer(backend.fit(model, X, y))
    halves = scipy.sparse.csr_array(X / 2)
    # Each entry is stored twice, and means the sum.
    twice = scipy.sparse.csr_array(
        (halves.data.repeat(2), halves.indices.repeat(2), 2 * halves.indptr), X.shape
    )
    for query in (twice, scipy.sparse.csc_matrix(X.astype(int)), scipy.sparse.dok_array(X)):
        assert_allclose(answer(query), answer(X), atol=1e-9)
    assert twice.nnz == 2 * halves.nnz
