"""The benchmarks' data: public sets from the folder in ANYFIT_DATA, and seeded synthetic ones.

A table is (X, y, X_test, y_test).
"""

import functools
import os
from pathlib import Path

import numpy as np
import scipy.sparse

from simulators.data import images


def public_file(name):
    path = Path(os.environ.get("ANYFIT_DATA", "data")) / name
    if not path.exists():
        raise FileNotFoundError(f"needs {name} in the folder that ANYFIT_DATA names")
    return path


@functools.cache
def mnist():
    with np.load(public_file("mnist.npz")) as file:
        X, X_test = (
            file[part].reshape(-1, 784) / np.float32(255) for part in ("x_train", "x_test")
        )
        return X, file["y_train"].astype(np.int64), X_test, file["y_test"].astype(np.int64)


def mnist_sized(scale=1):
    """Drawn images of MNIST's shape, and about as hard to classify."""
    split = round(scale * 60_000)
    X, y = images(split + round(scale * 10_000), jitter=0.06)
    return X[:split], y[:split], X[split:], y[split:]


def synthetic(n_rows, n_columns, dtype="f4", n_classes=None, n_test=1000, raw=False):
    """A noisy linear target, or its classes. `raw` columns are correlated, unscaled and offset."""

    def make(scale=1):
        rng, split = np.random.default_rng(0), round(scale * n_rows)
        X = rng.standard_normal((split + round(scale * n_test), n_columns), dtype=np.dtype(dtype))
        z = X @ rng.standard_normal((n_columns, n_classes or 1)).astype(dtype) * 3 / n_columns**0.5
        z += rng.gumbel(size=z.shape).astype(dtype)
        y = z.argmax(axis=1) if n_classes else z[:, 0]
        if raw:
            X += 2 * X[:, :1] + rng.uniform(0, 5, n_columns).astype(dtype)
            X *= (10 ** rng.uniform(-1, 2, n_columns)).astype(dtype)
        return X[:split], y[:split], X[split:], y[split:]

    return make


def text(n_rows, n_words, n_classes=None, n_test=1000):
    """Sparse word counts with Zipf's frequencies."""

    def make():
        rng, n_all, length = np.random.default_rng(0), n_rows + n_test, 60
        words = (n_words ** rng.random(n_all * length)).astype(np.int32) - 1
        documents = np.arange(n_all * length, dtype=np.int32) // length
        X = scipy.sparse.csr_array((np.ones(len(words)), (documents, words)), (n_all, n_words))
        z = X @ rng.standard_normal((n_words, n_classes or 1)) / 3
        z += rng.gumbel(size=z.shape) - z.mean(axis=0)
        y = z.argmax(axis=1) if n_classes else z[:, 0]
        return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]

    return make


def iris():
    from sklearn.datasets import load_iris

    X, y = load_iris(return_X_y=True)
    return X, y, X, y


def california():
    table = np.loadtxt(public_file("california_housing.csv.gz"), delimiter=",", skiprows=1)
    table = np.random.default_rng(0).permutation(table)
    return table[:16_000, :-1], table[:16_000, -1], table[16_000:, :-1], table[16_000:, -1]


def adult():
    """Standardised numbers and one-hot categories."""
    import pandas as pd

    train, test = (pd.read_csv(public_file(f"adult_{part}.csv.gz")) for part in ("train", "test"))
    table = pd.concat([train, test])
    y = (table.pop("income") == ">50K").to_numpy().astype(np.int64)
    numbers = table.select_dtypes("number")
    table[numbers.columns] = (numbers - numbers.mean()) / numbers.std()
    X = np.ascontiguousarray(pd.get_dummies(table).to_numpy(np.float64))
    return X[: len(train)], y[: len(train)], X[len(train) :], y[len(train) :]
