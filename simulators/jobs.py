"""The jobs that the GPU path is tuned on, and their budgets.

work = JOBS["ridge"].prepare(backend.put, rows=20_000, columns=32)
with counting() as counts:
    model = work()
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from sklearn.base import clone

import anyfit
from simulators.data import classes, images, line


class Budget(NamedTuple):
    """The most that a job may take at full size. None sets no limit."""

    launches: int
    waits: int | None = None
    megabytes_down: float | None = None
    #: Modelled milliseconds.
    h100: float | None = None
    t4: float | None = None


@dataclass(frozen=True)
class Job:
    model: Any
    data: Callable
    rows: int
    columns: int
    n_classes: int
    budget: Budget
    #: If there are any, the work is to predict them, and the fit is no part of it.
    queries: int = 0

    def prepare(self, put, **changes):
        """The work, which returns the fitted model or its predictions.

        `put` moves a NumPy array to the device. `changes` replace fields, such as the sizes.
        """
        job = replace(self, **changes)
        X, y = job.data(job.rows + job.queries, job.columns, job.n_classes)
        model, training = clone(job.model), (put(X[: job.rows]), put(y[: job.rows]))
        if not job.queries:
            return lambda: model.fit(*training)
        model.fit(*training)
        queries = put(X[job.rows :])
        return lambda: model.predict(queries)


JOBS = {
    "softmax": Job(
        anyfit.LogisticRegression(), classes, 60_000, 784, 10, Budget(1000, 60, 1, 20, 70)
    ),
    "mnist_softmax": Job(anyfit.LogisticRegression(), images, 60_000, 784, 10, Budget(2500)),
    "logistic": Job(
        anyfit.LogisticRegression(), classes, 1_000_000, 256, 2, Budget(700, 30, 1, 15, 120)
    ),
    "ridge": Job(anyfit.Ridge(), line, 1_000_000, 256, 2, Budget(120, 10, 1, 5, 80)),
    "bayes_fit": Job(anyfit.GaussianNB(), classes, 1_000_000, 256, 10, Budget(100, 6, 1, 3, 35)),
    "bayes_predict": Job(
        anyfit.GaussianNB(), classes, 10_000, 256, 10, Budget(60, 4, 1, 3, 35), queries=1_000_000
    ),
    "knn": Job(
        anyfit.KNeighborsClassifier(10),
        classes,
        60_000,
        784,
        10,
        Budget(400, 12, 1, 8, 70),
        queries=10_000,
    ),
    "svc": Job(anyfit.SVC(), classes, 32_000, 64, 2, Budget(800, 150, 80, 60, 120)),
    "svc_10_classes": Job(anyfit.SVC(), classes, 20_000, 64, 10, Budget(4000, 600, 400, 250, 400)),
    "linear_svc": Job(anyfit.LinearSVC(), classes, 200_000, 128, 2, Budget(800, 50, 1, 15, 40)),
    "sgd": Job(anyfit.SGDRegressor(random_state=0), line, 100_000, 50, 2, Budget(500, 30, 21, 60)),
    "perceptron": Job(
        anyfit.Perceptron(max_iter=1, random_state=0),
        classes,
        20_000,
        50,
        2,
        Budget(100, 10, 5, 10),
    ),
    "mlp": Job(
        anyfit.MLPClassifier(max_iter=2, random_state=0),
        classes,
        60_000,
        784,
        10,
        Budget(1500, 21, 1, 45, 90),
    ),
    "gp": Job(anyfit.GaussianProcessRegressor(), line, 1_500, 8, 2, Budget(4000, 250, 1, 180)),
    "forest_predict": Job(
        anyfit.RandomForestClassifier(random_state=0),
        classes,
        10_000,
        20,
        2,
        Budget(1200, 10, 1, 25, 200),
        queries=100_000,
    ),
}
