"""Time one model on one table."""

import statistics
import time
from dataclasses import dataclass

import numpy as np
from sklearn.base import is_classifier

from benchmarks.backends import NumpyBackend
from benchmarks.sweep.shapes import table


@dataclass
class Cell:
    model: str
    shape: str
    #: "fit", or "answer" for a prediction, a search or a transform.
    step: str
    #: By contender: "anyfit", "tensors" (anyfit on another library), "scikit-learn" or "intelex".
    seconds: dict
    #: The error on held-out rows, by contender.
    errors: dict


def timed(work):
    """The result, and the median time of the warm runs; of one run, where that takes seconds."""
    time.sleep(0.12)  # lets the last contender's threads stop spinning
    times = []
    while sum(times) < 2 and (len(times) < 4 or (sum(times) < 0.1 and len(times) < 200)):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, statistics.median(times[1:] or times)


def held_out_error(method, answer, y, get):
    if method == "kneighbors":
        return float(get(answer[0]).mean(dtype="f8"))
    answer = get(answer)
    if method == "transform":
        return float(answer[:2000].std(dtype="f8"))
    return float(np.mean(answer != y if y.dtype.kind == "i" else (answer - y) ** 2))


def run(entry, shape, device):
    """The cells of the fit and of the answer. `device` holds the tensors."""
    X, y, X_test, y_test = table(
        shape,
        is_classifier(entry.ours()) or shape == "many",
        entry.rows.get(shape),
        entry.queries.get(shape),
        entry.prepare,
    )
    makers = {"anyfit": entry.ours, "tensors": entry.ours} | entry.peers(X, shape == "raw")
    fit, answer = (Cell(entry.name, shape, step, {}, {}) for step in ("fit", "answer"))

    def race(name, on):
        rows, queries, first = (on.put(a) for a in (X, X_test, X_test[:1]))

        def fitted():
            model = makers[name]().fit(rows, y)
            if entry.indexes:
                getattr(model, entry.method)(first)
            return model

        model, fit.seconds[name] = timed(fitted)
        found, answer.seconds[name] = timed(lambda: getattr(model, entry.method)(queries))
        fit.errors[name] = answer.errors[name] = held_out_error(entry.method, found, y_test, on.get)

    for name in makers:
        if (name, shape) != ("tensors", "frame"):
            race(name, device if name == "tensors" else NumpyBackend())
    return fit, answer
