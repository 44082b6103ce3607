"""The collection of the shared suite, and fixtures that need a simulated GPU."""

import importlib
import inspect

import pytest

import simulators


class SharedModule(pytest.Module):
    """A file under tests/, with its own fixtures and marks, less the tests that take no backend."""

    def _getobj(self):
        return importlib.import_module(self.name)

    def istestfunction(self, obj, name):
        return super().istestfunction(obj, name) and "backend" in inspect.signature(obj).parameters


def pytest_pycollect_makeitem(collector, name, obj):
    if name != "SHARED_MODULES":
        return None
    return [
        SharedModule.from_parent(
            collector, path=collector.path, name=module, nodeid=f"{collector.nodeid}::{module}"
        )
        for module in obj
    ]


@pytest.fixture
def simulator(backend):
    if not backend.simulated:
        pytest.skip("only a simulated GPU can show this")
    return simulators.installed[backend.name]


@pytest.fixture
def counting(simulator):
    """`with counting() as counts:` gives the launches, waits and bytes of the work inside."""
    return simulator.counting


@pytest.fixture(params=["h100", "t4"])
def card(request, backend, monkeypatch):
    """The name of a card with fast float64, then of one without. The simulators become it."""
    card = simulators.CARDS[request.param]
    if not backend.simulated and _capability(backend) != card.capability:
        pytest.skip(f"the GPU is not of the {card.name}'s kind")
    for gpu in simulators.installed.values():
        monkeypatch.setattr(gpu, "card", card)
    return request.param


def _capability(backend):
    if backend.library == "cupy":
        import cupy

        return divmod(int(cupy.cuda.Device().compute_capability), 10)
    import torch

    return torch.cuda.get_device_capability()
