"""The one thread pool, and map-reduce on it."""

import contextvars
import functools
import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from anyfit._backend import blas
from anyfit._backend.arrays import Array
from anyfit._backend.device import Device

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit = contextvars.ContextVar("thread_limit", default=0)
_cancelled = contextvars.ContextVar[Array]("cancelled", default=None)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    # Threads start on demand and are kept, since starting one takes as long as a small pass.
    return ThreadPoolExecutor(1024, "anyfit")


if os.name == "posix":
    # A forked child inherits the pool, but none of its threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)


class _Cancelled(Exception):
    """Ends a thread's share of work that has failed in another."""


def cancellation_flag() -> Array:
    """One integer, which is set if another thread fails or hears Ctrl-C. For compiled loops."""
    flag = _cancelled.get()
    return np.zeros(1, np.int64) if flag is None else flag


def check_cancelled() -> None:
    if (flag := _cancelled.get()) is not None and flag[0]:
        raise _Cancelled


def n_threads(device: Device) -> int:
    """As many as BLAS may use, so that OMP_NUM_THREADS and joblib's limits hold for us too."""
    return (_limit.get() or blas.usual_threads()) if device.on_host else 1


@contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """Set this caller's number of threads. None and -1 keep it, -2 is one fewer, and so on."""
    count = _limit.get() if n_jobs is None else int(n_jobs)
    if count < 0:
        count = max(1, (_limit.get() or blas.usual_threads()) + 1 + count)
    token = _limit.set(count)
    try:
        yield
    finally:
        _limit.reset(token)


def _as_task(flag: Array, function: Callable[..., Any], *args: Any) -> Callable[[], Any]:
    """A call in the caller's context, which starts no threads and sets `flag` if it fails."""

    def run() -> Any:
        _limit.set(1)
        _cancelled.set(flag)
        try:
            return function(*args)
        except _Cancelled:
            return None  # the thread that failed raises its own error
        except BaseException:
            flag[0] = 1
            raise

    return functools.partial(contextvars.copy_context().run, run)


def map_reduce(
    device: Device,
    function: Callable[[Item], Result],
    items: Sequence[Item],
    merge: Callable[[Result, Result], Result] = operator.add,
    parallel: bool = True,
) -> Result:
    """Merge `function(item)` over the items, in their order. `merge` must be associative.

    On the host each thread merges one run of the items. An error or Ctrl-C stops them all.
    """
    count = min(len(items), n_threads(device)) if parallel and len(items) > 1 else 1
    if count == 1:
        return functools.reduce(merge, map(function, items))

    def run(share: int) -> Result:
        start, stop = (len(items) * edge // count for edge in (share, share + 1))
        result = function(items[start])
        for item in items[start + 1 : stop]:
            check_cancelled()
            result = merge(result, function(item))
        return result

    flag, jobs = np.zeros(1, np.int64), []
    with blas.single_threaded():
        try:
            for share in range(1, count):
                jobs.append(_pool().submit(_as_task(flag, run, share)))
            results = [_as_task(flag, run, 0)(), *(job.result() for job in jobs)]
        except BaseException:
            flag[0] = 1
            wait(jobs)
            raise
    return functools.reduce(merge, results)


@contextmanager
def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], count: int
) -> Iterator[Iterator[Result]]:
    """The results in order, from `count` threads that each take the next item when free.

    It is for long compiled calls. The calling thread only waits, so that it hears Ctrl-C at once.
    With a count of zero it does the work itself.
    """
    if count == 0:
        yield map(function, items)
        return
    flag = np.zeros(1, np.int64)
    pending: deque[tuple[Item, Future[Result]]] = deque((item, Future()) for item in items)
    futures = deque(future for _, future in pending)

    def work() -> None:
        while not flag[0]:
            try:
                item, future = pending.popleft()
            except IndexError:
                return
            try:
                future.set_result(function(item))
            except BaseException as error:
                future.set_exception(error)

    jobs = []
    try:
        for _ in range(min(count, len(futures))):
            jobs.append(_pool().submit(_as_task(flag, work)))
        yield (futures.popleft().result() for _ in range(len(futures)))
    finally:
        flag[0] = 1
        wait(jobs)
