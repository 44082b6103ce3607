"""The kernels that an SVM builds from its parameters."""

from collections.abc import Callable
from dataclasses import dataclass

from anyfit._backend import Array, Device
from anyfit.kernels import Kernel


@dataclass(frozen=True)
class Precomputed(Kernel):
    """A prepared row is its number in the given matrix."""

    values: Array

    def between(self, device: Device, A: Array, B: Array) -> Array:
        xp = device.xp
        rows, columns = (device.cast(numbers[..., 0], xp.int64) for numbers in (A, B))
        return device.float64(self.values[rows[..., None], columns[..., None, :]])


@dataclass(frozen=True)
class FromFunction(Kernel):
    function: Callable[[Array, Array], Array]
    _broadcasts = False

    def between(self, device: Device, A: Array, B: Array) -> Array:
        return self.function(A, B)
