"""Repeating a step of many small operations without paying for each launch."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from anyfit._backend.device import Device
from anyfit._backend.dispatch import Operation

Step = Callable[..., None]


@Operation
def replaying(device: Device, step: Step) -> AbstractContextManager[Step]:
    """Gives a function that does what `step` does, perhaps by replaying a recording of it.

    The step must work in place on arrays that outlive the context, take all that changes as
    arrays, and neither read from the device nor send values to it.
    """
    return nullcontext(step)


@Operation
def replayed_launch_cost(device: Device) -> float:
    """What an array call costs within `replaying`, as a share of a plain one."""
    return 1.0
