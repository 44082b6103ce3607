"""The names of devices, the layouts of tensors, and floats of 16 bits or fewer."""

import warnings

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.pipeline import make_pipeline

import anyfit
from anyfit._backend import to_host
from tests.cases import OTHERS, SUPERVISED, WEIGHTED, clusters, each, is_tree, richest_answer, task
from tests.optional import needs, optional

ml_dtypes, jax = optional("ml_dtypes"), optional("jax")


@pytest.fixture
def line():
    return anyfit.Ridge().fit([[0], [1]], [1, 3])


def only_pytorch(backend):
    if backend.library != "torch":
        pytest.skip("only PyTorch has them")
    return pytest.importorskip("torch")


def test_every_spelling_of_a_device(backend, line):
    if backend.name == "strict":
        pytest.skip("its devices have no names")
    own, on_gpu = backend.put([0.0]).device, backend.name in ("torch-cuda", "cupy")
    for name in [
        own,
        *([0, np.int64(0), "0", "cuda", "cuda:0", "gpu", "GPU:0"] if on_gpu else ["cpu", None]),
    ]:
        assert backend.owns(line.to(backend.library, name).coef_), name


@pytest.mark.parametrize(
    "name", [-1, 99, True, 0.5, "", "cuda:99", "cuda:x", "abacus", "meta"], ids=repr
)
def test_any_other_device_is_an_error(backend, line, name):
    if backend.name == "strict":
        pytest.skip("its devices have no names")
    with pytest.raises(ValueError, match=r"has no device|device must be"):
        line.to(backend.library, name)


def test_a_number_is_never_the_cpu(backend, line):
    if only_pytorch(backend).cuda.is_available():
        assert line.to("torch", 0).coef_.is_cuda
    else:
        with pytest.raises(ValueError, match="finds 0 CUDA"):
            line.to("torch", 0)


