"""Threads for long compiled calls, which Ctrl-C can stop."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from anyfit._backend import HOST, Array

Item = TypeVar("Item")
Result = TypeVar("Result")

# With less work than this, in values visited, threads cost more than they save.
_LEAST_WORK = 20_000


@dataclass(frozen=True)
class Workers:
    count: int
    #: One flag, raised when the caller has left. Compiled loops read it as they go.
    cancelled: Array
    pool: ThreadPoolExecutor | None = None

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        return self.pool.map(function, items) if self.pool else map(function, items)

    def alone(self) -> "Workers":
        """For work that already runs in one of the threads."""
        return Workers(1, self.cancelled)


def thread_count(n_jobs: int | None) -> int:
    """All available cores for None or -1, one fewer for -2, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    return max(1, HOST.n_workers() + 1 + (n_jobs or -1))


@contextmanager
def start_workers(n_jobs: int | None, work: float) -> Iterator[Workers]:
    """The calling thread only waits, so that it hears Ctrl-C at once."""
    cancelled = np.zeros(1, np.int64)
    if work < _LEAST_WORK:
        yield Workers(1, cancelled)
        return
    count = thread_count(n_jobs)
    pool = ThreadPoolExecutor(count)
    try:
        yield Workers(count, cancelled, pool)
    finally:
        cancelled[0] = 1
        pool.shutdown(cancel_futures=True)
