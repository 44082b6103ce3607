"""The compiled grower under threads, forks, interrupts, and with nowhere to cache."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits

import anyfit

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")
START = """
import os, signal, threading, numpy as np, anyfit
rng = np.random.default_rng(0)
X, y = rng.normal(size=(3000, 10)), rng.integers(0, 2, 3000)
def answer():
    return anyfit.RandomForestClassifier(40, random_state=0).fit(X, y).predict_proba(X)
"""


def run(script, **environment):
    command = [sys.executable, "-W", "ignore", "-c", START + script]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, timeout=200)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout.decode().strip()


def test_several_threads_at_once():
    X, y = load_digits(return_X_y=True)

    def answer(_):
        return anyfit.RandomForestClassifier(10, random_state=0).fit(X, y).predict_proba(X)

    with ThreadPoolExecutor(4) as pool:
        for result in list(pool.map(answer, range(4))):
            assert_array_equal(result, answer(0))


@posix
def test_after_a_fork():
    script = """
expected = answer()
if not os.fork():
    os._exit(int((answer() != expected).any()))
print(os.wait()[1])
"""
    assert run(script) == "0"


@posix
def test_ctrl_c_stops_a_fit_that_would_take_an_hour():
    script = """
model = anyfit.DecisionTreeClassifier().fit(X, y)
signal.signal(signal.SIGINT, signal.default_int_handler)
for long in (model, anyfit.RandomForestClassifier(2, bootstrap=False)):
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        long.fit(np.arange(10**6)[:, None], np.arange(10**6) % 2)
    except KeyboardInterrupt:
        print(model.score(X, y))
"""
    assert run(script).split() == ["1.0", "1.0"]


@posix
def test_with_no_writable_folder(tmp_path):
    # Permissions do not bind the superuser, so a file stands where each cache folder would go.
    package = tmp_path / "anyfit"
    shutil.copytree(
        Path(anyfit.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    for marker in list(package.rglob("__init__.py")):
        marker.with_name("__pycache__").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), os.devnull)
    output = run("print(anyfit.__file__, answer().shape)", PYTHONPATH=str(tmp_path), **nowhere)
    assert output == f"{package / '__init__.py'} (3000, 2)"
    assert not list(package.rglob("*.nbi"))
