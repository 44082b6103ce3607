"""The `backend` fixture: every test that takes it runs once for each library in `--backend`."""

import importlib.util
import os
from pathlib import Path

import pytest

import simulators
from anyfit._backend.device import Device, Gpu
from tests.backends import NAMES, make_backend, real_gpu

os.environ["MPLBACKEND"] = "Agg"
# Processes that the tests start must find this checkout too.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).with_name("src")), os.environ.get("PYTHONPATH")])
)


def pytest_addoption(parser):
    parser.addoption("--backend", action="append", choices=NAMES, help="may be repeated")
    parser.addoption("--simulate", action="store_true", help="simulate the GPU on the CPU")
    parser.addoption("--card", choices=simulators.CARDS, default="h100", help="what to simulate")


def _seed_hypothesis(max_examples):
    from hypothesis import HealthCheck, settings

    settings.register_profile(
        "seeded",
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=max_examples,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")


def pytest_configure(config):
    chosen = config.getoption("--backend")
    if importlib.util.find_spec("hypothesis"):
        # NumPy tries the mathematics on many draws. The other backends need only agree.
        _seed_hypothesis(12 if chosen in (None, ["numpy"]) else 3)
    if config.getoption("--simulate"):
        # Both, where PyTorch is installed, since some tests move models from one to the other.
        for name in simulators.BACKENDS if importlib.util.find_spec("torch") else ["cupy"]:
            simulators.install(name, config.getoption("--card"))
    for name in chosen or ():
        if name in simulators.BACKENDS and not (name in simulators.installed or real_gpu(name)):
            raise pytest.UsageError(f"{name} finds no GPU. Install it, or try --simulate.")


def pytest_report_header(config):
    if config.getoption("--simulate"):
        card = simulators.CARDS[config.getoption("--card")].name
        return [
            f"The GPU was SIMULATED on the CPU, as an NVIDIA {card}. Nothing ran on a real one."
        ]
    chosen = [name for name in config.getoption("--backend") or () if name in simulators.BACKENDS]
    return [f"{name} ran on a real GPU: {real_gpu(name)}." for name in chosen]


def pytest_terminal_summary(terminalreporter, config):
    for line in pytest_report_header(config):
        terminalreporter.write_line(line, bold=True)


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        on_gpu = metafunc.definition.path.parent.name == "gpu_tests"
        default = ["torch-cuda", "cupy"] if on_gpu else ["numpy"]
        names = metafunc.config.getoption("--backend") or default
        metafunc.parametrize("backend", names, indirect=True)


def pytest_collection_modifyitems(config, items):
    """Those under tests/ that take no backend run with NumPy's alone."""
    if "numpy" not in (config.getoption("--backend") or ["numpy"]):
        items[:] = [
            item
            for item in items
            if "backend" in item.fixturenames or item.path.parent.name == "gpu_tests"
        ]


@pytest.fixture
def backend(request, monkeypatch):
    if "real_routes" not in request.fixturenames:
        # The tests' data is small, and would otherwise seldom stay on a GPU.
        monkeypatch.setattr(Gpu, "host_is_quicker", Device.host_is_quicker)
    return make_backend(request.param)


@pytest.fixture
def real_routes():
    """Let work leave a GPU for the host where that is quicker, as it does for users."""


@pytest.fixture
def small_blocks(backend, monkeypatch):
    """Shrink the memory budget, so that modest data is split into many blocks and tiles."""
    kind = type(backend.device.compute_device)
    monkeypatch.setattr(kind, "block_bytes", lambda _: 2**16)
    monkeypatch.setattr(kind, "tile_bytes", lambda _: 2**22)
