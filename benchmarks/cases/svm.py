import numpy as np

import anyfit
from benchmarks.data import adult, mnist, mnist_sized, synthetic, text
from benchmarks.peers import sklearn_classes
from benchmarks.race import Race, add

MNIST = {"C": 10, "gamma": 0.013436}


def kernel_peers(name, X, y, only, options):
    options = {"gamma": 1 / X.var(axis=0).sum(), **options}
    return {
        key: lambda cls=cls: cls(cache_size=2000, **options).fit(X, y)
        for key, cls in sklearn_classes("svm", name).items()
        if only in (None, key)
    }


def fit(on, table, name="SVC", only=None, **options):
    X, y, X_test, y_test = table()
    A, b = on.put(X), on.put(y)
    # Where all the rows would take scikit-learn too long, ours must beat its fit to some of them.
    some = min(len(y) // 4, 3000)
    (reference,) = kernel_peers(name, X[:some], y[:some], "scikit-learn", options).values()
    return Race(
        lambda: getattr(anyfit, name)(**options).fit(A, b),
        {} if only == "none" else kernel_peers(name, X, y, only, options),
        lambda model: 1 - model.score(X_test, y_test),
        slack=0.01,
        repeat_peers=on.device == "cpu",
        reference=reference if only == "none" else None,
    )


def predict(on, table, **options):
    X, y, X_test, y_test = table()
    ours, queries = anyfit.SVC(**options).fit(on.put(X), on.put(y)), on.put(X_test)
    fitted = {key: fit() for key, fit in kernel_peers("SVC", X, y, "intelex", options).items()}
    return Race(
        lambda: ours.predict(queries),
        {key: lambda model=model: model.predict(X_test) for key, model in fitted.items()},
        lambda labels: np.mean(on.get(labels) != y_test),
        slack=0.01,
        operations={"f4": 2.0 * len(ours.support_) * X_test.size},
    )


def linear(on, table, loss):
    """liblinear penalises its intercept, so its rows are centred. The score is our objective."""
    X, y, _, _ = table()
    A, b = on.put(X), on.put(y)
    mean = X.mean(axis=0) if isinstance(X, np.ndarray) else np.zeros(X.shape[1])
    centred = X - mean if mean.any() else X
    peer = sklearn_classes("svm", "LinearSVC")["scikit-learn"]

    def objective(model):
        W, level = (on.get(part).astype("f8") for part in (model.coef_, model.intercept_))
        z = (centred if isinstance(model, peer) else X) @ W.T + level
        signs = 2 * (y[:, None] == np.arange(len(W)) + (len(W) == 1)) - 1
        losses = np.maximum(0, 1 - signs * z) ** (1 if loss == "hinge" else 2)
        return (losses.sum() + (W**2).sum() / 2) / len(y)

    return Race(
        lambda: anyfit.LinearSVC(loss=loss).fit(A, b),
        {"liblinear": lambda: peer(loss=loss, dual=True, max_iter=10_000).fit(centred, y)},
        objective,
    )


add("RBF SVC, MNIST", 4, fit, mnist, only="intelex", **MNIST)
add("RBF SVC predict, MNIST", 2, predict, mnist, **MNIST)
add("RBF SVC, Adult, against scikit-learn", 10, fit, adult, only="scikit-learn")
add("RBF SVC, Adult, against intelex", 2, fit, adult, only="intelex")
add("linear SVM, hinge, MNIST", 5, linear, mnist, "hinge")
add("linear SVM, squared hinge, MNIST", 5, linear, mnist, "squared_hinge")
add("RBF SVC, MNIST-sized", 0, fit, mnist_sized, only="none", device="gpu", seconds=0.7, **MNIST)
add(
    "RBF SVC, 32,000 x 64",
    100,
    fit,
    synthetic(32_000, 64, "f4", 2),
    only="scikit-learn",
    device="gpu",
    seconds=0.075,
)
add("RBF SVC, 200,000 x 20", 0, fit, synthetic(200_000, 20, "f4", 2), only="none", suite="shapes")
add("RBF SVC, 5,000 x 30, 10 classes", 2, fit, synthetic(5000, 30, "f8", 10), suite="shapes")
add("RBF SVR, 10,000 x 10", 2, fit, synthetic(10_000, 10, "f8"), "SVR", suite="shapes")
for name, table in {
    "200,000 x 30 float64": synthetic(200_000, 30, "f8", 2),
    "text 50,000 x 50,000, 4 classes": text(50_000, 50_000, 4),
}.items():
    for loss in ("hinge", "squared_hinge"):
        add(f"linear SVM, {loss.replace('_', ' ')}, {name}", 2, linear, table, loss, suite="shapes")
