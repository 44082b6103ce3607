"""scikit-learn's estimator protocol."""

import doctest
import inspect
import sys
import warnings

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import anyfit
from tests.cases import OTHERS, SUPERVISED, clusters, each
from tests.optional import optional, pd

pyplot = optional("matplotlib.pyplot")

WORKFLOW = [anyfit.TableEncoder(), anyfit.GridSearchCV(anyfit.Ridge(), {"alpha": [1, 2]}, cv=2)]
MODULES = (anyfit, anyfit.metrics, anyfit.kernels, anyfit.plot)
BATCHES = "batches, bootstraps and the order of mistakes depend on how the rows are laid out"
EXPECTED_FAILURES = {
    name: {"check_sample_weight_equivalence_on_dense_data": BATCHES}
    for name in ("SGDRegressor", "Perceptron", "RandomForestClassifier", "RandomForestRegressor")
}


def quick(model):
    """The checks' classes overlap, so the perceptron would always run all its passes."""
    if isinstance(model, anyfit.GaussianProcessRegressor):
        return type(model)()
    return clone(model).set_params(max_iter=10) if isinstance(model, anyfit.Perceptron) else model


@parametrize_with_checks(
    [quick(model) for model in SUPERVISED + OTHERS + WORKFLOW],
    expected_failed_checks=lambda model: EXPECTED_FAILURES.get(type(model).__name__, {}),
)
def test_check_estimator(estimator, check):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        check(estimator)


def test_every_public_model_is_under_the_contract_tests():
    public = {value for value in vars(anyfit).values() if inspect.isclass(value)}
    models = {cls for cls in public if issubclass(cls, BaseEstimator)}
    assert models == {type(model) for model in SUPERVISED + OTHERS + WORKFLOW}


@each(SUPERVISED + OTHERS + WORKFLOW)
def test_every_parameter_has_a_rule(model):
    assert {name for name, _ in model._parameter_rules()} == set(model.get_params(deep=False))


@pytest.mark.parametrize(
    "public",
    [getattr(module, name) for module in MODULES for name in module.__all__],
    ids=lambda public: public.__name__,
)
def test_docstring_example(public):
    if inspect.ismodule(public):
        assert public.__doc__
        return
    if draws := public.__module__.startswith("anyfit.plot"):
        pytest.importorskip("matplotlib")
    if "import pandas" in public.__doc__:
        pytest.importorskip("pandas")
    names = {
        **vars(anyfit),
        **vars(anyfit.metrics),
        **vars(anyfit.kernels),
        **vars(sys.modules[public.__module__]),
    }
    example = doctest.DocTestParser().get_doctest(public.__doc__, names, public.__name__, "", 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    if draws:
        pyplot.close("all")
    assert (failed, attempted > 0) == (0, True)


def test_pipeline_keeps_the_kind_of_array(backend):
    X, y = clusters()
    steps = anyfit.StandardScaler(), anyfit.PolynomialFeatures(), anyfit.LogisticRegression()
    assert (backend.predict(make_pipeline(*steps), X, y) == y).all()


def test_grid_search():
    X, y = clusters()
    search = GridSearchCV(anyfit.KNeighborsClassifier(), {"n_neighbors": [30, 3]}, cv=3).fit(X, y)
    assert search.best_params_ == {"n_neighbors": 3}


def test_set_output_survives_fit():
    frame = pd.DataFrame({"a": [1.0, 3.0], "b": [0.0, 4.0]}, index=[7, 9])
    result = anyfit.StandardScaler().set_output(transform="pandas").fit(frame).transform(frame)
    expected = pd.DataFrame(np.array([[-1.0, -1], [1, 1]]), frame.index, frame.columns)
    pd.testing.assert_frame_equal(result, expected)
