"""The rows that check_gpu.py times still run, some of which use private parts of the library."""

import pytest

import simulators
from benchmarks.backends import BACKENDS
from benchmarks.check.tasks import GPU_CASES


@pytest.mark.usefixtures("simulator")
@pytest.mark.parametrize("case", GPU_CASES, ids=lambda case: case.name)
def test_a_row_builds_and_runs_without_any_data_folder(backend, case, monkeypatch, tmp_path):
    if "torch-cuda" not in simulators.installed:
        pytest.skip("the peers need torch")
    monkeypatch.setenv("ANYFIT_DATA", str(tmp_path))
    monkeypatch.setenv("SCIPY_ARRAY_API", "0")  # so that the peers' setting is undone
    race = case.build(BACKENDS[backend.name](), 0.005)
    assert race.peers or (case.target_seconds and race.reference)
    assert 0 <= race.quality(race.ours()) < float("inf")
