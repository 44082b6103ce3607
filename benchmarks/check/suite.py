"""Running gpu_tests in several processes, until a deadline."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from benchmarks.check.processes import stop

ROOT = Path(__file__).parents[2]
#: A test that is recorded more than once has the last of these that it was given.
OUTCOMES = ("not run", "passed", "skipped", "failed")


@dataclass
class SuiteResult:
    #: Each test's outcome, the reason for it, and its traceback.
    tests: dict[str, tuple[str, str, str]] = field(default_factory=dict)
    #: What went wrong with the processes themselves.
    errors: list[str] = field(default_factory=list)
    seconds: float = 0.0

    def having(self, outcome):
        return {test: rest for test, (its, *rest) in self.tests.items() if its == outcome}

    @property
    def passed(self):
        bad = self.errors or self.having("failed") or self.having("not run")
        return bool(self.having("passed")) and not bad


def n_processes():
    """The tests are bound by Python and by compiling, not by the card. Each takes about 3 GB."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(8, cores, psutil.virtual_memory().available // (3 * 10**9)))


def run_suite(arguments, seconds, count):
    """Run pytest with some arguments, in `count` processes."""
    start, result = time.monotonic(), SuiteResult()
    # BLAS's idle threads spin, on the cores that the other processes need.
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder, processes = Path(name), {}
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
        command += ["-p", "benchmarks.check.plugin", f"--share={folder}", *arguments]
        for log in (folder / f"{number}.log" for number in range(count)):
            output = stack.enter_context(log.open("w"))
            process = subprocess.Popen(
                command, cwd=ROOT, env=environment, stdout=output, stderr=output
            )
            processes[log] = process
            stack.callback(_end, process)
        for log, process in processes.items():
            try:
                code = process.wait(max(start + seconds - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                result.errors.append(f"stopped after {seconds:.0f} s")
                break
            if code not in (0, 1):
                tail = " ".join(log.read_text(errors="replace").split())[-300:]
                result.errors.append(f"pytest ended with code {code}: {tail}")
        stack.close()
        # A process that was stopped may have left half a line at the end.
        lines = [line for f in folder.glob("*.jsonl") for line in f.read_text().split("\n")[:-1]]
    for test, *rest in sorted(map(json.loads, lines), key=lambda row: OUTCOMES.index(row[1])):
        result.tests[test] = tuple(rest)
    result.seconds = time.monotonic() - start
    return result


def _end(process):
    if process.poll() is None:
        stop(process.pid)
    process.wait()
