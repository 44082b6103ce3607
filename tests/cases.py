"""The models that the contract is tested on, and data that several test files use."""

import os
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

import anyfit

# Exactly 41 smooth epochs, so that runs which round differently stay together.
SHORT_TRAINING = {
    "hidden_layer_sizes": 12,
    "activation": "tanh",
    "learning_rate_init": 0.05,
    "tol": 1e9,
    "n_iter_no_change": 40,
    "random_state": 0,
}
CLASSIFIERS = [
    anyfit.LogisticRegression(),
    anyfit.SoftmaxRegression(),
    anyfit.LogisticRegressionCV(Cs=[0.5], cv=2),
    anyfit.Perceptron(),
    anyfit.KNeighborsClassifier(),
    anyfit.GaussianNB(),
    anyfit.MultinomialNB(),
    anyfit.BernoulliNB(binarize=5.0),
    anyfit.MLPClassifier(**SHORT_TRAINING),
    anyfit.LinearSVC(),
    anyfit.LinearSVM(),
    # With the default tol, two runs that round differently agree only to about 1e-3.
    anyfit.SVC(tol=1e-10),
    anyfit.OneVsRestClassifier(anyfit.LogisticRegression()),
    anyfit.DecisionTreeClassifier(),
    anyfit.RandomForestClassifier(8, max_features=3, random_state=0),
]
REGRESSORS = [
    anyfit.LinearRegression(),
    anyfit.Ridge(),
    anyfit.RidgeCV([0.5]),
    anyfit.PolynomialRegression(),
    anyfit.LinearRegressionGD(),
    anyfit.SGDRegressor(random_state=0),
    anyfit.KNeighborsRegressor(),
    anyfit.SVR(tol=1e-10),
    anyfit.MLPRegressor(**SHORT_TRAINING),
    # A learned kernel depends on rounding to about 1e-4, and is tested in its own file.
    anyfit.GaussianProcessRegressor(noise_std=0.5, optimizer=None),
    anyfit.DecisionTreeRegressor(),
    anyfit.RandomForestRegressor(8, random_state=0),
]
SUPERVISED = CLASSIFIERS + REGRESSORS
OTHERS = [anyfit.StandardScaler(), anyfit.PolynomialFeatures(), anyfit.NearestNeighbors()]
WEIGHTED = [model for model in SUPERVISED if has_fit_parameter(model, "sample_weight")]


def each(models):
    """Run a test on each of some models. It must clone the one that it gets."""
    return pytest.mark.parametrize("model", models, ids=lambda model: type(model).__name__)


def is_tree(model):
    """Trees live on the host, and take NaN."""
    return get_tags(model).input_tags.allow_nan


def without(models, *names):
    return [model for model in models if type(model).__name__ not in names]


def column(values, dtype=np.float64):
    return np.asarray(values, dtype).reshape(-1, 1)


def clusters(n_classes=3, per_class=15, seed=0):
    """Small whole numbers, with each class high in a column of its own: easy for every model."""
    rng = np.random.default_rng(seed)
    codes = np.tile(np.arange(n_classes), per_class)
    X = rng.integers(0, 4, (len(codes), n_classes + 1)) + 9 * np.eye(n_classes + 1)[codes]
    return X, codes


def task(model, seed=0):
    """A fresh copy of a model, and data that suits it."""
    X, codes = clusters(seed=seed)
    noise = np.random.default_rng(seed).integers(-2, 3, len(X))
    return clone(model), X, codes if is_classifier(model) else X @ [2.0, -1, 3, 1] + noise


def richest_answer(model):
    """The method whose result says most about a fitted model."""
    if isinstance(model, anyfit.NearestNeighbors):
        return lambda X: model.kneighbors(X)[0]
    names = ("transform", "predict_proba", "decision_function", "predict")
    return next(getattr(model, name) for name in names if hasattr(model, name))


def public_data(name):
    path = Path(os.environ.get("ANYFIT_DATA", "data")) / name
    if not path.exists():
        pytest.skip(f"needs {name} in the folder that ANYFIT_DATA names")
    return path
