"""What the check has found so far, as Markdown."""

import datetime
import importlib.metadata
import platform
from collections import Counter
from dataclasses import dataclass, field

from benchmarks.check.suite import OUTCOMES, SuiteResult
from benchmarks.check.tasks import GPU_CASES, REHEARSAL
from benchmarks.race import duration, table_of
from benchmarks.results import HEADINGS, Result
from simulators import cards

#: The most that CuPy's time may be over PyTorch's.
CUPY_LIMIT = 1.5
_PACKAGES = (
    *("numpy", "scipy", "scikit-learn", "numba", "array-api-compat", "pytest", "torch", "triton"),
    *("cupy", "gpytorch", "scikit-learn-intelex"),
)
_MOST_FAILURES = 50


@dataclass
class Findings:
    """Those of one backend."""

    hardware: str = ""
    rates: dict[str, float] = field(default_factory=dict)
    #: Why the card could not be used or measured.
    error: str = ""
    suite: SuiteResult | None = None
    rows: list[Result] = field(default_factory=list)
    seconds: float = 0.0


@dataclass
class Report:
    backends: dict[str, Findings]
    #: The key of the card that is simulated, or None for a real one.
    simulated: str | None = None
    #: The expression that chose among the tests, if one did.
    chosen_tests: str = ""
    finished: bool = False

    def rows_passed(self, findings):
        return sum(not row.faults(timed=not self.simulated) for row in findings.rows)

    def cupy_ratios(self):
        """For each row that ran on both: its name, both times, and whether CuPy is too slow."""
        if len(self.backends) < 2:
            return
        torch, cupy = self.backends["torch-cuda"].rows, self.backends["cupy"].rows
        for case, one, other in zip(GPU_CASES, torch, cupy, strict=False):
            if one.ours and other.ours:
                times = one.ours.seconds, other.ours.seconds
                judged = not (case.replays or self.simulated)
                yield case.name, *times, times[1] > CUPY_LIMIT * times[0] if judged else None

    @property
    def passed(self):
        return not any(slow for *_, slow in self.cupy_ratios()) and all(
            not f.error and f.suite and f.suite.passed and self.rows_passed(f) == len(GPU_CASES)
            for f in self.backends.values()
        )

    def summary(self):
        verdict = "Unfinished" if not self.finished else "Passed" if self.passed else "FAILED"
        if self.simulated:
            yield (
                f"**{verdict}, as a rehearsal on a SIMULATED GPU.** It ran on the CPU, with "
                f"{REHEARSAL:.0%} of each table's rows. The times and rates below mean nothing, "
                "and no target is judged."
            )
        else:
            yield f"**{verdict}.** The rows' targets are set for an H100."
        if self.chosen_tests:
            yield f"Only the tests that match `{self.chosen_tests}` were run."
        yield table_of(
            ("backend", "tests", "rows", "time"),
            [
                (
                    name,
                    found.error or _tally(found.suite),
                    self._rows_tally(found),
                    f"{found.seconds:.0f} s",
                )
                for name, found in self.backends.items()
            ],
        )

    def _rows_tally(self, findings):
        verb = "ran with a good result" if self.simulated else "passed"
        return f"{self.rows_passed(findings)} of {len(GPU_CASES)} {verb}"

    def markdown(self):
        parts = [f"# anyfit on a GPU, {datetime.date.today()}", *self.summary(), _versions()]
        for name, found in self.backends.items():
            parts += [f"## {name}", found.hardware, found.error]
            if found.rates:
                parts += ["### Rates", _rates(found.rates)]
            if found.suite:
                parts += ["### Tests", *_tests(found.suite)]
            if found.rows:
                cells = [row.cells(timed=not self.simulated) for row in found.rows]
                parts += ["### Rows", table_of(HEADINGS, cells)]
            if missing := sorted({peer for row in found.rows for peer in row.missing_peers}):
                parts.append(f"Peers that are not installed: {', '.join(missing)}.")
        if ratios := list(self.cupy_ratios()):
            verdicts = {None: "not judged", False: "passed", True: f"missed {CUPY_LIMIT}x"}
            rows = [
                (name, duration(torch), duration(cupy), f"{cupy / torch:.2f}x", verdicts[slow])
                for name, torch, cupy, slow in ratios
            ]
            headings = ("work", "PyTorch", "CuPy", "CuPy's time over PyTorch's", "verdict")
            parts += ["## CuPy against PyTorch", table_of(headings, rows)]
        return "\n\n".join(filter(None, parts)) + "\n"


def _versions():
    found = {}
    for package in importlib.metadata.distributions():
        name = (package.name or "").lower().replace("_", "-")
        found["cupy" if name.startswith("cupy-") else name] = f"{name} {package.version}"
    named = [found.get(name, f"no {name}") for name in _PACKAGES]
    return f"Python {platform.python_version()} on {platform.platform()}, {', '.join(named)}."


def _tally(suite):
    if not suite:
        return "not run"
    counts = [f"{len(tests)} {kind}" for kind in OUTCOMES if (tests := suite.having(kind))]
    return ", ".join(counts + suite.errors[:1]).replace("|", " ")


def _rates(rates):
    """Beside what the simulators assume, so that those can be corrected."""
    shared = {"launch": cards.LAUNCH + cards.GLUE, "view": cards.VIEW + cards.GLUE}
    shared |= {"wait": cards.WAIT, "bus up": cards.BUS, "bus down": cards.BUS}
    rows = []
    for key, value in rates.items():
        values = [value, *(shared.get(key) or getattr(c, key) for c in cards.CARDS.values())]
        if key.startswith("float"):
            rows.append([f"{key} product", *(f"{v / 1e12:.3g} TFLOP/s" for v in values)])
        elif key.startswith(("bus", "bandwidth")):
            rows.append([key, *(f"{v / 1e9:,.1f} GB/s" for v in values)])
        else:
            rows.append([key, *map(duration, values)])
    return table_of(["", "here", *(f"simulated {c.name}" for c in cards.CARDS.values())], rows)


def _tests(suite):
    yield f"{_tally(suite)}, in {suite.seconds:.0f} s."
    yield "\n".join(f"- {error}" for error in suite.errors[1:])
    if skipped := Counter(reason for reason, _ in suite.having("skipped").values()):
        yield table_of(("skipped", "because"), [(n, why) for why, n in skipped.most_common()])
    if unrun := Counter(test.partition("[")[0] for test in suite.having("not run")):
        yield table_of(("not run", "of"), [(n, f"`{name}`") for name, n in unrun.items()])
    for number, (test, (reason, details)) in enumerate(sorted(suite.having("failed").items())):
        yield f"FAILED `{test}`: {' '.join(reason.split())[:200]}"
        if number < _MOST_FAILURES:
            yield f"```text\n{details[-3000:]}\n```"
