import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.special import logsumexp

from tests.cases import public_data
from tests.optional import NAMES, pd, pl

ROOT = Path(__file__).parents[1]


def example(name):
    try:
        return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    except ModuleNotFoundError as error:
        if error.name not in NAMES:
            raise
        pytest.skip(f"needs {error.name}")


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
    if backend.name == "strict" or backend.simulated:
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


def test_linear_probe(backend):
    if backend.library != "torch":
        pytest.skip("the embeddings are tensors")
    for chances, top_5 in example("linear_probe")["run"](device=backend.device_name).values():
        assert backend.get(chances).shape == (600, 20)
        assert top_5 > 0.95


def test_many_targets(backend):
    alphas, scores = example("many_targets")["run"](backend.put)
    assert np.median(alphas[:200]) < np.median(alphas[-200:])
    assert scores[:200].mean() > 0.9 > 0.15 > scores[-200:].mean()


def test_svm_tuning(backend):
    search, accuracy = example("svm_tuning")["run"](backend.put)
    assert (search.best_params_["gamma"], accuracy > 0.99) == (1e-3, True)


LOAD_AND_PREDICT = """
import sys, anyfit, pandas as pd
rows = pd.read_csv(sys.argv[2], nrows=50).drop(columns=sys.argv[3]).iloc[:, ::-1]
rows[sys.argv[4]] = "never seen"
print(*anyfit.load(sys.argv[1]).predict(rows), sep="\\n")
"""


@pytest.mark.parametrize(
    ("reader", "name", "target", "category", "least", "rule"),
    [
        (pd.read_csv, "penguins.csv", "species", "island", 0.98, "flipper_length_mm <= 206.5"),
        (pl.read_csv, "penguins.csv", "species", "island", 0.98, "flipper_length_mm <= 206.5"),
        (pd.read_csv, "adult_train.csv.gz", "income", "workclass", 0.82, "=Married-civ-spouse"),
        (pl.read_csv, "adult_train.csv.gz", "income", "workclass", 0.82, "=Married-civ-spouse"),
    ],
)
def test_raw_table(reader, name, target, category, least, rule, tmp_path, capsys):
    path, saved = public_data(name), tmp_path / "best.safetensors"
    table = reader(path).head(2000)
    result = example("raw_table")["run"](table, target, saved)
    assert result.entries[0].score > least
    assert rule in capsys.readouterr().out
    command = [sys.executable, "-c", LOAD_AND_PREDICT, saved, path, target, category]
    predicted = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert np.mean(np.array(predicted) == table[target].to_numpy()[:50]) > 0.7
