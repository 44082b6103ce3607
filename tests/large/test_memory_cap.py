"""Data four times the memory that the process may use."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from tests.cases import WEIGHTED, each, richest_answer, task
from tests.optional import needs

SCRIPT = """
import resource, sys, numpy as np, psutil, anyfit
path, through_dask = sys.argv[1], sys.argv[2] == "dask"
if through_dask:
    import dask, dask.array as da
    dask.config.set(num_workers=1)
mapped = np.load(path, mmap_mode="r")
y = (mapped[:, 0] > 500) ^ (np.arange(len(mapped)) % 5 == 0)  # a fifth are flipped
weight = np.arange(len(y)) % 9

def rows(count):
    if not through_dask:
        return mapped[:count]
    starts = np.arange(0, count, 2500)
    read = lambda start: np.array(np.load(path, mmap_mode="r")[start[0] :][:2500])
    shape = {"new_axis": 1, "chunks": (2500, 100), "meta": np.array(mapped[:0])}
    return da.from_array(starts, 1).map_blocks(read, **shape)

def fit_all(count):
    X, some = rows(count), (y[:count], weight[:count])
    scores = [anyfit.StandardScaler().fit(X).scale_[0] / 289]
    linear = anyfit.LogisticRegression(tol=0.1), anyfit.LinearSVC(tol=0.1)
    for model in (*linear, anyfit.GaussianNB()):
        scores.append(model.fit(X, *some).score(X, y[:count]) / 0.8)
    return [*scores, anyfit.Ridge().fit(X, *some).score(X, y[:count]) / (0.75 * 0.6**2)]

fit_all(20_000)  # loads the libraries and starts their threads
limit = psutil.Process().memory_info().data + mapped.nbytes // 4
resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
print(*fit_all(len(y)))
try:
    np.array(mapped)
except MemoryError:
    print(1)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_DATA")
@pytest.mark.parametrize(
    ("route", "dtype"), [("map", ">f8"), pytest.param("dask", "i8", marks=needs("dask"))]
)
def test_data_four_times_the_cap(route, dtype, tmp_path):
    path, rng = tmp_path / "X.npy", np.random.default_rng(0)
    X = np.lib.format.open_memmap(path, "w+", dtype, (400_000, 100))
    X[:] = rng.integers(0, 1000, X.shape, dtype="i2")
    X[:, 1] += 10**9
    result = subprocess.run(
        [sys.executable, "-c", SCRIPT, path, route], capture_output=True, text=True, check=False
    )
    path.unlink()
    assert result.returncode == 0, result.stderr
    assert_allclose(np.array(result.stdout.split(), float), np.ones(6), atol=0.03)


@each(WEIGHTED)
@pytest.mark.parametrize("dtype", ["u1", "f2", ">f4", "g"])
def test_a_map_of_any_dtype_with_weightless_rows(model, dtype, tmp_path):
    model, X, y = task(model)
    np.save(tmp_path / "X.npy", X.astype(dtype))
    mapped, weight = np.load(tmp_path / "X.npy", mmap_mode="r"), np.arange(45) % 4
    expected = richest_answer(clone(model).fit(X.astype("f8" if dtype == "g" else "f4"), y, weight))
    assert_allclose(richest_answer(model.fit(mapped, y, weight))(mapped), expected(X), atol=1e-3)
