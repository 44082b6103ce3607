"""Print the table: ours, the best peer, the ratio, the floor, both qualities and peak memory."""

import argparse
import importlib.metadata
import logging
import re
import statistics
import sys
import time
import warnings
from dataclasses import dataclass

import benchmarks.cases  # noqa: F401 (fills CASES)
from benchmarks.backends import BACKENDS
from benchmarks.race import CASES, duration

HEADINGS = (
    "work | ours | first call | best peer | ratio | target | floor | loss: ours, peer "
    "| peak MB: ours, each peer"
)


@dataclass
class Timing:
    seconds: float
    first: float
    loss: float
    peak: float


def measure(backend, work, quality, budget, slowest=float("inf")):
    """The median of the warm runs that fit the budget: at least three, unless one exceeds it."""
    results, firsts = [], []
    time.sleep(0.1)  # lets the last contender's threads stop spinning
    peak = backend.peak_bytes(
        lambda: firsts.append(backend.seconds(lambda: results.append(work())))
    )
    times = []
    if firsts[0] < min(slowest, 4 * budget):
        while len(times) < 3 or (sum(times) < budget / 2 and len(times) < 500):
            times.append(backend.seconds(work))
        peak = backend.peak_bytes(work) if times[-1] < budget else peak
    return Timing(statistics.median(times or firsts), firsts[0], float(quality(results[0])), peak)


def run(case, backend, budget, with_peers):
    """One line of the table, and whether the target holds."""
    race = case.build(backend)
    ours = measure(backend, race.ours, race.quality, 4 * budget)
    floor = max(
        sum(count / backend.operations_a_second(dtype) for dtype, count in race.operations.items()),
        race.bytes / backend.bytes_a_second,
    )
    start = f"| {case.name} | {duration(ours.seconds)} | {duration(ours.first)} |"
    floor = duration(floor) if floor > 1e-4 else ""
    if not (with_peers and race.peers):
        return f"{start} none | | | {floor} | {ours.loss:.6g} | {ours.peak / 1e6:.0f} |", True
    with warnings.catch_warnings(action="ignore"):
        peers = {name: measure(backend, f, race.quality, budget) for name, f in race.peers.items()}
    name, peer = min(peers.items(), key=lambda item: item[1].seconds)
    peaks = ", ".join(f"{timing.peak / 1e6:.0f}" for timing in peers.values())
    ratio = peer.seconds / ours.seconds
    as_good = ours.loss <= peer.loss + race.slack * abs(peer.loss) + 1e-12
    verdict = "" if ratio >= case.target else " (missed)"
    return (
        (
            f"{start} {name} {duration(peer.seconds)} | {ratio:.2f}x | {case.target:g}x{verdict} "
            f"| {floor} | {ours.loss:.6g}, {peer.loss:.6g}{'' if as_good else ' (ours is worse)'} "
            f"| {ours.peak / 1e6:.0f}, {peaks} |"
        ),
        as_good and not verdict,
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--backend", choices=BACKENDS, default="numpy")
    parser.add_argument("--suite", choices=("headline", "shapes", "all"), default="headline")
    parser.add_argument("--only", default="", help="a regular expression for the rows to run")
    parser.add_argument("--budget", type=float, default=2.0, help="seconds of repeats a contender")
    parser.add_argument("--no-peers", action="store_true", help="time anyfit alone")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    backend = BACKENDS[options.backend]()

    installed = {d.name.lower(): d.version for d in importlib.metadata.distributions()}
    named = (
        "anyfit",
        "numpy",
        "torch",
        "scikit-learn",
        "scikit-learn-intelex",
        "scikit_learn_intelex",
    )
    versions = ", ".join(f"{name} {installed[name]}" for name in named if name in installed)
    print(f"{backend.hardware()}. Backend: {options.backend}. {versions}.\n")
    print(f"| {HEADINGS} |\n|{'---|' * (HEADINGS.count('|') + 1)}", flush=True)
    all_hold = True
    for case in CASES:
        chosen = case.device == backend.device and options.suite in (case.suite, "all")
        if chosen and re.search(options.only, case.name):
            try:
                line, holds = run(case, backend, options.budget, not options.no_peers)
            except FileNotFoundError as error:
                line, holds = f"| {case.name} | skipped: {error} |", True
            print(line, flush=True)
            all_hold &= holds
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
