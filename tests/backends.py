"""The array libraries under test, behind one small interface."""

import functools
import importlib.util
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
import scipy.sparse

import simulators
from anyfit._backend import device_of

NAMES = ("numpy", "strict", "torch", "torch-cuda", "cupy")


@dataclass
class Backend:
    name: str
    library: str
    device_name: Any
    #: A NumPy array as one of this library, with its dtype.
    convert: Any
    #: The reverse.
    revert: Any
    #: A SciPy CSR matrix as this library's.
    sparse: Any

    @property
    def simulated(self):
        return self.name in simulators.installed

    def put(self, values):
        return self.convert(np.asarray(values))

    def owns(self, array):
        probe = self.put([0.0])
        scalar = self.name == "numpy" and isinstance(array, np.generic)
        return scalar or (type(array) is type(probe) and array.device == probe.device)

    def get(self, array):
        """Fails unless the array is of this library and on its device."""
        assert self.owns(array), f"{type(array)} is not an array of {self.name}"
        return self.revert(array)

    @property
    def device(self):
        return device_of(self.put([0.0]))

    def fit(self, model, *arrays, **named):
        named = {name: self.put(array) for name, array in named.items()}
        return model.fit(*map(self.put, arrays), **named)

    def call(self, method, X, **options):
        return self.get(method(self.put(X), **options))

    def predict(self, model, X, y, query=None, **named):
        return self.call(self.fit(model, X, y, **named).predict, X if query is None else query)


@functools.cache
def real_gpu(name):
    """The model of the card that a GPU backend finds, or None."""
    library = name.removesuffix("-cuda")
    if name in simulators.installed or not importlib.util.find_spec(library):
        return None
    module = importlib.import_module(library)
    if library == "torch":
        return module.cuda.get_device_name() if module.cuda.is_available() else None
    if not module.is_available():
        return None
    return module.cuda.runtime.getDeviceProperties(0)["name"].decode()


def make_backend(name):
    if name in simulators.BACKENDS and not (name in simulators.installed or real_gpu(name)):
        pytest.fail(f"{name} finds no GPU. Install it, or try --simulate.", pytrace=False)
    if name == "numpy":
        return Backend(name, name, None, lambda a: a, np.asarray, scipy.sparse.csr_array)
    if name == "strict":
        xp = pytest.importorskip("array_api_strict")
        # NumPy cannot read an array on this device, nor mix it with one on the default device.
        device = xp.Device("device1")
        return Backend(
            name,
            "array_api_strict",
            device,
            lambda a: xp.asarray(a, device=device),
            np.from_dlpack,
            lambda _: pytest.skip("array-api-strict has no sparse matrices"),
        )
    if name == "cupy":
        import cupy
        from cupyx.scipy.sparse import csr_matrix

        def to_cupyx(matrix):
            return csr_matrix(scipy.sparse.csr_matrix(matrix, dtype=np.result_type(matrix, "f4")))

        return Backend(name, name, 0, cupy.asarray, cupy.asnumpy, to_cupyx)

    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    torch.set_num_threads(1)  # the tests run in several processes, on small tensors
    device = "cuda:0" if name == "torch-cuda" else "cpu"

    def convert(array):
        return torch.from_numpy(array.copy(order="K")).to(device)

    def to_torch(matrix):
        matrix = scipy.sparse.csr_array(matrix).sorted_indices()
        parts = map(convert, (matrix.indptr, matrix.indices, matrix.data))
        return torch.sparse_csr_tensor(*parts, matrix.shape, check_invariants=True)

    return Backend(name, "torch", device, convert, lambda a: a.numpy(force=True), to_torch)
