"""Tiny inputs, where only the cost of a call counts."""

import warnings

import anyfit
from benchmarks.data import iris
from benchmarks.peers import sklearn_peers
from benchmarks.race import Race, add

MODELS = {
    "LinearRegression": "linear_model",
    "Ridge": "linear_model",
    "LogisticRegression": "linear_model",
    "KNeighborsClassifier": "neighbors",
    "GaussianNB": "naive_bayes",
    "MultinomialNB": "naive_bayes",
}


def fit(on, name):
    X, y, _, _ = iris()
    A, b = on.put(X), on.put(y)
    peers = sklearn_peers(on, MODELS[name], name, lambda cls: cls().fit(X, y), only="scikit-learn")
    return Race(lambda: getattr(anyfit, name)().fit(A, b), peers, lambda m: 1 - m.score(X, y))


def predict(on, name):
    X, y, _, _ = iris()
    race = fit(on, name)
    with warnings.catch_warnings(action="ignore"):
        ours, peer, row = race.ours(), race.peers["scikit-learn"](), on.put(X[:1])
    return Race(
        lambda: ours.predict(row),
        {"scikit-learn": lambda: peer.predict(X[:1])},
        lambda answer: abs(on.get(answer)[0] - y[0]),
    )


for name in MODELS:
    add(f"{name} fit, Iris", 0.5, fit, name)
    add(f"{name} predict, one row", 1, predict, name)
