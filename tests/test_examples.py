import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.special import logsumexp

from tests.cases import public_data

ROOT = Path(__file__).parents[1]


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_quickstart(capsys):
    example("quickstart")
    accuracies = [float(a) for a in re.findall(r"accuracy (\S+)", capsys.readouterr().out)]
    assert len(accuracies) == 3
    assert min(accuracies) > 0.88


def test_the_readme_snippet():
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1], names)
    assert names["model"].score(names["X"], names["y"]) > 0.95


def test_mnist(backend):
    if backend.name in ("strict", "torch-native"):
        pytest.skip("stands in for a GPU, and is too slow on a CPU for 60,000 images")
    path = public_data("mnist.npz")
    (softmax, linear), (_, nearest), (_, bayes) = example("mnist")["run"](path, backend.put)
    assert round(100 * (1 - nearest), 2) == 3.09
    assert linear == pytest.approx(0.926, abs=0.002)
    assert bayes == pytest.approx(0.65, abs=0.01)
    W, b = (backend.get(part).astype("f8") for part in (softmax.coef_, softmax.intercept_))
    with np.load(path) as file:
        z, y = file["x_train"].reshape(-1, 784) @ (W.T / 255) + b, file["y_train"]
    objective = (logsumexp(z, axis=1) - z[np.arange(len(y)), y]).sum() + (W**2).sum() / 2
    assert objective / len(y) == pytest.approx(0.232118, rel=1e-3)


def test_soil_map():
    figure = example("soil_map")["draw"](public_data("edgeroi_topsoil.csv"))
    maps = {ax.get_title(): ax.collections[0].get_array() for ax in figure.axes if ax.get_title()}
    assert len(maps) == 6
    assert 4 < maps["Topsoil pH"].min() < maps["Topsoil pH"].max() - 1 < 9
    assert (
        np.corrcoef(maps["Topsoil clay (%)"].ravel(), maps["Topsoil sand (%)"].ravel())[0, 1] < -0.7
    )
