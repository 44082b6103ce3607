"""When the host's BLAS may use its own threads.

After a product, OpenBLAS's threads spin for a while, and take a core from ours. So once a public
call has used our threads, BLAS stays on one until that call ends, or until it has done enough
work alone to pay for the spinning.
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

_in_public_call = contextvars.ContextVar("in_public_call", default=False)
_must_hold = contextvars.ContextVar("must_hold", default=False)


class _Limit:
    """The process's one limit on BLAS. threadpoolctl lets only the thread that set it lift it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.owner: int | None = None
        self.flops, self.usual = 0.0, 1

    @functools.cached_property
    def libraries(self) -> Any:
        return ThreadpoolController().select(user_api="blas")

    def current(self) -> int:
        counts = [library.num_threads for library in self.libraries.lib_controllers]
        return min(counts or [os.cpu_count() or 1])

    def hold(self) -> None:
        with self.lock:
            self.flops = 0.0
            if self.owner is None:
                self.usual = self.current()
                self.limiter, self.owner = self.libraries.limit(limits=1), threading.get_ident()

    def release(self) -> None:
        if self.owner == threading.get_ident() and not _must_hold.get():
            with self.lock:
                self.limiter.restore_original_limits()
                self.owner = None


_LIMIT = _Limit()
if os.name == "posix":
    os.register_at_fork(after_in_child=lambda: setattr(_LIMIT, "lock", threading.Lock()))


def usual_threads() -> int:
    """How many threads BLAS uses when we do not limit it."""
    with _LIMIT.lock:
        return _LIMIT.current() if _LIMIT.owner is None else _LIMIT.usual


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
        if not _in_public_call.get():
            _LIMIT.release()


def expect(flops: float) -> None:
    """Note work that BLAS is about to do, and give its threads back if that is now worth while."""
    if _LIMIT.owner is not None and not _must_hold.get():
        _LIMIT.flops += flops
        if _LIMIT.flops > _FLOPS_WORTH_THREADS:
            _LIMIT.release()


class PublicCall:
    """Overflow is silent within, since results are checked. BLAS is left as it was found."""

    def __enter__(self) -> None:
        self.errors = np.errstate(all="ignore")
        self.errors.__enter__()
        self.token = _in_public_call.set(True)

    def __exit__(self, *failure: Any) -> None:
        _in_public_call.reset(self.token)
        if _LIMIT.owner is not None and not _in_public_call.get():
            _LIMIT.release()
        self.errors.__exit__(*failure)
