"""What runs on the GPU apart from the tests. Each task has a process of its own."""

import logging
import statistics

import numpy as np

import benchmarks.cases  # noqa: F401 (fills CASES)
import simulators
from benchmarks.backends import BACKENDS
from benchmarks.race import CASES
from benchmarks.timing import describe, stages

GPU_CASES = [case for case in CASES if case.device == "gpu"]
#: The share of each table's rows that a rehearsal takes.
REHEARSAL = 0.03


def _backend(name, simulated_card):
    logging.disable(logging.WARNING)
    if simulated_card:
        # The peers run on PyTorch, whatever we run on.
        for library in {name, "torch-cuda"}:
            simulators.install(library, simulated_card)
    return BACKENDS[name]()


def row(name, simulated_card, number):
    budget, scale = (0.01, REHEARSAL) if simulated_card else (2.0, 1)
    yield from stages(GPU_CASES[number], _backend(name, simulated_card), budget, scale=scale)


def hardware(name, simulated_card):
    """The machine in words and the card's rates, or why there is no card to be had."""
    try:
        on = _backend(name, simulated_card)
        on.get(on.put(np.ones(1, "f4")) + 1)
        words = on.hardware()
    except Exception as error:
        yield describe(error), None
        return
    rates = {}
    for key, value in _rates(on):
        rates[key] = value
        yield words, rates


def _rates(on):
    """In the terms of simulators/cards.py."""

    def each(work, count):
        def repeatedly():
            for _ in range(count):
                work()

        return statistics.median(on.seconds(repeatedly) for _ in range(5)) / count

    small, large = on.put(np.ones(8, "f4")), np.ones(2**24, "f4")
    yield "launch", each(lambda: small + small, 500)
    yield "view", each(lambda: small[1:], 500)
    yield "wait", each(lambda: on.get(small), 100)
    yield "bus up", large.nbytes / each(lambda: on.put(large), 1)
    there = on.put(large)
    yield "bus down", large.nbytes / each(lambda: on.get(there), 1)
    yield "bandwidth", on.bytes_a_second
    for dtype in ("float16", "float32", "float64"):
        yield dtype, on.operations_a_second(dtype)
