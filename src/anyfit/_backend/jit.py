"""How every host loop is compiled."""

import contextlib
from collections.abc import Callable
from typing import Any

import numba


def jit(inner: bool | None = None, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile on first use, without the GIL, and cache on disk where some folder is writable.

    A loop that says whether it is `inner`, that is, called only by other loops, must allocate
    nothing. It then counts no references, which threads that share arrays would fight over.
    """
    if inner is not None:
        options |= {"_nrt": False, "no_cpython_wrapper": inner}

    def compile_lazily(function: Callable[..., Any]) -> Any:
        compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(
            function
        )
        if not inner:
            with contextlib.suppress(RuntimeError):
                compiled.enable_caching()
        return compiled

    return compile_lazily
