"""The cost of Dask's local scheduler, on data that would fit in memory."""

import importlib.util

import numpy as np

import anyfit
from benchmarks.cases.linear import logistic, squared_error
from benchmarks.data import synthetic
from benchmarks.race import Race, add


def in_chunks(X, y):
    import dask.array as da

    return da.from_array(X, (125_000, -1)).persist(), da.from_array(y, 125_000).persist()


def ridge(on, table):
    X, y, _, _ = table()
    A, b = in_chunks(X, y)
    peers = {"anyfit in memory": lambda: anyfit.Ridge().fit(X, y)}
    return Race(lambda: anyfit.Ridge().fit(A, b), peers, squared_error(on, X, y, 1.0))


def logistic_fit(on, table, peer):
    in_memory = logistic(on, table)
    A, b = in_chunks(*table()[:2])
    peers = {peer: in_memory.ours} if peer != "dask-ml" else {}
    if peer == "dask-ml" and importlib.util.find_spec("dask_ml"):
        from dask_ml.linear_model import LogisticRegression

        def with_dask_ml():
            model = LogisticRegression(solver="lbfgs").fit(A, b)
            model.coef_ = np.atleast_2d(model.coef_)
            return model

        peers = {peer: with_dask_ml}
    return Race(lambda: anyfit.LogisticRegression().fit(A, b), peers, in_memory.quality)


def generated(on, n_rows):
    """Chunks that are made when they are read, so that memory shows only the fit's own."""
    import dask.array as da

    X = da.random.default_rng(0).random((n_rows, 20), chunks=(100_000, 20), dtype="f4")
    y = X[:, 0] + X[:, 1] * X[:, 2] > 0.75
    return Race(
        lambda: anyfit.LogisticRegression().fit(X, y), {}, lambda model: model.loss_history[-1]
    )


numbers, classes = synthetic(1_000_000, 100, "f8"), synthetic(1_000_000, 100, "f8", 2)
add("Dask ridge, 1,000,000 x 100", 0.67, ridge, numbers)
add("Dask logistic, 1,000,000 x 100", 0.5, logistic_fit, classes, "anyfit in memory")
add("Dask logistic, 1,000,000 x 100, against dask-ml", 5, logistic_fit, classes, "dask-ml")
for n_rows in (1_000_000, 10_000_000):
    add(f"Dask logistic, {n_rows:,} x 20, made as they are read", 0, generated, n_rows)
