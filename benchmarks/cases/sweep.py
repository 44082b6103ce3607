"""Each model's fit and prediction beside scikit-learn's, on shapes that nothing was tuned on.

A model meets the shapes on which scikit-learn takes seconds at most.
"""

import functools
import importlib
import warnings

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

import anyfit
from benchmarks.data import synthetic, text
from benchmarks.race import Race, add

#: A title, the data for a number of classes or None, that number, and how X is laid out.
SHAPES = {
    "tiny": ("150 x 4", lambda k: synthetic(150, 4, "f8", k, 150), 3, None),
    "small": ("4,000 x 20", lambda k: synthetic(4000, 20, "f8", k, 4000), 3, None),
    "tall": ("1,000,000 x 10 float32", lambda k: synthetic(10**6, 10, "f4", k, 10**6), 2, None),
    "wide": ("2,000 x 20,000 float32", lambda k: synthetic(2000, 20_000, "f4", k), 2, None),
    "many": ("5,000 x 64, 100 classes", lambda k: synthetic(5000, 64, "f8", k, 5000), 100, None),
    "raw": (
        "20,000 x 30 raw, Fortran",
        lambda k: synthetic(20_000, 30, "f8", k, 20_000, True),
        2,
        np.asfortranarray,
    ),
    "frame": (
        "200,000 x 20 frame",
        lambda k: synthetic(200_000, 20, "f8", k, 200_000),
        3,
        pd.DataFrame,
    ),
    "text": ("text 20,000 x 20,000", lambda k: text(20_000, 20_000, k), 4, None),
}
EPOCHS = {"max_iter": 5, "random_state": 0}
MODELS = [
    ("linear_model", "LinearRegression", "tiny tall raw frame", {}),
    ("linear_model", "Ridge", "tall wide raw frame text", {}),
    ("linear_model", "RidgeCV", "tall wide frame", {}),
    ("linear_model", "SGDRegressor", "tiny frame", {"random_state": 0}),
    ("linear_model", "LogisticRegression", "tall wide many raw frame", {"max_iter": 1000}),
    ("svm", "LinearSVC", "tiny tall many frame text", {}),
    ("svm", "SVC", "tiny small many", {}),
    ("svm", "SVR", "small", {}),
    ("naive_bayes", "GaussianNB", "tall wide many frame", {}),
    ("naive_bayes", "MultinomialNB", "text", {}),
    ("naive_bayes", "BernoulliNB", "text frame", {}),
    ("neighbors", "KNeighborsClassifier", "wide many raw", {}),
    ("neighbors", "KNeighborsRegressor", "small", {}),
    ("tree", "DecisionTreeClassifier", "tiny many raw", {}),
    ("tree", "DecisionTreeRegressor", "raw", {}),
    ("ensemble", "RandomForestClassifier", "tiny wide many", {"n_estimators": 20, "n_jobs": -1}),
    ("ensemble", "RandomForestRegressor", "small", {"n_estimators": 20, "n_jobs": -1}),
    ("neural_network", "MLPClassifier", "many frame", EPOCHS),
    ("neural_network", "MLPRegressor", "raw", EPOCHS),
    ("preprocessing", "StandardScaler", "tall wide frame", {}),
    ("preprocessing", "PolynomialFeatures", "tall raw", {}),
]


@functools.lru_cache(maxsize=2)
def table(shape, classify):
    _, make, n_classes, layout = SHAPES[shape]
    X, y, X_test, y_test = make(n_classes if classify else None)()
    X, X_test = (rows if layout is None else layout(rows) for rows in (X, X_test))
    return X, y if classify else y.astype(np.asarray(X[:1].sum()).dtype), X_test, y_test


def race(on, module, name, options, shape, step):
    classes = getattr(anyfit, name), getattr(importlib.import_module(f"sklearn.{module}"), name)
    X, y, X_test, y_test = table(shape, is_classifier(classes[0]()))
    mine, queries = (rows if shape == "frame" else on.put(rows) for rows in (X, X_test))
    method = "transform" if module == "preprocessing" else "predict"

    def fit(cls, X):
        with warnings.catch_warnings(action="ignore"):
            return cls(**options).fit(X, y)

    def error(answer):
        answer = on.get(answer)
        if method == "transform":
            return abs(float(answer.std(dtype="f8")) - 1) + 1
        return np.mean(answer != y_test if y_test.dtype.kind == "i" else (answer - y_test) ** 2)

    if step == "fit":
        peers = {"scikit-learn": lambda: fit(classes[1], X)}
        return Race(
            lambda: fit(classes[0], mine), peers, lambda m: error(getattr(m, method)(X_test)), 0.06
        )
    ours, theirs = getattr(fit(classes[0], mine), method), getattr(fit(classes[1], X), method)
    return Race(lambda: ours(queries), {"scikit-learn": lambda: theirs(X_test)}, error, 0.06)


for shape, (title, *_) in SHAPES.items():
    for module, name, shapes, options in MODELS:
        for step in ("fit", "answer") if shape in shapes.split() else ():
            add(
                f"{name} {step}, {title}",
                1,
                race,
                module,
                name,
                options,
                shape,
                step,
                suite="sweep",
            )
