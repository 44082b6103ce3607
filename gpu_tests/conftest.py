"""The collection of the shared suite, and fixtures that need a simulated GPU."""

import importlib
import inspect
from dataclasses import replace

import pytest

import simulators
from anyfit._backend.profile import gpu_profile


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
    """A card with fast float64, then one without. A real GPU takes the routes of each in turn."""
    card = simulators.CARDS[request.param]
    for gpu in simulators.installed.values():
        monkeypatch.setattr(gpu, "card", card)
    if not backend.simulated:
        kind = type(backend.device)
        real = kind.profile.fget

        def profile(device):
            switches = real(device)
            return replace(
                gpu_profile(card.capability, False, switches.float16_accumulation),
                float32_operand_error=switches.float32_operand_error,
            )

        monkeypatch.setattr(kind, "profile", property(profile))
    return request.param
