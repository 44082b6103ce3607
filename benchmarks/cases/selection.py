import importlib.util

import numpy as np
from sklearn import linear_model, model_selection, neighbors

import anyfit
from benchmarks.data import mnist, synthetic
from benchmarks.race import Race, add


def ridge_path(on, n_rows, n_columns, n_targets=2000):
    rng, alphas = np.random.default_rng(0), np.logspace(-1, 5, 20)
    X = rng.standard_normal((n_rows + 500, n_columns), "f4")
    Y = X @ rng.standard_normal((n_columns, n_targets), "f4") / n_columns**0.5
    Y += np.geomspace(0.3, 10, n_targets, dtype="f4") * rng.standard_normal(Y.shape, "f4")
    A, B = on.put(X[:n_rows]), on.put(Y[:n_rows])
    peers = {}
    if importlib.util.find_spec("himalaya"):
        from himalaya.ridge import RidgeCV

        peers = {
            "himalaya": lambda: RidgeCV(alphas, fit_intercept=True, cv=5).fit(
                X[:n_rows], Y[:n_rows]
            )
        }
    model = anyfit.RidgeCV(alphas, alpha_per_target=True, cv=5, scoring="neg_mean_squared_error")
    return Race(
        lambda: model.fit(A, B), peers, lambda m: np.mean((m.predict(X[n_rows:]) - Y[n_rows:]) ** 2)
    )


def pooled_mnist():
    X, y, X_test, y_test = mnist()
    X, X_test = (
        a.reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)).reshape(-1, 196) for a in (X, X_test)
    )
    return X[:20_000], y[:20_000], X_test, y_test


def logistic_path(on, table):
    X, y, X_test, y_test = table()
    A, b, Cs = on.put(X), on.put(y), np.logspace(-4, 2, 10)
    peer = linear_model.LogisticRegressionCV(Cs=Cs, max_iter=3000, n_jobs=-1)
    return Race(
        lambda: anyfit.LogisticRegressionCV(Cs=Cs).fit(A, b),
        {"scikit-learn": lambda: peer.fit(X, y)},
        lambda model: np.mean(model.predict(X_test) != y_test),
        slack=0.02,
    )


def grid_over_k(on, table):
    X, y, _, _ = table()
    A, b, grid = on.put(X), on.put(y), {"n_neighbors": list(range(1, 20, 2))}
    peer = model_selection.GridSearchCV(neighbors.KNeighborsClassifier(n_jobs=-1), grid)
    return Race(
        lambda: anyfit.GridSearchCV(anyfit.KNeighborsClassifier(), grid).fit(A, b),
        {"scikit-learn": lambda: peer.fit(X, y)},
        lambda search: 1 - search.best_score_,
    )


add("ridge path, 20 alphas x 5 folds x 2,000 targets, 3,000 x 500", 2, ridge_path, 3000, 500)
add("logistic path, 10 C x 5 folds, 20,000 MNIST at 14 x 14", 10, logistic_path, pooled_mnist)
add("grid over 10 k x 5 folds, 20,000 MNIST at 14 x 14", 10, grid_over_k, pooled_mnist)
add("ridge path, 500 x 3,000", 2, ridge_path, 500, 3000, suite="shapes")
add(
    "logistic path, 20,000 x 50 float64",
    2,
    logistic_path,
    synthetic(20_000, 50, "f8", 5),
    suite="shapes",
)
add(
    "grid over k, 10,000 x 30 float64",
    2,
    grid_over_k,
    synthetic(10_000, 30, "f8", 5),
    suite="shapes",
)
