"""Check a GPU: measure its rates, run gpu_tests, then run the benchmark's GPU rows.

It needs anyfit's dependencies, pytest, PyTorch (for the peers too) and, for that backend, CuPy.
It installs and downloads nothing. What the time limit cuts short does not pass.
"""

import argparse
import time
from pathlib import Path

import simulators
from benchmarks.check import tasks
from benchmarks.check.processes import last_value
from benchmarks.check.report import Findings, Report
from benchmarks.check.suite import n_processes, run_suite
from benchmarks.results import Result


def check(name, found, options):
    """Fill in one backend's findings, and yield a line after each step."""
    seconds, card = 60 * options.minutes, options.card if options.simulate else None
    deadline = time.monotonic() + seconds

    answer, found.error = last_value(tasks.hardware, (name, card), seconds / 6)
    words, rates = answer or (found.error, None)
    if rates is None:
        found.error = f"no usable GPU: {words}"
        yield found.error
        return
    found.hardware, found.rates = words, rates
    yield words

    arguments = [f"--backend={name}", "-k", options.tests, "gpu_tests"]
    arguments += ["--simulate", f"--card={card}"] if card else []
    # A rehearsal's rows are small, and its tests are slow.
    share = 0.8 if card else 0.5
    found.suite = run_suite(arguments, share * seconds, options.processes)
    yield f"the tests {'passed' if found.suite.passed else 'FAILED'}"

    for number, case in enumerate(tasks.GPU_CASES):
        # A row may take three even shares of what is left, since most take less than one.
        limit = (deadline - time.monotonic()) * min(3 / (len(tasks.GPU_CASES) - number + 2), 1)
        row, error = None, "no time was left"
        if limit > 1:
            row, error = last_value(tasks.row, (name, card, number), limit)
        row = row or Result(case.name)
        row.error = row.error or error
        found.rows.append(row)
        yield f"{case.name}: {row.cells(timed=not card)[-1]}"


def main():
    parser = argparse.ArgumentParser(prog="python check_gpu.py", description=__doc__)
    add = parser.add_argument
    add("--backend", action="append", choices=simulators.BACKENDS, help="both by default")
    add("--simulate", action="store_true", help="rehearse on a simulated GPU, at reduced sizes")
    add("--card", choices=simulators.CARDS, default="h100", help="what to simulate")
    add("--report", type=Path, default=Path("gpu_report.md"))
    add("--minutes", type=float, default=9.5, help="the limit for each backend")
    add("--processes", type=int, default=n_processes(), help="how many share the tests")
    add("--tests", default="", help="run only those that match, as with pytest's -k")
    options = parser.parse_args()

    backends = {name: Findings() for name in options.backend or simulators.BACKENDS}
    report = Report(backends, options.card if options.simulate else None, options.tests)
    options.report.write_text(report.markdown(), "utf-8")
    for name, found in backends.items():
        start = time.monotonic()
        for line in check(name, found, options):
            found.seconds = time.monotonic() - start
            print(f"{name}, {found.seconds:.0f} s: {line}", flush=True)
            options.report.write_text(report.markdown(), "utf-8")
    report.finished = True
    options.report.write_text(report.markdown(), "utf-8")
    print("", *report.summary(), f"The report is in {options.report}.", sep="\n\n")
    return 0 if report.passed else 1
