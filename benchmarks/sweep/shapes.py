"""The tables that every model meets."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.data import synthetic, text


@dataclass(frozen=True)
class Shape:
    title: str
    #: From a number of classes, or None for a numeric target, to (X, y, X_test, y_test).
    make: Callable
    n_classes: int
    layout: Callable = lambda rows: rows


def dense(n_rows, n_columns, dtype, raw=False):
    return lambda n_classes: synthetic(n_rows, n_columns, dtype, n_classes, n_rows, raw)()


SHAPES = {
    "tiny": Shape("150 x 4", dense(150, 4, "f8"), 3),
    "tall": Shape("1,000,000 x 10 float32", dense(10**6, 10, "f4"), 2),
    "wide": Shape("2,000 x 20,000 float32", dense(2000, 20_000, "f4"), 2),
    "many": Shape("5,000 x 64, 100 classes", dense(5000, 64, "f8"), 100),
    "raw": Shape("20,000 x 30 raw, Fortran", dense(20_000, 30, "f8", True), 2, np.asfortranarray),
    "frame": Shape("200,000 x 20 frame", dense(200_000, 20, "f8"), 3, pd.DataFrame),
    "text": Shape("text 20,000 x 20,000", lambda k: text(20_000, 20_000, k, 20_000)(), 4),
}


@functools.lru_cache(maxsize=2)
def whole_table(name, classify):
    shape = SHAPES[name]
    X, y, X_test, y_test = shape.make(shape.n_classes if classify else None)
    return X, y if classify else y.astype(X.dtype), X_test, y_test


def table(name, classify, n_rows=None, n_queries=None, prepare=lambda rows: rows):
    """The first rows of a table, laid out as its shape says."""
    X, y, X_test, y_test = whole_table(name, classify)
    X, X_test = (SHAPES[name].layout(prepare(a)) for a in (X[:n_rows], X_test[:n_queries]))
    return X, y[:n_rows], X_test, y_test[:n_queries]
