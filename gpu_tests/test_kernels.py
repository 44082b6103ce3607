"""The CUDA and Triton kernels: they compile, and they agree with their portable definitions."""

import ctypes
import importlib.util
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from anyfit._backend import (
    HOST,
    all_distances,
    cuda_sources,
    group_minima,
    k_smallest,
    keep_subnormals,
    take_in_rows,
)
from anyfit.neural.operations import ADAM_KERNEL

SOURCES = cuda_sources.SOURCES | {
    (ADAM_KERNEL.name, size): ADAM_KERNEL.source(size) for size in (4, 8)
}
FLOATS = ["f2", "f4", "f8"]


def awkward_values(shape, dtype):
    """With many ties, both zeros and both infinities."""
    rng = np.random.default_rng(0)
    values = np.where(rng.random(shape) < 0.5, rng.normal(size=shape), rng.integers(-2, 3, shape))
    values *= rng.choice([1, -1, 1e3], shape)
    if dtype in FLOATS:
        values.flat[::41], values.flat[5::307] = np.inf, -np.inf
    return values.astype(dtype)


@pytest.mark.parametrize("dtype", [*FLOATS, "i8"])
@pytest.mark.parametrize("shape", [(1, 1), (37, 5), (9, 257), (300, 1000), (2, 50_001)], ids=str)
def test_k_smallest(backend, shape, dtype):
    values = awkward_values(shape, dtype)
    for k in {1, min(shape[1], 40), shape[1] // 2 + 1, shape[1]}:
        found = backend.get(k_smallest(backend.device, backend.put(values.T.copy()).T, k))
        defined = k_smallest.portable(HOST, values, k)
        ours, theirs = (np.sort(np.take_along_axis(values, a, 1)) for a in (found, defined))
        assert_array_equal(ours, theirs)
        assert (np.diff(np.sort(found)) > 0).all()


@pytest.mark.parametrize("dtype", FLOATS)
def test_k_smallest_takes_nan_last(backend, dtype):
    values = np.array([[np.nan, np.inf, -np.nan, 3, -np.inf]], dtype)
    found = backend.get(k_smallest(backend.device, backend.put(values), 3))
    assert sorted(found[0]) == [1, 3, 4]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("size", [1, 3, 32])
def test_group_minima(backend, size, dtype):
    values = awkward_values((67, 961), dtype)
    minima = backend.get(group_minima(backend.device, backend.put(values)[:, 1:], size))
    assert_array_equal(minima, group_minima.portable(HOST, values[:, 1:], size), strict=True)


@pytest.mark.parametrize("dtype", [*FLOATS, "i8"])
def test_take_in_rows(backend, dtype):
    rng = np.random.default_rng(0)
    values, positions = rng.normal(0, 99, (67, 31)).astype(dtype), rng.integers(0, 30, (67, 50))
    taken = take_in_rows(backend.device, backend.put(values)[:, 1:], backend.put(positions)[:, ::2])
    defined = take_in_rows.portable(HOST, values[:, 1:], positions[:, ::2])
    assert_array_equal(backend.get(taken), defined, strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("p", [1, math.inf])
@pytest.mark.parametrize("shape", [(1, 1, 1), (128, 256, 3), (131, 300, 37), (300, 17, 2)], ids=str)
def test_all_distances(backend, shape, p, dtype):
    rng = np.random.default_rng(0)
    A, B = (rng.normal(size=(n, shape[2] + 1)).astype(dtype) for n in shape[:2])
    found = all_distances(backend.device, backend.put(A)[:, 1:], backend.put(B)[:, 1:], p)
    defined = all_distances.portable(HOST, A[:, 1:], B[:, 1:], p)
    assert_allclose(backend.get(found), defined, rtol=40 * np.finfo(dtype).eps, strict=True)


def test_keep_subnormals(backend):
    values = np.array([[0, 1e-45, 3e-41, 1.1754942e-38, 1.1754944e-38, 1.5, np.inf, np.nan]], "f4")
    values = np.r_[values, -values]
    kept = keep_subnormals(backend.device, backend.put(values)[:, 1:])
    assert_array_equal(backend.get(kept), keep_subnormals.portable(HOST, values[:, 1:]))
    assert backend.get(kept != 0).all()


def test_cupy_neither_sorts_nor_reduces_a_long_row_in_one_block(backend, counting):
    if backend.library != "cupy":
        pytest.skip("counts CuPy's kernels")
    values, A = backend.put(awkward_values((2, 2**20), "f4")), backend.put(np.ones((200, 300)))
    device = backend.device
    with counting() as counts:
        k_smallest(device, values, 10)
        all_distances(device, A, A, 1)
    assert (counts.sorted, counts.serial, counts.waits) == (0, 0, 0)
    assert counts.launches <= 7
    assert counts.peak_bytes < 2**21


@pytest.fixture
def nvrtc():
    spec = importlib.util.find_spec("nvidia")
    folders = spec.submodule_search_locations if spec else []
    paths = [path for folder in folders for path in Path(folder).glob("*/lib/libnvrtc.so.*")]
    if not paths:
        pytest.skip("needs nvidia-cuda-nvrtc-cu12")
    return ctypes.CDLL(paths[0])


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
@pytest.mark.parametrize("key", SOURCES, ids=str)
def test_the_cuda_source_compiles_without_a_warning(nvrtc, key, architecture):
    program, size, source = ctypes.c_void_p(), ctypes.c_size_t(), SOURCES[key].encode()
    assert nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"k.cu", 0, None, None) == 0
    options = (ctypes.c_char_p * 2)(f"-arch={architecture}".encode(), b"-ftz=true")
    status = nvrtc.nvrtcCompileProgram(program, len(options), options)
    outputs = []
    for part in ("ProgramLog", "CUBIN"):
        getattr(nvrtc, f"nvrtcGet{part}Size")(program, ctypes.byref(size))
        outputs.append(ctypes.create_string_buffer(size.value))
        getattr(nvrtc, f"nvrtcGet{part}")(program, outputs[-1])
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert (status, outputs[0].value.decode()) == (0, "")
    assert f".text.{key[0]}".encode() in outputs[1].raw


@pytest.fixture
def triton_kernels(backend):
    if backend.library != "torch":
        pytest.skip("Triton serves PyTorch")
    pytest.importorskip("triton")
    module = importlib.import_module("anyfit._backend.triton_kernels")
    module.can_launch.cache_clear()
    yield module
    module.can_launch.cache_clear()


COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from anyfit._backend.triton_kernels import TILE, distance_tile, empty_kernel

def check(kernel, types, constants, capability):
    source = ASTSource(kernel, dict(zip(kernel.arg_names, types, strict=True)), constants)
    assert triton.compile(source, GPUTarget("cuda", capability, 32)).asm["cubin"]

check(empty_kernel, ["i32"], {}, 90)
for pointer, capabilities in (("*fp32", (75, 90)), ("*fp64", (90, 75))):
    for largest, capability in zip((False, True), capabilities):
        types = [pointer] * 3 + ["i32"] * 3 + ["constexpr"] * 2
        check(distance_tile, types, {"LARGEST": largest, "TILE": TILE}, capability)
"""


def test_the_triton_kernels_compile(triton_kernels, tmp_path):
    environment = {**os.environ, "TRITON_CACHE_DIR": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", COMPILE], env=environment).returncode == 0


class Launching:
    """A kernel that raises an error, if it has one."""

    def __init__(self, error=None):
        self.error = error

    def __getitem__(self, grid):
        return self

    def __call__(self, *arguments):
        if self.error:
            raise self.error


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("no C compiler"),
        FileNotFoundError("CC names no program"),
        subprocess.CalledProcessError(1, "gcc, which finds no Python.h"),
        AssertionError("no libcuda.so"),
    ],
    ids=lambda error: type(error).__name__,
)
def test_distances_do_without_a_triton_that_cannot_run(
    backend, triton_kernels, monkeypatch, caplog, error
):
    for name in ("empty_kernel", "distance_tile"):
        monkeypatch.setattr(triton_kernels, name, Launching(error))
    X = np.random.default_rng(0).normal(size=(50, 7))
    for p, name in ((1, "cityblock"), (math.inf, "chebyshev")):
        found = all_distances(backend.device, backend.put(X), backend.put(X), p)
        assert_allclose(backend.get(found), cdist(X, X, name))
    assert caplog.text.count(repr(error)) == 1


def test_an_error_of_the_triton_kernel_itself_is_raised(backend, triton_kernels, monkeypatch):
    monkeypatch.setattr(triton_kernels, "empty_kernel", Launching())
    monkeypatch.setattr(triton_kernels, "distance_tile", Launching(RuntimeError("illegal access")))
    X = backend.put(np.ones((5, 3)))
    with pytest.raises(RuntimeError, match="illegal access"):
        all_distances(backend.device, X, X, 1)
