"""A device of an array library: making arrays on it, moving arrays to it, and its memory."""

import functools
import importlib
import re
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import psutil

from anyfit._backend.arrays import Array, DType, to_host
from anyfit._backend.blas import PublicCall
from anyfit._backend.profile import CPU, Cost, Profile

MEGABYTE = 2**20

_imported = functools.cache(importlib.import_module)


@dataclass(frozen=True)
class Device:
    """This class needs only the Array API standard. Each library's subclass knows more."""

    #: What the library calls the device.
    id: Any

    #: The key of the library's stand-ins, and the module of its Array API namespace.
    library: ClassVar[str] = "array_api_strict"
    namespace: ClassVar[str] = "array_api_strict"
    #: Whether SciPy and Numba can work on the arrays where they are.
    on_host: ClassVar[bool] = False
    #: Whether `put` may round to 32 bits. Such a device is never the one that computes.
    may_round: ClassVar[bool] = False

    @property
    def xp(self) -> Any:
        return _imported(self.namespace)

    @property
    def compute_device(self) -> "Device":
        """The device that does the arithmetic for arrays that live here."""
        return self

    @property
    def profile(self) -> Profile:
        return CPU

    def host_is_quicker(self, cost: Cost, n_bytes: float, host_cost: Cost | None = None) -> bool:
        """Whether some work ends sooner on the host, with the copy of `n_bytes` that it needs."""
        return False

    def active(self) -> AbstractContextManager[Any]:
        """The context of every public call."""
        return PublicCall()

    def unpickles_in_place(self) -> bool:
        """Whether its arrays would come back to it, if they were unpickled now."""
        return True

    # Moving arrays

    def put(self, array: Array, dtype: DType = None) -> Array:
        """An array of any library as one of this device. It may share the original's memory."""
        array = self._receive(array)
        return array if dtype is None else self.cast(array, dtype)

    def _receive(self, array: Array) -> Array:
        if type(array).__module__.startswith(self.namespace) and array.device == self.id:
            return array
        values = to_host(array)
        dtype = values.dtype.newbyteorder("=") if self.holds(values) else np.float64
        return self.xp.asarray(np.asarray(values, dtype), device=self.id)

    def holds(self, values: Array) -> bool:
        """Whether this device can store and index a NumPy array's values unchanged."""
        return values.dtype.kind in "biuf" and hasattr(self.xp, values.dtype.name)

    def cast(self, array: Array, dtype: DType) -> Array:
        return array if array.dtype == dtype else self.xp.astype(array, dtype)

    def float64(self, array: Array) -> Array:
        return self.cast(array, self.xp.float64)

    def copy(self, array: Array) -> Array:
        """A copy that is stored by rows."""
        return self.xp.asarray(array, copy=True)

    def take_rows(self, array: Array, rows: Array) -> Array:
        return self.xp.take(array, rows, axis=0)

    # Making arrays

    def full(self, shape: int | tuple[int, ...], value: float, dtype: DType = None) -> Array:
        """In float64 unless told."""
        shape = (shape,) if isinstance(shape, int) else shape
        dtype = self.xp.float64 if dtype is None else dtype
        return self.xp.full(shape, value, dtype=dtype, device=self.id)

    def empty(self, shape: tuple[int, ...], dtype: DType) -> Array:
        return self.xp.empty(shape, dtype=dtype, device=self.id)

    def arange(self, stop: int) -> Array:
        return self.xp.arange(stop, dtype=self.xp.int64, device=self.id)

    # Memory

    def free_bytes(self) -> int:
        return psutil.virtual_memory().available

    def tile_bytes(self) -> int:
        """The working memory that one call may use beyond its input and its result."""
        return 256 * MEGABYTE

    def block_bytes(self) -> int:
        """The size of a block of rows that is read several times: on the host, a cache's worth."""
        return 2 * MEGABYTE

    def require_bytes(self, needed: float, purpose: str, remedy: str) -> None:
        """Refuse a job that cannot fit, before anything is allocated."""
        if needed > 64 * MEGABYTE and needed > (free := self.free_bytes()):
            raise ValueError(
                f"{purpose} would need {needed / 1e9:.3g} GB of memory, and {free / 1e9:.3g} GB "
                f"is free. {remedy}"
            )


class Gpu(Device):
    """Each call costs a launch, so blocks are as large as the free memory allows."""

    def host_is_quicker(self, cost: Cost, n_bytes: float, host_cost: Cost | None = None) -> bool:
        profile = self.profile
        return CPU.seconds(host_cost or cost) + n_bytes / profile.bus < profile.seconds(cost)

    def tile_bytes(self) -> int:
        # A power of two, so that small changes in free memory do not change how sums are split.
        quarter = max(self.free_bytes() // 4, MEGABYTE)
        return min(1 << (quarter.bit_length() - 1), 8192 * MEGABYTE)

    def block_bytes(self) -> int:
        return self.tile_bytes() // 8

    def _free_in_unknown_allocator(self, free: int, total: int) -> int:
        """An allocator may hold spare memory that the driver counts as used, so ask it for some.

        Each request exceeds what the driver has `free`, and so cannot make its pool grow.
        """
        size = 3 * total // 4
        while size > max(free, MEGABYTE):
            with suppress(MemoryError, RuntimeError):
                self.empty((size,), self.xp.uint8)
                return size
            size //= 2
        return free


def parse_device(name: Any) -> tuple[str | None, int | None]:
    """The kind and the number in 1, "cuda", "cuda:1" or a library's device, or None for each."""
    if hasattr(name, "platform"):  # JAX's
        name = f"{name.platform}:{name.id}"
    elif hasattr(type(name), "compute_capability"):  # CuPy's
        name = f"cuda:{name.id}"
    if name is None:
        return None, None
    found = re.fullmatch(r"([a-z]+)(?::(\d+))?|(\d+)", str(name).lower())
    if found is None or isinstance(name, bool):
        raise ValueError(
            f"device must be a GPU's number, or a name such as 'cuda:0' or 'cpu', not {name!r}."
        )
    number = found[2] or found[3]
    return found[1], None if number is None else int(number)


def survives_cast(values: Array, dtype: DType) -> bool:
    """Whether a NumPy array has the same values in another dtype."""
    with np.errstate(over="ignore"):
        return np.array_equal(values.astype(dtype, copy=False), values)
