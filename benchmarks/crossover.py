"""Compare each fit on a simulated GPU with copying its data to the host and fitting there.

A cell has the modelled time on the GPU, or "host" where anyfit made that copy itself, and then the
time of the copy and of the fit on the host. Run it alone: host code is timed by the real clock.
"""

import argparse
import re
import sys
import time
import warnings

from sklearn.base import clone, is_classifier

import anyfit
import simulators
from benchmarks.modelled import keeping_freed_memory, putter
from benchmarks.race import table_of
from simulators.data import classes, line

SHAPES = [(150, 4), (1000, 20), (5000, 20), (5000, 200), (40_000, 20), (40_000, 200), (500, 4000)]
#: Each model, with the most values that it is given.
MODELS = [
    (anyfit.LinearRegression(), 1e7),
    (anyfit.Ridge(), 1e7),
    (anyfit.RidgeCV(), 1e7),
    (anyfit.PolynomialRegression(), 8e5),
    (anyfit.LinearRegressionGD(), 1e7),
    (anyfit.SGDRegressor(n_iterations=2, random_state=0), 1e7),
    (anyfit.LogisticRegression(), 1e7),
    (anyfit.Perceptron(max_iter=3), 1e7),
    (anyfit.LinearSVC(), 1e7),
    (anyfit.LinearSVM(), 1e7),
    (anyfit.GaussianNB(), 1e7),
    (anyfit.BernoulliNB(), 1e7),
    (anyfit.StandardScaler(), 1e7),
    (anyfit.SVC(), 1e6),
    (anyfit.SVR(), 1e5),
    (anyfit.MLPClassifier(max_iter=3, random_state=0), 1e7),
    (anyfit.GaussianProcessRegressor(), 2e4),
]
# Modelled times move by a fifth between runs.
SLACK = 1.2


def on_host(model, X, y):
    start = time.perf_counter()
    clone(model).fit(X, y)
    return time.perf_counter() - start


def cell(gpu, model, shape):
    """The text, and whether the GPU keeps up."""
    X, y = (classes if is_classifier(model) else line)(*shape, 3)
    host = min(on_host(model, X, y) for _ in range(3)) + X.nbytes / simulators.cards.BUS
    A, b = map(putter("torch-cuda"), (X, y))
    with keeping_freed_memory(), gpu.counting() as counts:
        clone(model).fit(A, b)
    if counts.bytes_down >= X.nbytes and counts.launches < 50:
        return f"host, {1e3 * host:.1f}", True
    holds = counts.seconds <= SLACK * host
    return f"{1e3 * counts.seconds:.1f}, {1e3 * host:.1f}{'' if holds else ' SLOWER'}", holds


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.crossover", description=__doc__)
    parser.add_argument("card", choices=simulators.CARDS)
    parser.add_argument("--only", default="", help="a regular expression for the models")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    gpu, rows, all_hold = simulators.install("torch-cuda", options.card, memory=10e9), [], True
    for model, most in MODELS:
        if re.search(options.only, name := type(model).__name__):
            cells = [cell(gpu, model, (n, d)) if n * d <= most else ("", True) for n, d in SHAPES]
            rows.append([name, *(text for text, _ in cells)])
            all_hold &= all(holds for _, holds in cells)
    print(f"A simulated {gpu.card.name}, in ms. Modelled, not measured.\n")
    print(table_of(["model", *(f"{n} x {d}" for n, d in SHAPES)], rows))
    return int(not all_hold)


if __name__ == "__main__":
    sys.exit(main())
