"""What training a network costs on a GPU, and the life of its CUDA graphs."""

import contextlib
import gc
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import anyfit
from anyfit._backend import replaying
from anyfit.neural.operations import scale_inputs
from anyfit.neural.training import Trainer
from simulators.data import classes, line
from simulators.jobs import JOBS
from tests.cases import richest_answer

pytestmark = pytest.mark.filterwarnings("ignore:MLP.* did not converge")


@pytest.fixture
def cuda(backend):
    if backend.library != "torch":
        pytest.skip("only PyTorch replays steps")
    return backend


def brief(kind=anyfit.MLPClassifier, **options):
    """On 205 rows, an epoch is a group of eight batches, one of two, and a short batch."""
    settings = {"hidden_layer_sizes": 6, "batch_size": 20, "max_iter": 7, "random_state": 0}
    return kind(**settings | options)


def small(n_classes=3):
    X, y = classes(205, 5, n_classes)
    return X.astype("f8"), y


@pytest.mark.parametrize("n_classes", [1, 2, 3], ids=["numbers", "two classes", "three classes"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"solver": "sgd", "activation": "tanh"},
        {"hidden_layer_sizes": (4, 3), "activation": "logistic"},
    ],
    ids=str,
)
def test_grouped_and_replayed_steps_are_numpys(backend, n_classes, options):
    model = brief(anyfit.MLPRegressor if n_classes == 1 else anyfit.MLPClassifier, **options)
    X, y = small(n_classes)
    y, weight = X[:, :2] ** 2 if n_classes == 1 else y, 1 + np.arange(205) % 3
    expected = clone(model).fit(X, y, weight)
    backend.fit(model, X, y, weight)
    assert_allclose(model.loss_history, expected.loss_history, 1e-10)
    assert_allclose(
        backend.call(richest_answer(model), X), richest_answer(expected)(X), 1e-8, 1e-10
    )


def test_float32_inputs_are_scaled_with_no_float64_copy(backend, counting):
    X = (classes(2000, 64, 2)[0] + 1e4).astype("f4")
    parts = X, X.mean(axis=0, dtype="f8"), 1 / X.std(axis=0, dtype="f8")
    given = list(map(backend.put, parts))
    with counting() as counts:
        Z = scale_inputs(backend.device, *given)
    assert counts.peak_bytes == X.nbytes
    assert_allclose(backend.get(Z), (X - parts[1]) * parts[2], 2.0**-22)


def test_the_budget(backend, card, counting):
    """The job's 600 steps, on narrower rows."""
    job = JOBS["mlp"]
    work = job.prepare(backend.put, columns=16)
    with counting() as counts:
        work()
    assert counts.bytes_down < 1e5
    if backend.library == "torch":
        assert counts.launches <= job.budget.launches
        assert counts.waits <= job.budget.waits
        assert counts.busy <= 600 * 27 * 2e-6, "a step has more than 27 of the shortest kernels"
    else:
        # PyTorch has 22 launches a step, where it does not replay them.
        assert counts.launches <= 1.5 * 22 * 600
        assert counts.waits <= 1.5 * job.budget.waits
        assert counts.serial <= 10_000


@pytest.mark.usefixtures("real_routes")
def test_small_networks_train_on_the_host_and_large_ones_on_the_gpu(backend, card, counting):
    X, y = map(backend.put, line(2000, 64, 2))
    for hidden, on_host in ((8, True), ((1024, 1024), False)):
        model = anyfit.MLPRegressor(
            hidden, batch_size=500 - 468 * on_host, max_iter=1, random_state=0
        )
        for train in (model.fit, model.partial_fit):
            with counting() as counts:
                train(X, y)
            assert (counts.bytes_down >= 2000 * 64 * 4) == on_host
        assert backend.owns(model.coefs_[0])


@contextlib.contextmanager
def no_collection():
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def test_a_fit_leaves_no_graph_behind_and_takes_no_new_stream(cuda, simulator, monkeypatch):
    epoch, seen = Trainer.epoch, []
    simulator.capture_streams.clear()

    def interrupted(trainer, *arguments):
        if simulator.graphs:
            seen.append(len(simulator.graphs))
            raise KeyboardInterrupt
        return epoch(trainer, *arguments)

    with no_collection():
        for _ in range(2):
            cuda.fit(brief(), *small())
            assert not simulator.graphs
        monkeypatch.setattr(Trainer, "epoch", interrupted)
        # The traceback keeps the trainer alive.
        with pytest.raises(KeyboardInterrupt) as caught:
            cuda.fit(brief(), *small())
        assert caught.tb
        assert (seen, len(simulator.graphs)) == ([3], 0)
    assert len(simulator.capture_streams) == 1


def test_graphs_that_live_at_once_have_streams_of_their_own(cuda, simulator):
    total = cuda.put(np.zeros(1))
    simulator.capture_streams.clear()
    with replaying(cuda.device, total.add_) as first, replaying(cuda.device, total.sub_) as second:
        for _ in range(4):
            first(cuda.put([3.0]))
            second(cuda.put([1.0]))
    assert (len(simulator.capture_streams), float(total[0])) == (2, 8)


def test_a_capture_waits_for_another_to_end(cuda):
    import torch

    device, barrier = cuda.device, threading.Barrier(2)

    def count_to_five(_):
        total = device.full(1, 0.0)

        def step(amount):
            if torch.cuda.is_current_stream_capturing():
                # Passed only if the other thread is in its own capture.
                with pytest.raises(threading.BrokenBarrierError):
                    barrier.wait(0.3)
            total.add_(amount)

        with replaying(device, step) as replay:
            for _ in range(5):
                replay(device.full(1, 1.0))
        return float(total)

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(count_to_five, range(2))) == [5, 5]


def test_fits_run_side_by_side_on_their_own_streams(cuda):
    import torch

    X, y = small()

    def fit(seed):
        with torch.cuda.stream(torch.cuda.Stream()):
            return cuda.call(cuda.fit(brief(random_state=seed), X, y).predict_proba, X)

    with ThreadPoolExecutor(3) as pool:
        for seed, found in enumerate(pool.map(fit, range(3))):
            assert_allclose(found, brief(random_state=seed).fit(X, y).predict_proba(X), 1e-8)
