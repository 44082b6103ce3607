"""The simulators keep a GPU's rules, and count alike."""

import numpy as np
import pytest
from array_api_compat import array_namespace
from numpy.testing import assert_array_equal

from simulators.jobs import JOBS
from tests.backend.test_rounded_products import tf32


def test_launches_waits_and_bytes_are_counted(backend, counting):
    with counting() as counts:
        X = backend.put(np.ones((100, 10), "f4"))
        gram = X.T @ X
        backend.revert(gram[:2] + 1)
    assert (counts.launches, counts.waits) == (2, 2)
    assert (counts.bytes_up, counts.bytes_down) == (4000, 80)
    assert counts.peak_bytes == 4000 + 400 + 80


def test_the_host_cannot_read_device_memory(backend):
    X = backend.put(np.ones(3))
    with pytest.raises(TypeError):
        np.asarray(X)
    with pytest.raises((BufferError, RuntimeError, ValueError)):
        np.from_dlpack(X)


def test_memory_runs_out(backend, simulator, monkeypatch):
    X = backend.put(np.ones(1000))
    monkeypatch.setattr(simulator, "capacity", simulator.allocated + 10**6)
    with pytest.raises(simulator.OutOfMemoryError):
        array_namespace(X).zeros(10**8, dtype=X.dtype, device=X.device)


@pytest.mark.usefixtures("simulator")
def test_tf32_rounds_operands_on_the_cards_that_have_it(backend, card):
    value = 1 + 2.0**-12
    A, identity = backend.put(np.full((4, 4), value, "f4")), backend.put(np.eye(4, dtype="f4"))
    assert_array_equal(backend.get(A @ identity), value)
    with tf32(backend):
        assert_array_equal(backend.get(A @ identity), {"h100": 1, "t4": value}[card])


@pytest.mark.usefixtures("simulator")
def test_float16_products_are_summed_in_float32_unless_switched(backend):
    terms = np.full((2, 1 + 1024), 2.0**-6, "f2")
    terms[:, 0] = 2048  # whose neighbour in float16 is 2050
    A, ones = backend.put(terms), backend.put(np.ones((1 + 1024, 3), "f2"))
    assert_array_equal(backend.get(A @ ones), 2048 + 16)
    if backend.library == "torch":
        import torch

        torch.backends.cuda.matmul.allow_fp16_accumulation = True
        try:
            assert_array_equal(backend.get(A @ ones), 2048)
        finally:
            torch.backends.cuda.matmul.allow_fp16_accumulation = False


def test_what_cupy_does_slowly_is_counted(backend, counting):
    if backend.library != "cupy":
        pytest.skip("counted for CuPy alone")
    X = backend.put(np.ones((5000, 4), "f4"))
    with counting() as counts:
        X.sum()
        X[:, 0].sum()
        X[:100, 0].sum()
        X[:, :3].T @ X
        array_namespace(X).sort(X)
    assert (counts.serial, counts.bytes_packed, counts.sorted) == (5000, 60_000, 20_000)


def test_a_job_runs_at_another_size(backend):
    work = JOBS["knn"].prepare(backend.put, rows=300, columns=16, queries=7)
    expected = JOBS["knn"].prepare(np.asarray, rows=300, columns=16, queries=7)()
    assert expected.shape == (7,)
    assert_array_equal(backend.get(work()), expected)
