"""Every public method, property and metric in one call, to hold one device against another."""

import inspect

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import anyfit
from anyfit import metrics
from anyfit._backend import is_array, to_host
from tests.cases import OTHERS, SUPERVISED

MODELS = [
    *SUPERVISED,
    *OTHERS,
    anyfit.TableEncoder(),
    anyfit.SVC(kernel="linear", probability=True, tol=1e-10, random_state=0),
    anyfit.GridSearchCV(
        anyfit.LogisticRegression(), {"C": [0.01, 1.0]}, cv=2, scoring="neg_log_loss"
    ),
]
_NOT_QUERIES = ("fit", "partial_fit", "set_", "cost_complexity_pruning_path")


def attributes(model):
    """The public arrays and numbers."""
    names = (name for name in dir(model) if name[0] != "_")
    found = {name: getattr(model, name, None) for name in names}
    return {name: value for name, value in found.items() if _is_numbers(value)}


def _is_numbers(value):
    if isinstance(value, list | tuple):
        return bool(value) and all(map(_is_numbers, value))
    return is_array(value) or isinstance(value, float)


def answers(model, X, y):
    """The result of each public method that takes X, and y if it needs one."""
    found = {}
    for name in dir(model):
        method = None if name.startswith(("_", *_NOT_QUERIES)) else getattr(model, name, None)
        if inspect.ismethod(method) and "X" in (takes := inspect.signature(method).parameters):
            found[name] = method(X, y) if "y" in takes else method(X)
    if isinstance(model, anyfit.GaussianProcessRegressor):
        found["std"] = model.predict(X, return_std=True)
        found["cov"] = model.predict(X, return_cov=True)
        found["sample_y"] = model.sample_y(X[:1], random_state=0)
    if isinstance(model, anyfit.NearestNeighbors):
        found["own"] = model.kneighbors()
    return found


def scores(put):
    """Every metric and kernel of some fixed data, whose values float32 holds."""
    rng = np.random.default_rng(0)
    y, guess = put(np.arange(60) % 3), put(rng.integers(0, 3, 60))
    weight, chances = (
        put(rng.integers(1, 4, 60) / 2),
        put(rng.multinomial(16, [1 / 3] * 3, 60) / 16),
    )
    A, B = (put(rng.integers(-20, 20, (60, 2)) / 8) for _ in range(2))
    found = {"kernel": (anyfit.kernels.RBF(2.0) + 1.0)(A, B)}
    for name in metrics.__all__:
        metric = getattr(metrics, name)
        takes = inspect.signature(metric).parameters
        if "multioutput" in takes:
            data, options = (A, B), {"multioutput": "raw_values"}
        else:
            data = y, chances if "y_score" in takes or name == "log_loss" else guess
            options = {"average": None} if "average" in takes else {}
        found[name] = metric(*data, sample_weight=weight, **options)
    return found


def assert_alike(found, expected, owns, tolerance):
    """The same numbers as NumPy's, in arrays that `owns` accepts."""
    assert found.keys() == expected.keys()
    for name, value in found.items():
        many = isinstance(value, list | tuple)
        for part, wanted in (
            zip(value, expected[name], strict=True) if many else [(value, expected[name])]
        ):
            if not isinstance(part, float):
                assert owns(part), name
                part = to_host(part)
                assert part.dtype.kind == wanted.dtype.kind, name
            if np.asarray(part).dtype.kind == "f":
                assert_allclose(part, wanted, tolerance, tolerance, err_msg=name)
            else:
                assert_array_equal(part, wanted, name)
