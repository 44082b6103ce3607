"""Timing one row: ours, then each peer."""

import math
import statistics
import time
import traceback
import warnings

from benchmarks.results import Result, Timing


def measure(backend, work, quality, budget):
    """The median of the warm runs that fit the budget: at least three, unless one exceeds it."""
    results, firsts = [], []
    time.sleep(0.1)  # lets the last contender's threads stop spinning
    peak = backend.peak_bytes(
        lambda: firsts.append(backend.seconds(lambda: results.append(work())))
    )
    times = []
    if firsts[0] < 4 * budget:
        while len(times) < 3 or (sum(times) < budget / 2 and len(times) < 500):
            times.append(backend.seconds(work))
        peak = backend.peak_bytes(work) if times[-1] < budget else peak
    return Timing(statistics.median(times or firsts), firsts[0], float(quality(results[0])), peak)


def describe(error):
    """The exception in one line, fit for a table's cell."""
    return f"{type(error).__name__}: {' '.join(str(error).replace('|', ' ').split())[:200]}"


def stages(case, backend, budget, with_peers=True, scale=1):
    """The row's result after each stage, so that a peer that hangs does not cost our own time."""
    result = Result(case.name, case.target, case.target_seconds)
    try:
        race = case.build(backend, scale)
        result.slack, result.missing_peers = race.slack, race.missing_peers
        result.ours = measure(backend, race.ours, race.quality, 4 * budget)
        yield result
        if with_peers:
            with warnings.catch_warnings(action="ignore"):
                for name, work in race.peers.items():
                    repeats = budget if race.repeat_peers else 0
                    result.peers[name] = measure(backend, work, race.quality, repeats)
                if race.reference:
                    result.loss_to_match = float(race.quality(race.reference()))
                elif result.peers:
                    result.loss_to_match = result.peers[result.best_peer].loss
        if math.isnan(result.ours.loss):
            result.error = "our loss is NaN"
        result.floor = max(
            sum(n / backend.operations_a_second(dtype) for dtype, n in race.operations.items()),
            race.bytes and race.bytes / backend.bytes_a_second,
        )
    except FileNotFoundError as error:
        result.error = f"skipped: {error}"
    except Exception as error:
        traceback.print_exc()
        result.error = f"raised {describe(error)}"
    yield result


def run(case, backend, budget, with_peers=True, scale=1):
    *_, result = stages(case, backend, budget, with_peers, scale)
    return result
