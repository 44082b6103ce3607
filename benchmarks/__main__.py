"""Print the table: ours, the best peer, the ratio, the floor, both qualities and peak memory."""

import argparse
import importlib.metadata
import logging
import re
import sys

import benchmarks.cases  # noqa: F401 (fills CASES)
from benchmarks.backends import BACKENDS
from benchmarks.race import CASES, table_of
from benchmarks.results import HEADINGS
from benchmarks.timing import run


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
    print(table_of(HEADINGS, []), flush=True)
    with_peers, passes = not options.no_peers, []
    for case in CASES:
        chosen = case.device == backend.device and options.suite in (case.suite, "all")
        if chosen and re.search(options.only, case.name):
            result = run(case, backend, options.budget, with_peers)
            print(f"| {' | '.join(result.cells(timed=with_peers))} |", flush=True)
            passes.append(not result.faults(timed=with_peers))
    print(f"\nRows that {'passed' if with_peers else 'ran'}: {sum(passes)} of {len(passes)}.")
    return 0 if passes and all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
