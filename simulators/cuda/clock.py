"""Modelled time. The host queues kernels, the device works through them, and a wait joins both."""

from collections import Counter
from dataclasses import dataclass, field

from simulators import cards
from simulators.counts import Counts, caller


@dataclass
class TimedCounts(Counts):
    #: The two clocks, in seconds.
    host: float = 0.0
    device: float = 0.0
    #: The time in kernels, and in the host's own code.
    busy: float = 0.0
    python: float = 0.0
    seconds_by_line: Counter = field(default_factory=Counter, repr=False)

    @property
    def seconds(self):
        return max(self.host, self.device)

    def launch(self, name, seconds=cards.SHORTEST_KERNEL, host=cards.LAUNCH):
        super().launch(name)
        self.host += host
        self.device = max(self.device, self.host) + seconds
        self.busy += seconds
        if self.by_line:
            self.seconds_by_line[f"{caller()} {name}"] += max(seconds, host)

    def wait(self, up=0, down=0):
        super().wait(up, down)
        self.host = self.seconds + cards.WAIT + (up + down) / cards.BUS

    def host_code(self, seconds):
        """Real work takes the time that it took. A short gap is mostly the simulator's own."""
        seconds = seconds if seconds > 200e-6 else min(seconds, cards.GLUE)
        self.host += seconds
        self.python += seconds
