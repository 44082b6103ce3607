"""What a GPU would have paid for, and which source lines asked for it."""

import sys
from collections import Counter
from dataclasses import dataclass, field

_NOT_CALLERS = ("/torch/", "/array_api_compat/", "/simulators/", "/contextlib.py")


def caller():
    frame = sys._getframe(1)
    while frame.f_back and any(part in frame.f_code.co_filename for part in _NOT_CALLERS):
        frame = frame.f_back
    return f"{'/'.join(frame.f_code.co_filename.split('/')[-2:])}:{frame.f_lineno}"


@dataclass
class Counts:
    launches: int = 0
    #: Times that the host stops for the device. Every copy between the two is one.
    waits: int = 0
    bytes_down: int = 0
    bytes_up: int = 0
    #: The most device memory in use at once, beyond what was in use at the start.
    peak_bytes: int = 0
    #: Whether to fill the tables by source line, which is slow.
    by_line: bool = field(default=False, repr=False)
    launches_by_line: Counter = field(default_factory=Counter, repr=False)
    waits_by_line: Counter = field(default_factory=Counter, repr=False)

    def launch(self, name):
        self.launches += 1
        if self.by_line:
            self.launches_by_line[f"{caller()} {name}"] += 1

    def wait(self, up=0, down=0):
        self.waits += 1
        self.bytes_up += up
        self.bytes_down += down
        if self.by_line:
            self.waits_by_line[caller()] += 1