LAYOUTS = {
    "coo": lambda X: X.to_sparse_coo(),
    "uncoalesced": lambda X: (X / 2).to_sparse_coo() + (X / 2).flip(0).flip(0).to_sparse_coo(),
    "csc": lambda X: X.to_sparse_csc(),
    "bsr": lambda X: X.to_sparse_bsr((3, 2)),
    "bsc": lambda X: X.to_sparse_bsc((5, 2)),
    "hybrid": lambda X: X.to_sparse(1),
    "bfloat16": lambda X: X.bfloat16().to_sparse_coo(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.filterwarnings("ignore:Sparse .* tensor support:UserWarning")
def test_every_sparse_layout(backend, layout):
    only_pytorch(backend)
    X, y = clusters()
    X[X < 3], X[4] = 0, 0
    A, model = LAYOUTS[layout](backend.put(X)), anyfit.MultinomialNB()
    expected = clone(model).fit(X, y).predict_proba(X)
    assert_allclose(backend.get(model.fit(A, y).predict_proba(A)), expected, atol=1e-5)
    assert_array_equal(anyfit.cross_val_score(model, A, y), anyfit.cross_val_score(model, X, y))


def test_tensors_that_are_no_matrix_are_refused(backend):
    torch, (X, y) = only_pytorch(backend), clusters()
    A = backend.put(X)
    for batched in (
        torch.stack([A, A]).to_sparse_csr(),
        A[:, :, None].to_sparse(2),
        A[0].to_sparse(),
    ):
        with pytest.raises(ValueError, match="must have two dimensions"):
            anyfit.MultinomialNB().fit(batched, y)
    if backend.name == "torch":
        with warnings.catch_warnings(action="ignore"):
            odd = {
                "nested": torch.nested.nested_tensor([A[0], A[1, :2]], layout=torch.jagged),
                "quantized": torch.quantize_per_tensor(A.float(), 1.0, 0, torch.qint8),
                "meta": A.to("meta"),
            }
        for kind, tensor in odd.items():
            with pytest.raises(TypeError, match=f"A {kind} tensor cannot be read"):
                anyfit.MultinomialNB().fit(tensor, y)


def small_floats(backend):
    """Functions that put whole numbers up to 16 in each short float type of the backend."""
    names = ["bfloat16", "float8_e4m3fn"]
    if backend.library == "torch":
        torch = only_pytorch(backend)
        return [lambda a, name=name: backend.put(a).to(getattr(torch, name)) for name in names]
    if backend.name == "strict":
        pytest.skip("the standard has none")
    dtypes = [getattr(ml_dtypes, name) for name in names]
    if backend.name == "cupy":
        return [lambda a: backend.put(a.astype(dtypes[0]))]
    return [lambda a, dtype=dtype: a.astype(dtype) for dtype in dtypes]


@needs("ml_dtypes")
@each(SUPERVISED + OTHERS)
def test_short_floats_are_computed_in_float32(backend, model):
    options = {"sample_weight": 1 + np.arange(45) % 2} if model in WEIGHTED else {}
    model, X, y = task(model)
    X, y = X.astype("f4"), (y if is_classifier(model) else X[:, 0] + X[:, 3]).astype("f4")
    expected = backend.call(richest_answer(backend.fit(model, X, y, **options)), X)
    for put in small_floats(backend):
        model.fit(put(X), put(y), **{name: put(value) for name, value in options.items()})
        answer = backend.get(richest_answer(model)(put(X)))
        assert answer.dtype == expected.dtype
        assert_allclose(answer, expected, 1e-5, 1e-5)


@needs("ml_dtypes")
@each(
    [
        anyfit.Ridge(),
        anyfit.GaussianNB(),
        anyfit.KNeighborsClassifier(),
        anyfit.DecisionTreeRegressor(),
    ]
)
def test_nan_is_found_in_short_floats(backend, model):
    model, X, y = task(model)
    for put in small_floats(backend):
        for name, data in {"X": X, "y": y % 3, "sample_weight": np.ones(45)}.items():
            if (name == "X" and is_tree(model)) or (
                name == "sample_weight" and hasattr(model, "kneighbors")
            ):
                continue
            spoiled = data.astype("f4")
            spoiled[3, ...] = np.nan
            with pytest.raises(ValueError, match=f"{name} contains NaN"):
                model.fit(**{"X": put(X), "y": put(y % 3), name: put(spoiled)})
        assert anyfit.train_test_split(put(X))[0].dtype == put(X).dtype


@needs("jax")
@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e5m2", "int4"])
def test_short_types_of_jax(dtype):
    X, y = np.arange(8.0).reshape(4, 2) ** 2 % 5, np.array([0.0, 1, 2, 4])
    A, b = (jax.numpy.asarray(part).astype(dtype) for part in (X, y))
    predicted = anyfit.Ridge().fit(A, b, b).predict(A)
    assert isinstance(predicted, jax.Array)
    assert_allclose(predicted, anyfit.Ridge().fit(X, y, y).predict(X), 1e-5)


@needs("pandas", "polars")
@pytest.mark.parametrize("container", ["pandas", "polars"])
@each([anyfit.StandardScaler(), anyfit.PolynomialFeatures(), anyfit.TableEncoder()])
def test_a_frame_is_made_of_any_array(backend, model, container):
    model, X, y = task(model)
    A, expected = backend.put(X), clone(model).fit_transform(X)
    with sklearn.config_context(transform_output=container):
        frames = [model.fit_transform(A)]
    frames += [model.set_output(transform=container).fit_transform(A), model.transform(A)]
    for frame in frames:
        assert type(frame).__module__.startswith(container)
        assert list(frame.columns) == model.get_feature_names_out().tolist()
        assert frame.to_numpy().dtype == np.float64
        assert_allclose(frame.to_numpy(), expected, atol=1e-12)
    assert_array_equal(
        to_host(make_pipeline(model, anyfit.GaussianNB()).fit(A, y > 30).classes_), [False, True]
    )
    if hasattr(model, "inverse_transform"):
        assert_allclose(backend.call(model.inverse_transform, expected), X, atol=1e-12)
