"""Simulated GPUs for PyTorch and CuPy, which compute on the CPU.

They keep a GPU's rules and count what it would pay for. They do not show its rounding, its
libraries' limits or its speed: a modelled time is a guide for tuning, never a measurement.

    gpu = install("torch-cuda", "t4")
    with gpu.counting() as counts:
        model.fit(X, y)
    print(counts.launches, counts.waits)
"""

import importlib
import sys
from pathlib import Path

from simulators.cards import CARDS

BACKENDS = ("torch-cuda", "cupy")
#: The simulators of this process, by backend.
installed = {}


def install(backend, card="h100", memory=2e9):
    """Give this process a simulated GPU, for good. Its `memory` is taken from the host's."""
    if backend not in installed:
        installed[backend] = {"torch-cuda": _cuda, "cupy": _cupy}[backend]()
    gpu = installed[backend]
    gpu.card, gpu.capacity = CARDS[card], int(memory)
    return gpu


def _cuda():
    return importlib.import_module("simulators.cuda").install()


def _cupy():
    if "cupy" in sys.modules and not hasattr(sys.modules["cupy"], "ledger"):
        raise RuntimeError("The real CuPy is already imported, so it cannot be simulated.")
    sys.path.insert(0, str(Path(__file__).with_name("packages")))
    return importlib.import_module("cupy").ledger
