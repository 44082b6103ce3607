import numpy as np
import pytest
from numpy.testing import assert_allclose

import anyfit
from anyfit import plot
from tests.optional import optional, pd

Figure = optional("matplotlib.figure").Figure


@pytest.fixture
def ax():
    return Figure().subplots()


def test_regions_are_the_models_own(backend):
    X, y, ax = np.array([[0.0, 0], [0, 1], [4, 0], [4, 1]]), [1, 1, 7, 7], Figure().subplots()
    assert (
        plot.decision_boundary(backend.fit(anyfit.LinearSVM(), X, y), backend.put(X), y, ax) is ax
    )
    boundary = ax.collections[1].get_paths()[0].vertices
    assert_allclose(boundary[:, 0], 2, atol=0.02)


def test_the_band_is_the_processs_own(backend):
    X, y, ax = np.linspace(0, 5, 9)[:, None], np.sin(np.arange(9.0)), Figure().subplots()
    model = backend.fit(anyfit.GaussianProcessRegressor(noise_std=0.2, optimizer=None), X, y)
    plot.regression_curve(model, backend.put(X), backend.put(y), ax)
    mean, std = model.predict(ax.lines[0].get_xdata()[:, None], return_std=True)
    assert_allclose(ax.lines[0].get_ydata(), mean)
    assert ax.collections[1].get_paths()[0].vertices[:, 1].max() == pytest.approx(
        (mean + 1.96 * std).max()
    )


def test_curves_show_the_recorded_numbers(ax):
    X, y = np.arange(12.0)[:, None] / 9, np.arange(12.0) % 5
    model = anyfit.LinearRegressionGD(0.1, 30).fit(X, y)
    assert_allclose(plot.loss_curve(model, ax).lines[0].get_ydata(), model.loss_history)
    search = anyfit.GridSearchCV(
        anyfit.KNeighborsRegressor(), {"n_neighbors": [3, 1, 2]}, cv=2
    ).fit(X, y)
    line = plot.validation_curve(search, ax=ax).lines[1]
    assert_allclose(line.get_ydata(), search.cv_results_["mean_test_score"][[1, 2, 0]])


def test_users_text_is_not_read_as_mathematics(ax):
    X, y = pd.DataFrame({r"$\bad$": [0, 1], "_b": [1, 0]}), [r"$\no$", "_low"]
    model = anyfit.DecisionTreeClassifier().fit(X, y)
    plot.tree(model, ax)
    plot.confusion_matrix(y, y, ax)
    plot.decision_boundary(model, X, y, ax)
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().texts] == [r"\$\no\$", "_low"]
