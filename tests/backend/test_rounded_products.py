"""Results hold when float32 products keep only TF32's ten bits."""

import contextlib
import os
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import anyfit


@contextlib.contextmanager
def tf32(backend):
    """The library's own switch, which the simulators obey too."""
    if backend.name == "cupy":
        if not backend.simulated:
            pytest.skip("CuPy reads CUPY_TF32 once, at its first product")
        with mock.patch.dict(os.environ, CUPY_TF32="1"):
            yield
        return
    if backend.name != "torch-cuda":
        pytest.skip("only a GPU has TF32")
    import torch

    switches = torch.backends.cuda.matmul
    before, switches.fp32_precision = switches.fp32_precision, "tf32"
    try:
        yield
    finally:
        switches.fp32_precision = before


def test_fits_and_searches_under_tf32(backend):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(8000, 40)) + rng.normal(size=(8000, 1)) + 2).astype("f4")
    z = X @ rng.normal(size=(40, 4)) / 4
    labels = (z - z.mean(axis=0) + rng.gumbel(size=z.shape)).argmax(axis=1)
    with tf32(backend):
        ridge = backend.fit(anyfit.Ridge(), X, z)
        logistic = backend.fit(anyfit.LogisticRegression(), X, labels).to("numpy")
        search = backend.fit(anyfit.NearestNeighbors(), X)
        rows = backend.call(search.kneighbors, X[:50] + 0.5, return_distance=False)
    assert_allclose(backend.get(ridge.coef_), anyfit.Ridge().fit(X, z).coef_, atol=1e-6)
    best = anyfit.LogisticRegression(tol=1e-8).fit(X.astype("f8"), labels)
    assert logistic.loss_history[-1] == pytest.approx(best.loss_history[-1], rel=1e-3)
    assert_allclose(logistic.predict_proba(X), best.predict_proba(X), atol=0.02)
    assert_array_equal(rows, anyfit.NearestNeighbors().fit(X).kneighbors(X[:50] + 0.5)[1])
