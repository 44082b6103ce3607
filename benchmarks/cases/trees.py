import numpy as np
from sklearn.base import clone

import anyfit
from benchmarks.data import california, mnist, synthetic
from benchmarks.peers import sklearn_classes
from benchmarks.race import Race, add


def contenders(name, n_trees, X, y):
    """Our model and each peer's fit, all on every core."""
    if not n_trees:
        classes, options = sklearn_classes("tree", f"DecisionTree{name}"), {}
        ours = getattr(anyfit, f"DecisionTree{name}")(random_state=0)
    else:
        classes = sklearn_classes("ensemble", f"RandomForest{name}")
        options = {"n_estimators": n_trees, "n_jobs": -1}
        ours = getattr(anyfit, f"RandomForest{name}")(random_state=0, **options)
    return ours, {
        key: lambda cls=cls: cls(random_state=0, **options).fit(X, y)
        for key, cls in classes.items()
    }


def held_out_error(predicted, y):
    return (
        np.mean(predicted != y) if y.dtype.kind == "i" else np.sqrt(np.mean((predicted - y) ** 2))
    )


def fit(on, table, n_trees=0):
    X, y, X_test, y_test = table()
    A, b = on.put(X), on.put(y)
    ours, peers = contenders("Classifier" if y.dtype.kind == "i" else "Regressor", n_trees, X, y)
    # Ties and random draws move a test error by a few percent of itself.
    return Race(
        lambda: clone(ours).fit(A, b),
        peers,
        lambda m: held_out_error(m.predict(X_test), y_test),
        0.06,
    )


def predict(on, table, n_trees):
    X, y, X_test, y_test = table()
    ours, fits = contenders("Classifier" if y.dtype.kind == "i" else "Regressor", n_trees, X, y)
    ours, queries, fitted = (
        ours.fit(X, y),
        on.put(X_test),
        {key: fit() for key, fit in fits.items()},
    )
    return Race(
        lambda: ours.predict(queries),
        {key: lambda model=model: model.predict(X_test) for key, model in fitted.items()},
        lambda predicted: held_out_error(on.get(predicted), y_test),
        0.06,
        bytes=X_test.nbytes,
        repeat_peers=on.device == "cpu",
    )


continuous = synthetic(100_000, 50, "f4", 2, n_test=20_000)
tall = synthetic(2_000_000, 20, "f4", 2, n_test=100_000)
add("one tree, MNIST", 6, fit, mnist)
add("one tree, 100,000 x 50", 5, fit, continuous)
add("one regression tree, California housing", 2, fit, california)
add("one tree, 2,000,000 x 20", 5, fit, tall)
add("forest of 100, MNIST", 2, fit, mnist, 100)
add("forest of 100, 100,000 x 50", 2, fit, continuous, 100)
add("regression forest of 100, California housing", 2, fit, california, 100)
add("forest of 4, 2,000,000 x 20", 2, fit, tall, 4)
add("forest predict, MNIST", 2, predict, mnist, 100)
add("forest predict, California housing", 2, predict, california, 100)
million = synthetic(100_000, 20, "f4", 2, n_test=1_000_000)
add("forest predict, 1,000,000 x 20", 5, predict, million, 100, device="gpu")
for name, table in {
    "1,000 x 20 float64": synthetic(1000, 20, "f8", 3),
    "10,000 x 100 float64, 50 classes": synthetic(10_000, 100, "f8", 50),
    "500 x 5,000 float32": synthetic(500, 5000, "f4", 2),
}.items():
    add(f"one tree, {name}", 2, fit, table, suite="shapes")
    add(f"forest of 100, {name}", 2, fit, table, 100, suite="shapes")
