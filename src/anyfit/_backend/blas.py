"""When the host's BLAS may use its own threads.

After a product, OpenBLAS's threads spin for a while, and take a core from ours. So once a public
call has used our threads, or taken a brief product, BLAS stays on one until that call ends, or
until it has done enough work alone to pay for the spinning.
"""

import contextvars
import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

_FLOPS_WORTH_THREADS = 1e9
# Products of these sizes would wake the threads, and end before they could help.
_BRIEF = 2e5, 1e7

# The thread that made the public call. Others, such as Dask's, may run in a copy of its context.
_caller = contextvars.ContextVar("caller", default=0)
_must_hold = contextvars.ContextVar("must_hold", default=False)


class _Limit:
    """The one limit on BLAS. With some libraries, only the thread that set it can lift it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.owner: int | None = None
        self.usual: list[int] = []
        #: The work since BLAS last had to be held.
        self.flops = 0.0

    @functools.cached_property
    def libraries(self) -> Any:
        return ThreadpoolController().select(user_api="blas").lib_controllers

    def counts(self) -> list[int]:
        return [library.num_threads for library in self.libraries]

    def hold(self) -> None:
        with self.lock:
            self.flops = 0.0
            if self.owner is None:
                self.usual, self.owner = self.counts(), threading.get_ident()
                for library in self.libraries:
                    library.set_num_threads(1)

    def release(self) -> None:
        if self.owner == threading.get_ident() and not _must_hold.get():
            with self.lock:
                for library, count in zip(self.libraries, self.usual, strict=True):
                    library.set_num_threads(count)
                self.owner = None


_LIMIT = _Limit()
if os.name == "posix":
    os.register_at_fork(after_in_child=lambda: setattr(_LIMIT, "lock", threading.Lock()))


def _in_public_call() -> bool:
    return _caller.get() == threading.get_ident()


def usual_threads() -> int:
    """How many threads BLAS uses when we do not limit it."""
    with _LIMIT.lock:
        counts = _LIMIT.counts() if _LIMIT.owner is None else _LIMIT.usual
    return min(counts or [os.cpu_count() or 1])


@contextmanager
def single_threaded() -> Iterator[None]:
    if _must_hold.get():
        yield
        return
    token = _must_hold.set(True)
    try:
        _LIMIT.hold()
        yield
    finally:
        _must_hold.reset(token)
        if not _in_public_call():
            _LIMIT.release()


def expect(flops: float, last: bool = False) -> None:
    """Note work that BLAS is about to do, and give it the threads that suit that.

    Work that is often the `last` of its call, as a prediction is, leaves nothing to spin against.
    """
    if flops < _BRIEF[0] or _must_hold.get() or not _in_public_call():
        return
    _LIMIT.flops += flops
    if _LIMIT.flops > _FLOPS_WORTH_THREADS:
        _LIMIT.release()
    elif _LIMIT.owner is None and flops < _BRIEF[1] and not last:
        _LIMIT.hold()


class PublicCall:
    """Overflow is silent within, since results are checked. BLAS is left as it was found."""

    def __enter__(self) -> None:
        self.errors = np.errstate(all="ignore")
        self.errors.__enter__()
        if _LIMIT.owner is None:
            _LIMIT.flops = 0.0
        self.token = _caller.set(threading.get_ident())

    def __exit__(self, *failure: Any) -> None:
        _caller.reset(self.token)
        if _LIMIT.owner is not None and not _in_public_call():
            _LIMIT.release()
        self.errors.__exit__(*failure)
