import itertools

import numpy as np
import pytest
import sklearn.preprocessing
from numpy.testing import assert_allclose, assert_array_equal

import anyfit

X = np.random.default_rng(0).normal(3, 2, (40, 3))


@pytest.mark.parametrize("options", [{}, {"with_mean": False}, {"with_std": False}])
def test_scaler_matches_scikit_learn(backend, options):
    weight = np.arange(40.0)
    ours = backend.fit(anyfit.StandardScaler(**options), X, sample_weight=weight)
    theirs = sklearn.preprocessing.StandardScaler(**options).fit(X, sample_weight=weight)
    assert_allclose(backend.call(ours.transform, X), theirs.transform(X))
    assert_allclose(backend.call(ours.inverse_transform, theirs.transform(X)), X)


def test_scaler_on_offset_float32_in_many_blocks(backend, small_blocks):
    rows = np.c_[2**23 + np.tile([0, 1], 30_000), np.full(60_000, 0.1)].astype("f4")
    scaler = anyfit.StandardScaler()
    for batch in np.split(rows, [1, 777]):
        scaler.partial_fit(backend.put(batch))
    assert_allclose(backend.call(scaler.transform, rows), np.tile([[-1, 0], [1, 0]], (30_000, 1)))
    assert scaler.n_samples_seen_ == 60_000


@pytest.mark.parametrize("degree", [0, 1, 2, 4])
@pytest.mark.parametrize("interaction_only", [False, True])
def test_terms_match_scikit_learn(backend, degree, interaction_only):
    options = {"interaction_only": interaction_only, "include_bias": degree != 2}
    ours = backend.fit(anyfit.PolynomialFeatures(degree, **options), X)
    theirs = sklearn.preprocessing.PolynomialFeatures(degree, **options).fit(X)
    assert_allclose(backend.call(ours.transform, X), theirs.transform(X))
    assert_array_equal(backend.get(ours.powers_), theirs.powers_)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


def test_tensor_basis(backend):
    terms = backend.fit(anyfit.PolynomialFeatures(2, basis="tensor"), X)
    powers = backend.get(terms.powers_)
    assert sorted(map(tuple, powers)) == list(itertools.product(range(3), repeat=3))
    assert_allclose(backend.call(terms.transform, X), (X[:, None] ** powers).prod(axis=2))


def test_too_many_terms_are_refused_and_overflow_is_an_error(backend):
    for model in (anyfit.PolynomialFeatures(8), anyfit.PolynomialRegression(2, basis="tensor")):
        with pytest.raises(ValueError, match=r"polynomial terms would need .* GB"):
            backend.fit(model, np.eye(200), np.arange(200.0))
    with pytest.raises(ValueError, match="overflows"):
        anyfit.PolynomialFeatures(5).fit_transform(backend.put(np.array([[1.7e9]], "f4")))
