"""What work costs on a device. Routes and precisions are chosen from this, and from nothing else.

Only the rough size of each figure matters, so a GPU takes those of a common card of its kind.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple


class Cost(NamedTuple):
    """An estimate of some work, which any profile can price."""

    #: Array calls.
    launches: float = 0.0
    #: Read from and written to the device's memory.
    bytes: float = 0.0
    #: Of matrix products and factorisations, in each precision.
    float32_flops: float = 0.0
    float64_flops: float = 0.0
    #: Round trips between the host and the device.
    waits: float = 0.0


@dataclass(frozen=True)
class Profile:
    #: Floating-point operations a second in a large matrix product.
    float16: float
    float32: float
    float64: float
    #: Bytes a second within the device's memory, and to or from the host's.
    bandwidth: float
    bus: float = 10e9
    #: Seconds for an array call, and for a round trip.
    launch: float = 8e-6
    wait: float = 10e-6
    #: How much a float32 product rounds its operands: not at all, unless TF32 is on.
    float32_operand_error: float = 0.0
    #: Whether a float16 product may add up its terms in float16 rather than in float32.
    float16_accumulation: bool = False

    @property
    def slow_float64(self) -> bool:
        """Whether a float64 product takes longer than several in float32."""
        return 8 * self.float64 < self.float32

    @property
    def fast_float16(self) -> bool:
        return self.float16 > 2 * self.float32

    def seconds(self, cost: Cost) -> float:
        return (
            cost.launches * self.launch
            + cost.waits * self.wait
            + cost.bytes / self.bandwidth
            + cost.float32_flops / self.float32
            + cost.float64_flops / self.float64
        )


#: Two cores of a server. NumPy has no fast float16 product.
CPU = Profile(1e9, 430e9, 215e9, 20e9, bus=float("inf"), launch=1.5e-6, wait=0.0)
_H100 = Profile(740e12, 51e12, 58e12, 3.0e12)
_A100 = Profile(250e12, 19e12, 17e12, 1.4e12)
_RTX_4090 = Profile(150e12, 55e12, 1.2e12, 0.9e12)
_T4 = Profile(40e12, 5e12, 0.24e12, 0.27e12)
#: The compute capabilities whose cards have fast float64.
_FAST_FLOAT64 = {(6, 0): _A100, (7, 0): _A100, (8, 0): _A100, (9, 0): _H100, (10, 0): _H100}


def gpu_profile(
    capability: tuple[int, int], tf32: bool, float16_accumulation: bool = False
) -> Profile:
    """Of a CUDA card, under the process's switches for rounded products."""
    profile = _FAST_FLOAT64.get(capability, _RTX_4090 if capability >= (8, 0) else _T4)
    if capability < (7, 0):  # no tensor cores
        profile = replace(profile, float16=profile.float32)
    if tf32 and capability >= (8, 0):
        profile = replace(profile, float32_operand_error=2.0**-10)
    return replace(profile, float16_accumulation=True) if float16_accumulation else profile
