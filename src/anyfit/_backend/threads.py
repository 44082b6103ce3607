"""Sharing the host's cores between our own threads and those of BLAS."""

import contextvars
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit = contextvars.ContextVar("thread_limit", default=0)
_failed = contextvars.ContextVar[threading.Event | None]("fold_failed", default=None)


class _Abandoned(Exception):
    """Ends a thread's share of a fold that has failed in another."""


def checkpoint() -> None:
    """For long items of a fold: leave if another thread has failed or heard Ctrl-C."""
    if (failed := _failed.get()) and failed.is_set():
        raise _Abandoned


class _Cores:
    """Holds BLAS to one thread while a caller's workers run, and then restores it."""

    def __init__(self) -> None:
        self.renew()
        self.held = False
        self.lent = 1

    @functools.cached_property
    def blas(self) -> Any:
        return ThreadpoolController().select(user_api="blas")

    def count(self) -> int:
        """As many as BLAS may use, so that OMP_NUM_THREADS and joblib's limits hold for us too."""
        with self.lock:
            return self.lent if self.held else self._blas_threads()

    def _blas_threads(self) -> int:
        counts = [library.num_threads for library in self.blas.lib_controllers]
        return min(counts or [os.cpu_count() or 1])

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """The first borrower restores the limit itself: threadpoolctl lets no other thread."""
        with ExitStack() as loan:
            with self.lock:
                if not self.held:
                    self.lent = self._blas_threads()
                    loan.callback(setattr, self, "held", False)
                    loan.enter_context(self.blas.limit(limits=1))
                    self.held = True
            yield

    def renew(self) -> None:
        self.lock = threading.Lock()
        # Threads start on demand and are kept, since starting one takes as long as a small pass.
        self.pool = ThreadPoolExecutor(1024, "anyfit")


CORES = _Cores()
if os.name == "posix":
    # A forked child inherits the lock and the pool, but none of their threads.
    os.register_at_fork(after_in_child=CORES.renew)


def n_workers() -> int:
    return _limit.get() or CORES.count()


@contextmanager
def limited_to(count: int | None) -> Iterator[None]:
    """Give this caller's folds a number of threads of their own."""
    token = _limit.set(count or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def fold(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    merge: Callable[[Result, Result], Result],
    workers: int,
) -> Result:
    """Each thread merges one run of the items; an error or Ctrl-C stops all at a checkpoint."""
    failed = threading.Event()

    def run(share: int) -> Any:
        _limit.set(1)
        _failed.set(failed)
        start, stop = (len(items) * edge // workers for edge in (share, share + 1))
        try:
            result = function(items[start])
            for item in items[start + 1 : stop]:
                checkpoint()
                result = merge(result, function(item))
        except _Abandoned:
            return None  # the thread that failed raises its own error
        except BaseException:
            failed.set()
            raise
        return result

    with CORES.borrowed():
        jobs = []
        try:
            for share in range(1, workers):
                jobs.append(CORES.pool.submit(contextvars.copy_context().run, run, share))
            results = [contextvars.copy_context().run(run, 0), *(job.result() for job in jobs)]
        except BaseException:
            failed.set()
            wait(jobs)
            raise
    return functools.reduce(merge, results)
