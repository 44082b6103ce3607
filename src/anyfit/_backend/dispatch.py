"""An operation has one portable definition, for which a library may have a faster stand-in."""

import functools
from collections.abc import Callable
from typing import Concatenate, Generic, ParamSpec, TypeVar

from anyfit._backend.device import Device

P = ParamSpec("P")
Result = TypeVar("Result")

#: Below this many operations a compiled loop does not repay loading Numba.
COMPILED_WORK = 150_000


class Operation(Generic[P, Result]):
    """A decorator for a function whose first argument is a device."""

    def __init__(self, portable: Callable[Concatenate[Device, P], Result]) -> None:
        functools.update_wrapper(self, portable)
        self.portable = portable
        self.stand_ins: dict[str, Callable[Concatenate[Device, P], Result]] = {}

    def __call__(self, device: Device, /, *args: P.args, **options: P.kwargs) -> Result:
        return self.stand_ins.get(device.library, self.portable)(device, *args, **options)

    def register(self, library: str) -> Callable[[Callable[Concatenate[Device, P], Result]], None]:
        """A decorator for a library's stand-in."""
        return functools.partial(self.stand_ins.__setitem__, library)

    def __reduce__(self) -> str:
        return self.portable.__qualname__  # pickled by name, as a function is
