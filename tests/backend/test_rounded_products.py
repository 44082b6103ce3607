"""Results hold when float32 products keep only TF32's ten bits."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import anyfit


@contextlib.contextmanager
def tf32(backend):
    """The real switch on CUDA tensors, and an imitation of it on the CPU."""
    if backend.name not in ("torch-native", "torch-cuda"):
        pytest.skip("needs products computed by PyTorch")
    import torch

    class Truncating(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if "matmul" in function.__name__ and args[0].dtype == torch.float32:
                args = [(a.contiguous().view(torch.int32) & -8192).view(a.dtype) for a in args]
            return function(*args, **kwargs or {})

    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        with Truncating() if backend.name == "torch-native" else contextlib.nullcontext():
            yield
    finally:
        torch.set_float32_matmul_precision(before)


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
