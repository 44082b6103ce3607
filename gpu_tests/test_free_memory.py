"""The free memory is what the library's allocator would give."""

import pytest

import anyfit
from tests.cases import clusters

MEGABYTE = 2**20


@pytest.fixture
def limited(backend):
    """At most 200 MB more may be allocated."""
    if backend.library == "cupy":
        import cupy

        pool = cupy.cuda.MemoryPool()
        pool.set_limit(pool.used_bytes() + 200 * MEGABYTE)
        with cupy.cuda.using_allocator(pool.malloc):
            yield
        return
    import torch

    allowed = torch.cuda.memory_allocated() + 200 * MEGABYTE
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    yield
    torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.usefixtures("limited")
def test_a_limit_counts(backend):
    held = backend.device.empty((50 * MEGABYTE,), backend.device.xp.uint8)
    assert 140 * MEGABYTE < backend.device.free_bytes() < 160 * MEGABYTE
    del held
    X = backend.put(clusters(per_class=20_000)[0])
    with pytest.raises(ValueError, match="would need"):
        anyfit.PolynomialFeatures(10).fit_transform(X)


def test_the_spare_memory_of_another_allocator_is_free(backend, simulator, monkeypatch):
    """Such as RMM's, which takes nearly all of the card at once."""
    report = 10 * MEGABYTE, simulator.capacity
    if backend.library == "cupy":
        import cupy

        monkeypatch.setattr(cupy.cuda.runtime, "memGetInfo", lambda: report)
        monkeypatch.setattr(cupy.cuda, "get_allocator", lambda: lambda size: None)
    else:
        import torch

        def no_statistics(*_):
            raise RuntimeError("CUDAPluggableAllocator does not yet support getDeviceStats.")

        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda *_: report)
        monkeypatch.setattr(torch.cuda, "memory_allocated", no_statistics)
    monkeypatch.setattr(simulator, "capacity", simulator.allocated + 300 * MEGABYTE)
    assert 150 * MEGABYTE <= backend.device.free_bytes() <= 300 * MEGABYTE
