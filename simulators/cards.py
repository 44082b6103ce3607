"""The rates of some cards, and the costs that all share.

"measured" figures come from an H100 with PyTorch 2.11. No run has checked the "assumed" ones.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Card:
    name: str
    capability: tuple[int, int]
    #: Bytes a second.
    bandwidth: float
    #: Operations a second in a matrix product.
    float16: float
    float32: float
    float64: float

    @property
    def has_tf32(self):
        return self.capability >= (8, 0)


CARDS = {
    "h100": Card("H100", (9, 0), 3.0e12, 740e12, 51e12, 58e12),  # measured
    "rtx4090": Card("RTX 4090", (8, 9), 0.9e12, 150e12, 55e12, 1.2e12),  # data sheet, derated
    "t4": Card("T4", (7, 5), 0.27e12, 40e12, 5e12, 0.24e12),  # likewise
}

LAUNCH = 6e-6  # measured: the host's time for a call that starts a kernel
GLUE = 2e-6  # measured: the Python around it, for 7 to 10 microseconds in all
VIEW = 1.5e-6  # assumed: for a call that starts none
REPLAY = 10e-6  # assumed: for one that starts a graph
SHORTEST_KERNEL = 2e-6  # assumed
WAIT = 10e-6  # assumed: a round trip, after the queue has drained
BUS = 10e9  # assumed: bytes a second to or from pageable memory
