"""Each model's time and peak memory on some rows, and on ten times as many."""

import argparse
import re
import warnings

from sklearn.base import is_classifier

from benchmarks.backends import BACKENDS
from benchmarks.data import synthetic
from benchmarks.race import duration, table_of
from benchmarks.sweep.models import ENTRIES

COLUMNS = 20
#: The smaller number of rows, where a model's cost rules out 200,000.
ROWS = {
    "SVC": 4000,
    "SVR": 4000,
    "GaussianProcessRegressor": 400,
    "RandomForestRegressor": 50_000,
    "DecisionTreeRegressor": 100_000,
    "LogisticRegressionCV": 100_000,
    "Perceptron": 20_000,
    "KNeighborsClassifier": 100_000,
    "KNeighborsRegressor": 100_000,
    "NearestNeighbors": 100_000,
    "PolynomialFeatures": 50_000,
    "MLPClassifier": 100_000,
    "MLPRegressor": 100_000,
}
QUERIES = 2000


def costs(on, entry, n_rows):
    """The seconds and the peak bytes of a warm fit and of its answer to a fixed query."""
    n_classes = 2 if is_classifier(entry.ours()) else None
    X, y, queries, _ = synthetic(n_rows, COLUMNS, "f4", n_classes, QUERIES)()
    X, queries = (on.put(entry.prepare(rows)) for rows in (X, queries))

    def work():
        getattr(entry.ours().fit(X, y), entry.method)(queries)

    peak = on.peak_bytes(work)
    return on.seconds(work), min(peak, on.peak_bytes(work))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the models")
    parser.add_argument("--backend", choices=BACKENDS, default="numpy")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    on, rows = BACKENDS[options.backend](), []
    for entry in ENTRIES:
        if "tall" in entry.skip.split() or not re.search(options.only, entry.name):
            continue
        n_rows = ROWS.get(entry.name, 200_000)
        (few, low), (many, high) = costs(on, entry, n_rows), costs(on, entry, 10 * n_rows)
        times = f"{duration(few)}, {duration(many)}", f"{many / few:.1f}x"
        sizes = f"{low / 1e6:.0f}, {high / 1e6:.0f}", f"{40 * n_rows * COLUMNS / 1e6:.3g}"
        rows.append([f"`{entry.name}`", f"{n_rows:,}", *times, *sizes])
    print(table_of(["model", "rows", "time", "growth", "peak MB", "MB in the larger X"], rows))


if __name__ == "__main__":
    main()
