"""The thread pool, and what it does to BLAS's threads."""

import os
import subprocess
import sys
import threading

import pytest

from anyfit._backend import HOST, limit_threads, map_reduce, parallel_map


def test_an_error_in_one_thread_stops_the_other():
    done, failed = [], threading.Event()

    def work(item):
        if item == 500:
            failed.set()
            raise ValueError("stop")
        failed.wait(5)
        threading.Event().wait(0.01)
        done.append(item)
        return 0

    with pytest.raises(ValueError, match="stop"), limit_threads(2):
        map_reduce(HOST, work, range(1000), max)
    assert len(done) < 100


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_parallel_map_keeps_the_order_and_raises_in_place(count):
    with parallel_map(lambda item: 60 // (5 - item), range(9), count) as results:
        assert [next(results) for _ in range(5)] == [12, 15, 20, 30, 60]
        with pytest.raises(ZeroDivisionError):
            next(results)


START = """
import threading, numpy as np, scipy.linalg, threadpoolctl
from anyfit._backend import HOST, blas, map_reduce, matmul
def counts():
    return {i["num_threads"] for i in threadpoolctl.threadpool_info() if i["user_api"] == "blas"}
before = counts()
"""
OVERLAP = """
entered, joined, left, finished = (threading.Event() for _ in range(4))
def first():
    with blas.single_threaded():
        entered.set()
        joined.wait()
    left.set()
    finished.wait()
threading.Thread(target=first, daemon=True).start()
entered.wait()
with blas.single_threaded():
    joined.set()
    left.wait()
assert counts() == before
"""
ONE_CALL = """
small, large = np.ones((9, 9)), np.ones((900, 900))
with HOST.active():
    assert map_reduce(HOST, lambda _: [counts()], range(2)) == [{1}, {1}]
    matmul(HOST, small, small)
    assert counts() == {1}
    matmul(HOST, large, large)
    assert counts() == before
    def multiply(_):
        matmul(HOST, large, large)
        return [counts()]
    assert map_reduce(HOST, multiply, range(2)) == [{1}, {1}]
assert counts() == before
"""
COPIED_CONTEXT = """
import contextvars
def task():
    with blas.single_threaded():
        pass
with HOST.active():
    worker = threading.Thread(target=contextvars.copy_context().run, args=[task])
    worker.start()
    worker.join()
assert counts() == before
with threadpoolctl.threadpool_limits(1):
    assert blas.usual_threads() == 1
"""


@pytest.mark.parametrize(
    "script",
    [OVERLAP, ONE_CALL, COPIED_CONTEXT],
    ids=["overlapping holds", "one call", "copied context"],
)
def test_blas_has_its_threads_for_large_work_and_after_each_call(script):
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", START + script], env=environment, check=True)
