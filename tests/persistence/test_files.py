import json
import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection, preprocessing
from sklearn.pipeline import make_pipeline

import anyfit
from anyfit.kernels import RBF, Linear, Periodic
from anyfit.persistence.files import _checksum
from tests.cases import OTHERS, SUPERVISED, clusters, each, richest_answer, task
from tests.optional import pd

VARIANTS = [
    anyfit.SVC(
        kernel=2 * RBF([1, 2, 3, 4]) + Linear(),
        probability=True,
        random_state=np.random.default_rng(0),
    ),
    anyfit.SVR(kernel="linear"),
    anyfit.GaussianProcessRegressor(RBF() + Periodic(period=5), n_inducing=30),
    anyfit.LogisticRegression(C=1e3, class_weight={0: 2.0}, random_state=np.random.RandomState(0)),
    anyfit.RidgeCV(
        np.array([1.0, 2]), cv=model_selection.RepeatedKFold(n_splits=2, random_state=0)
    ),
    anyfit.KNeighborsRegressor(p=np.inf),
    anyfit.GridSearchCV(
        anyfit.SVC(), {"C": range(1, 3), "kernel": [RBF(), "rbf"]}, cv=model_selection.KFold(3)
    ),
    make_pipeline(
        anyfit.StandardScaler(), "passthrough", anyfit.OneVsRestClassifier(anyfit.LinearSVM())
    ),
]


def reloaded(model, tmp_path):
    anyfit.save(model, tmp_path / "model")
    return anyfit.load(tmp_path / "model")


@each(SUPERVISED + OTHERS + VARIANTS)
def test_a_model_comes_back_whole_as_numpy(backend, model, tmp_path):
    model, X, y = task(model)
    expected = backend.call(richest_answer(backend.fit(model, X, y)), X)
    loaded = reloaded(model, tmp_path)
    on_host = backend.device.compute_device.on_host
    assert_allclose(
        richest_answer(loaded)(X),
        expected,
        rtol=0 if on_host else 1e-7,
        atol=0 if on_host else 1e-9,
    )
    assert vars(loaded).keys() == vars(model).keys()
    assert richest_answer(loaded.fit(X, y))(X).shape == expected.shape


@each([model for model in SUPERVISED if hasattr(model, "partial_fit")])
def test_learning_goes_on_after_a_load(model, tmp_path):
    model, X, y = task(model)
    loaded = reloaded(model.partial_fit(X, y), tmp_path)
    assert_array_equal(*(richest_answer(m.partial_fit(X[::2], y[::2]))(X) for m in (model, loaded)))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["é", "<b>"]),
        np.array([b"a", b"\xff"]),
        np.array([2**70, 1]),
        np.array([1, 2**64 - 1], "u8"),
        np.array([1, 2], "M8[D]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_and_column_names_are_kept(labels, tmp_path):
    X, codes = clusters(2)
    frame = pd.DataFrame(X, columns=["a", "β", '"c"'])
    loaded = reloaded(anyfit.GaussianNB().fit(frame, labels[codes]), tmp_path)
    assert_array_equal(loaded.predict(frame.iloc[:, ::-1]), labels[codes], strict=True)


def test_what_a_file_cannot_hold_is_named(tmp_path):
    def closeness(distances):
        return 1 / (1 + distances)

    with pytest.raises(TypeError, match=r"KNeighborsRegressor\.weights is the function closeness"):
        anyfit.save(anyfit.KNeighborsRegressor(weights=closeness), tmp_path / "model")
    with pytest.raises(TypeError, match="is a StandardScaler"):
        anyfit.save(make_pipeline(preprocessing.StandardScaler()), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_an_interrupted_save_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    anyfit.save(anyfit.Ridge(1.5), tmp_path / "model")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        anyfit.save(anyfit.Ridge(2.5), tmp_path / "model")
    assert (anyfit.load(tmp_path / "model").alpha, len(list(tmp_path.iterdir()))) == (1.5, 1)


def test_bad_files_are_refused_with_the_cause(tmp_path):
    path = tmp_path / "model"
    anyfit.save(anyfit.DecisionTreeClassifier().fit(*clusters()), path)
    good, arrays = path.read_bytes(), safetensors.numpy.load_file(path)
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()

    def rewritten(arrays=arrays, header=metadata["model"], **changes):
        signed = {"model": header, "checksum": _checksum(header, arrays)}
        return safetensors.numpy.save(arrays, metadata | signed | changes)

    stray = {name: a + 1000 if a.dtype == "i4" and a.ndim == 2 else a for name, a in arrays.items()}
    for content, message in [
        (good[:-3], "truncated"),
        (good[:20], "truncated"),
        (b"", "no model file"),
        (good[:-1] + bytes([good[-1] ^ 1]), "damaged"),
        (safetensors.numpy.save({"w": np.ones(2)}), "other program"),
        (rewritten(version="2"), "format version 2.* Upgrade"),
        (rewritten(header=json.dumps({"class": "os.system", "fields": {}})), "not one of anyfit's"),
        (rewritten(header=json.dumps({"array": "none"})), "malformed"),
        (rewritten(stray), "point outside"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            anyfit.load(path)


@pytest.mark.parametrize(
    "path",
    sorted(Path(__file__).with_name("version_1").glob("*.safetensors")),
    ids=lambda path: path.stem,
)
def test_files_of_version_1_still_load(path):
    """These files are never rewritten. A change of layout needs a migration in `load`."""
    record = json.loads(path.with_name("answers.json").read_text())
    X, model = pd.DataFrame(record["X"], columns=list("abcd")), anyfit.load(path)
    assert_allclose(richest_answer(model)(X), record[path.stem], rtol=1e-7, atol=1e-9)
    assert list(model.feature_names_in_) == list("abcd")
