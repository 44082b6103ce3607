"""Two pretend devices. Each thread has its own current one, at first 0."""

import threading

from cupy._ledger import ledger

_local = threading.local()


def current():
    return (getattr(_local, "stack", None) or [0])[-1]


class Device:
    def __init__(self, device=None):
        self.id = current() if device is None else int(device)

    @property
    def compute_capability(self):
        return "{}{}".format(*ledger.card.capability)

    def synchronize(self):
        ledger.counts.wait()

    def __int__(self):
        return self.id

    def __eq__(self, other):
        return isinstance(other, Device) and other.id == self.id

    def __hash__(self):
        return self.id

    def __enter__(self):
        if self.id not in (0, 1):
            raise RuntimeError("cudaErrorInvalidDevice: invalid device ordinal")
        _local.__dict__.setdefault("stack", []).append(self.id)
        return self

    def __exit__(self, *_):
        _local.stack.pop()
