"""A pytest plugin by which processes share the tests without xdist, and record each outcome."""

import itertools
import json
import os
from pathlib import Path


def pytest_addoption(parser):
    parser.addoption("--share", type=Path, help="the folder that all the processes use")


def pytest_configure(config):
    config.pluginmanager.register(Sharing(config.getoption("--share")))


class Sharing:
    def __init__(self, folder):
        self.folder = folder

    def record(self, test, outcome, reason="", details=""):
        with open(self.folder / f"{os.getpid()}.jsonl", "a") as file:
            print(json.dumps([test, outcome, reason, details]), file=file)

    def claim(self, number):
        try:
            (self.folder / f"{number}.claimed").touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def pytest_runtestloop(self, session):
        if self.claim("list"):
            for item in session.items:
                self.record(item.nodeid, "not run")
        # A function's cases stay together, since they compile the same kernels.
        groups = itertools.groupby(session.items, lambda item: item.nodeid.partition("[")[0])
        for number, (_, items) in enumerate(groups):
            if self.claim(number):
                for item, following in itertools.pairwise([*items, None]):
                    item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        return True

    def pytest_collectreport(self, report):
        if not report.passed:
            self.pytest_runtest_logreport(report)

    def pytest_runtest_logreport(self, report):
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            reason = crash.message if crash else report.longreprtext.splitlines()[-1]
            self.record(report.nodeid, "failed", reason, report.longreprtext)
        elif hasattr(report, "wasxfail"):
            self.record(report.nodeid, "skipped", f"expected to fail: {report.wasxfail}")
        elif report.skipped:
            self.record(report.nodeid, "skipped", report.longrepr[2].removeprefix("Skipped: "))
        elif report.when == "call":
            self.record(report.nodeid, "passed")
