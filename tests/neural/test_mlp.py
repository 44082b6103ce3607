import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import anyfit
from anyfit._backend import to_host
from anyfit._solvers.losses import LogisticLoss, SoftmaxLoss, SquaredLoss
from anyfit.neural.network import Network
from anyfit.neural.operations import output_error, output_targets
from anyfit.neural.training import Trainer
from tests.cases import clusters, public_data

LOSSES = [(SquaredLoss(), 2), (LogisticLoss(), 1), (SoftmaxLoss(), 3)]


def batch(loss, n_outputs, rng):
    y = rng.normal(size=(9, 2)) if loss.quadratic else rng.integers(0, max(2, n_outputs), 9)
    return rng.normal(size=(9, 3)), y, rng.random(9)


def raw_curves(n_rows=400):
    rng = np.random.default_rng(0)
    Z = rng.uniform(-1, 1, (n_rows, 2))
    return Z * [1e6, 1e-3] + [1.7e9, 0], np.c_[1e5 * Z[:, 0] ** 2 + 1e9, 1e-4 * np.sin(3 * Z[:, 1])]


@pytest.mark.parametrize("hidden", [(), (4,), (5, 3)])
@pytest.mark.parametrize("activation", ["relu", "logistic", "tanh"])
@pytest.mark.parametrize(("loss", "n_outputs"), LOSSES)
def test_the_gradient_matches_finite_differences(backend, hidden, activation, loss, n_outputs):
    rng, device = np.random.default_rng(0), backend.device.compute_device
    network = Network((3, *hidden, n_outputs), activation)
    params, data = network.initial(rng), [device.put(part) for part in batch(loss, n_outputs, rng)]

    X, y, shares = data

    def forward(params):
        layers = network.layers(device, device.put(params), turned=True)
        return layers, *network.forward(device, layers, X)

    def at(params):
        return float(loss.value_and_gradient(device, forward(params)[-1], y)[0] @ shares)

    expected = [
        (at(params + step) - at(params - step)) / 2e-6 for step in 1e-6 * np.eye(len(params))
    ]
    layers, *inputs, z = forward(params)
    error = output_error(device, loss, z, output_targets(device, loss, y, X, n_outputs))
    gradient = network.backward(device, layers, inputs, error * shares)
    assert_allclose(to_host(gradient), expected, atol=1e-7)


@pytest.mark.parametrize(
    "options", [{}, {"solver": "sgd"}, {"solver": "sgd", "nesterovs_momentum": False}], ids=str
)
def test_updates_follow_the_published_rules(backend, options):
    # Signs have a mean of zero and a spread of one, so the model's own scaling changes nothing.
    X = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])
    y, rate = np.array([1.0, 1, -1, -1]), 0.05
    model = anyfit.MLPRegressor((), alpha=0.4, learning_rate_init=rate, random_state=0, **options)
    p = Network((2, 1), "relu").initial(np.random.default_rng(0))
    design, first, second = np.c_[X, np.ones(4)], 0, 0
    for t in range(1, 13):
        g = (design @ p - y) @ design / 4 + 0.1 * p * [1, 1, 0]
        if options:
            first = 0.9 * first + g
            p = p - rate * (g + 0.9 * first if len(options) == 1 else first)
        else:
            first, second = 0.9 * first + 0.1 * g, 0.999 * second + 0.001 * g**2
            p = p - rate * first / (1 - 0.9**t) / np.sqrt(second / (1 - 0.999**t))
        model.partial_fit(backend.put(X), y)
    assert_allclose(backend.call(model.predict, X), design @ p, atol=1e-5)
    assert len(model.loss_history) == 12


def test_raw_columns_and_targets_train_under_the_defaults(backend):
    X, Y = raw_curves()
    model = backend.fit(anyfit.MLPRegressor(random_state=0), X, Y)
    assert model.score(backend.put(X), Y) > 0.98
    (W, V), (b, c) = (map(backend.get, parts) for parts in (model.coefs_, model.intercepts_))
    assert_allclose(np.maximum(X @ W + b, 0) @ V + c, backend.call(model.predict, X), atol=1e-9)


def test_one_extreme_cell_does_not_hide_its_column():
    X, Y = raw_curves()
    spoiled = X.copy()
    spoiled[0, 1] = 9999999
    assert anyfit.MLPRegressor(random_state=0).fit(spoiled, Y[:, 1]).score(X, Y[:, 1]) > 0.95


def test_a_stream_that_starts_with_one_row():
    (X, Y), model = raw_curves(6000), anyfit.MLPRegressor(learning_rate_init=0.01, random_state=0)
    for rows in np.split(np.arange(6000), np.arange(1, 6000, 20)):
        model.partial_fit(X[rows], Y[rows])
    assert model.score(X, Y) > 0.9


def test_an_odd_batch_does_not_rescale_what_has_been_learned(backend):
    X, Y = raw_curves()
    model = backend.fit(anyfit.MLPRegressor(20, learning_rate_init=0.01, random_state=0), X, Y)
    before = backend.call(model.predict, X)
    model.set_params(learning_rate_init=1e-12).partial_fit(backend.put(X[:50] * 30), Y[:50] * 99)
    assert_allclose(backend.call(model.predict, X), before, atol=1e-9)


