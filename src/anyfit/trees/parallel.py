"""Sharing the growth of trees among threads."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from anyfit._backend import HOST, n_threads, parallel_map

Item = TypeVar("Item")
Result = TypeVar("Result")

# With less work than this, in values visited, threads cost more than they save.
_LEAST_WORK = 20_000


def threads_for(work: float) -> int:
    """How many of the pool's threads to use. With none, the calling thread does the work."""
    return 0 if work < _LEAST_WORK else n_threads(HOST)


def map_on(threads: int, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with parallel_map(function, items, threads) as results:
        return list(results)
