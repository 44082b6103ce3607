import numpy as np

import anyfit
from benchmarks.cases.linear import n_bytes
from benchmarks.data import mnist, synthetic, text
from benchmarks.peers import sklearn_peers
from benchmarks.race import Race, add


def error_of_the_means(on, X, y):
    exact = np.stack([X[y == label].mean(axis=0, dtype="f8") for label in np.unique(y)])
    return lambda model: np.abs(on.get(model.theta_) - exact).max()


def fit(on, table, name="GaussianNB"):
    X, y, X_test, y_test = table()
    A, b = on.put(X), on.put(y)
    return Race(
        lambda: getattr(anyfit, name)().fit(A, b),
        sklearn_peers(on, "naive_bayes", name, lambda cls, X, y: cls().fit(X, y), X, y),
        error_of_the_means(on, X, y)
        if name == "GaussianNB"
        else lambda model: 1 - model.score(X_test, y_test),
        bytes=n_bytes(X),
    )


def predict(on, table, standardise=False):
    X, y, X_test, y_test = table()
    if standardise:
        # Only on columns of equal variance do both libraries smooth alike.
        varies = X.std(axis=0) > 0
        X, X_test = (
            np.ascontiguousarray(a[:, varies] / X.std(axis=0)[varies]) for a in (X, X_test)
        )
    model, queries = anyfit.GaussianNB().fit(on.put(X), on.put(y)), on.put(X_test)
    fitted = {}

    def peer(cls, X, y, X_test):
        if cls not in fitted:
            fitted[cls] = cls().fit(X, y)
        return fitted[cls].predict(X_test)

    return Race(
        lambda: model.predict(queries),
        sklearn_peers(on, "naive_bayes", "GaussianNB", peer, X, y, X_test),
        lambda labels: np.mean(on.get(labels) != y_test),
        slack=2e-3,
        bytes=n_bytes(X_test),
    )


add("Gaussian NB fit, MNIST", 3, fit, mnist)
add("Gaussian NB predict, MNIST", 3, predict, mnist, standardise=True)
tall = synthetic(2_000_000, 256, n_classes=10)
add("Gaussian NB fit, 2,000,000 x 256", 2, fit, tall, device="gpu")
tall = synthetic(200_000, 256, n_classes=10, n_test=2_000_000)
add("Gaussian NB predict, 2,000,000 x 256", 10, predict, tall, device="gpu")

for name, table in {
    "5,000 x 30 float64": synthetic(5000, 30, "f8", 3, n_test=5000),
    "1,000,000 x 10 float64": synthetic(1_000_000, 10, "f8", 2, n_test=1_000_000),
    "30,000 x 256 float32, 100 classes": synthetic(30_000, 256, "f4", 100, n_test=10_000),
}.items():
    add(f"Gaussian NB fit, {name}", 3, fit, table, suite="shapes")
    add(f"Gaussian NB predict, {name}", 3, predict, table, suite="shapes")
for name in ("MultinomialNB", "BernoulliNB"):
    add(
        f"{name} fit, text 200,000 x 50,000",
        2,
        fit,
        text(200_000, 50_000, 20),
        name,
        suite="shapes",
    )
    add(f"{name} fit, MNIST", 2, fit, mnist, name, suite="shapes")