def test_a_cluster_of_large_values_stays_distinct():
    rng = np.random.default_rng(0)
    X = np.r_[rng.uniform(0, 1, 510), rng.uniform(1000, 5000, 90)][:, None]
    model = anyfit.MLPClassifier(random_state=0).fit(X, X[:, 0] > 3000)
    assert model.score(X[510:], X[510:, 0] > 3000) > 0.85


@pytest.mark.parametrize("seed", [1, 2])
def test_training_outlasts_the_first_plateau(seed):
    x = np.linspace(-1, 1, 200)
    model = anyfit.MLPRegressor(activation="tanh", random_state=seed).fit(x[:, None], x**2)
    assert model.score(x[:, None], x**2) > 0.95


def test_a_stream_that_diverges_is_stopped():
    (X, Y), model = (
        raw_curves(200),
        anyfit.MLPRegressor(solver="sgd", learning_rate_init=1.0, random_state=0),
    )
    with pytest.raises(ValueError, match="diverged"):
        [model.partial_fit(X, Y) for _ in range(6)]


def test_early_stopping_keeps_the_best_epoch(backend):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 20)), np.arange(200) % 2
    X[:, 0] += y
    model = anyfit.MLPClassifier(
        early_stopping=True, learning_rate_init=0.01, tol=0, random_state=0
    )
    backend.fit(model, X, y)
    best = int(np.argmin(model.validation_losses_)) + 1
    assert model.n_iter_ == best + 10
    expected = backend.call(model.predict_proba, X)
    with pytest.warns(ConvergenceWarning):
        backend.fit(model.set_params(max_iter=best), X, y)
    assert_allclose(backend.call(model.predict_proba, X), expected)


def test_weights_set_the_odds(backend):
    X, y = np.repeat([[0.0], [1.0]], 40, axis=0), np.repeat([0, 1, 0, 1], [20, 20, 32, 8])
    options = {"class_weight": {1: 2}, "learning_rate_init": 0.01, "tol": 1e-6, "random_state": 0}
    model = backend.fit(anyfit.MLPClassifier(4, **options), X, y, sample_weight=1 + y)
    assert_allclose(backend.call(model.predict_proba, X)[[0, -1], 1], [0.8, 0.5], atol=0.02)


def test_divergence_is_an_error_and_a_crawl_is_a_warning(backend):
    X, y = clusters()
    with pytest.raises(ValueError, match=r"diverged.* learning_rate_init"):
        backend.fit(anyfit.MLPRegressor(solver="sgd", learning_rate_init=10, random_state=0), X, y)
    with pytest.warns(ConvergenceWarning, match="no progress"):
        backend.fit(anyfit.MLPRegressor(learning_rate_init=1e-9, random_state=0), X, y)


def test_mnist_accuracy():
    with np.load(public_data("mnist.npz")) as file:
        model = anyfit.MLPClassifier(100, random_state=0)
        model.fit(file["x_train"].reshape(-1, 784), file["y_train"])
        assert model.score(file["x_test"].reshape(-1, 784), file["y_test"]) >= 0.975


def test_raw_california_housing():
    table = np.loadtxt(public_data("california_housing.csv.gz"), delimiter=",", skiprows=1)
    train, test = np.split(np.random.default_rng(0).permutation(table), [16_000])
    model = anyfit.MLPRegressor(random_state=0).fit(train[:, :-1], train[:, -1])
    assert model.score(test[:, :-1], test[:, -1]) >= 0.75


@pytest.mark.parametrize("offset", [2, 1e6])
def test_many_rows_are_answered_as_few_are(backend, offset):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(300, 4)) * [1, 100, 0.5, 0] + offset).astype("f4")
    model = anyfit.MLPRegressor(8, tol=1e9, random_state=0)
    backend.fit(model, X, X[:, 0] - X[:, 0].mean())
    few = np.concatenate([backend.call(model.predict, part) for part in np.split(X, 30)])
    assert_allclose(backend.call(model.predict, X), few, atol=1e-5)
    assert model.loss_ == model.loss_curve_[-1] == model.loss_history[-1]


def test_a_fit_that_ends_in_a_leap_keeps_its_best_epoch(monkeypatch):
    X, y = raw_curves()
    plain_epoch, options = Trainer.epoch, {"tol": 1e9, "n_iter_no_change": 200, "random_state": 0}

    def leaping_epoch(trainer, *arguments):
        last = trainer.n_updates == 400
        loss = plain_epoch(trainer, *arguments)
        trainer.params *= 1 + 0.15 * last
        return loss + last

    steady = anyfit.MLPRegressor(**options).fit(X, y).score(X, y)
    monkeypatch.setattr(Trainer, "epoch", leaping_epoch)
    assert anyfit.MLPRegressor(**options).fit(X, y).score(X, y) == pytest.approx(steady, abs=2e-3)
