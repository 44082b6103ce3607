"""Repeating a step of many small operations without paying for each launch."""

from collections.abc import Callable

from anyfit._backend.device import Device
from anyfit._backend.dispatch import Operation


@Operation
def replayable(device: Device, step: Callable[..., None]) -> Callable[..., None]:
    """A function that does what `step` does, perhaps by replaying a recording of it.

    The step must work in place on arrays that outlive it, take all that changes as arrays, and
    neither read from the device nor send values to it.
    """
    return step
