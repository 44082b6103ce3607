"""The `backend` fixture: every test that takes it runs once for each library in `--backend`."""

import os

import pytest
from hypothesis import HealthCheck, settings

from tests.backends import NAMES, make_backend

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=12,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("brief", settings.get_profile("seeded"), max_examples=3)
os.environ["MPLBACKEND"] = "Agg"


def pytest_addoption(parser):
    parser.addoption("--backend", action="append", choices=NAMES, help="may be repeated")


def pytest_configure(config):
    """NumPy tries the mathematics on many draws. The other backends need only agree."""
    settings.load_profile(
        "seeded" if config.getoption("--backend") in (None, ["numpy"]) else "brief"
    )


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        on_gpu = metafunc.definition.path.parent.name == "gpu_tests"
        default = ["torch-cuda", "cupy"] if on_gpu else ["numpy"]
        names = metafunc.config.getoption("--backend") or default
        metafunc.parametrize("backend", names, indirect=True)


def pytest_collection_modifyitems(config, items):
    """Tests that take no backend run with NumPy's alone."""
    if "numpy" not in (config.getoption("--backend") or ["numpy"]):
        items[:] = [item for item in items if "backend" in getattr(item, "fixturenames", ())]


@pytest.fixture
def backend(request, monkeypatch):
    return make_backend(request.param, monkeypatch)


@pytest.fixture
def small_blocks(backend, monkeypatch):
    """Shrink the memory budget, so that modest data is split into many blocks and tiles."""
    kind = type(backend.device.compute_device)
    monkeypatch.setattr(kind, "block_bytes", lambda _: 2**16)
    monkeypatch.setattr(kind, "tile_bytes", lambda _: 2**22)
