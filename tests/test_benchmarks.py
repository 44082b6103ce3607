"""What the benchmarks and check_gpu.py count as passing. No time here is a measured one."""

import os
import time

import pytest

from benchmarks import data
from benchmarks.backends import NumpyBackend
from benchmarks.check.processes import last_value
from benchmarks.check.report import Findings, Report
from benchmarks.check.suite import SuiteResult, run_suite
from benchmarks.check.tasks import GPU_CASES
from benchmarks.race import Case, Race
from benchmarks.results import Result, Timing
from benchmarks.timing import run


def taking(seconds, loss=1.0):
    return Timing(seconds, seconds, loss, 0)


@pytest.mark.parametrize(
    ("changes", "faults"),
    [
        ({}, []),
        ({"target": 3.1}, ["missed 3.1x"]),
        ({"target_seconds": 0.7}, ["missed 700 ms"]),
        ({"peers": {}}, ["no peer is installed"]),
        ({"loss_to_match": 0.9}, ["our loss is worse"]),
        ({"loss_to_match": 0.9, "slack": 0.2}, []),
        ({"error": "stopped after 9 s"}, ["stopped after 9 s"]),
        ({"ours": None}, ["did not run"]),
    ],
)
def test_a_rows_faults(changes, faults):
    peers = {"slow": taking(9), "fast": taking(3)}
    fields = {"target": 3, "ours": taking(1), "peers": peers, "loss_to_match": 1.0}
    assert Result("row", **fields | changes).faults() == faults


@pytest.mark.parametrize(
    ("build", "fault"),
    [
        (lambda *_: data.public_file("absent.csv"), "skipped: needs absent.csv"),
        (lambda *_: Race(lambda: 1 / 0, {}, float), "raised ZeroDivisionError"),
        (lambda *_: Race(lambda: 1, {"peer": lambda: [][0]}, float), "raised IndexError"),
        (lambda *_: Race(lambda: "nan", {}, float), "our loss is NaN"),
    ],
)
def test_a_row_that_is_skipped_or_raises_does_not_pass(build, fault):
    result = run(Case("row", 0, "cpu", "headline", build), NumpyBackend(), budget=0)
    assert result.faults(timed=False)[0].startswith(fault)


def findings(seconds):
    rows = [Result(case.name, ours=taking(seconds)) for case in GPU_CASES]
    return Findings(suite=SuiteResult({"test": ("passed", "", "")}), rows=rows)


def test_a_report_passes_only_when_whole_and_with_cupy_near_pytorch():
    report = Report({"torch-cuda": findings(2), "cupy": findings(3)}, finished=True)
    assert report.passed
    report.backends["cupy"].rows[0].ours = taking(3.1)
    assert "| 1.55x | missed 1.5x |" in report.markdown()
    assert not report.passed
    for spoil in (
        lambda found: found.rows.pop(),
        lambda found: found.suite.tests.clear(),
        lambda found: found.suite.tests.update(other=("not run", "", "")),
        lambda found: found.suite.errors.append("pytest ended with code -11"),
    ):
        spoil(found := findings(1))
        assert "**FAILED.**" in Report({"cupy": found}, finished=True).markdown()


SAMPLE = """
import os, pytest
def test_passes(): pass
def test_fails(): raise ValueError("the reason")
def test_skips(): pytest.skip("needs more")
def test_crashes(): os._exit(9)
def test_after_the_crash(): pass
"""


@pytest.mark.parametrize(("count", "last"), [(1, "not run"), (2, "passed")])
def test_processes_share_the_tests_and_a_crash_is_reported(tmp_path, count, last):
    (tmp_path / "test_sample.py").write_text(SAMPLE)
    result = run_suite([str(tmp_path), f"--rootdir={tmp_path}"], 300, count)
    outcomes = {test.partition("::test_")[2]: found[:2] for test, found in result.tests.items()}
    assert outcomes.pop("after_the_crash")[0] == last
    assert outcomes == {
        "passes": ("passed", ""),
        "fails": ("failed", "ValueError: the reason"),
        "skips": ("skipped", "needs more"),
        "crashes": ("not run", ""),
    }
    assert [error[:24] for error in result.errors] == ["pytest ended with code 9"]
    assert not result.passed


def test_work_that_hangs_is_stopped_and_work_that_crashes_is_named():
    assert last_value(range, (3,), 300) == (2, "")
    assert last_value(time.sleep, (1000,), 0) == (None, "stopped after 0 s")
    assert last_value(os._exit, (9,), 300) == (None, "its process ended with code 9")
