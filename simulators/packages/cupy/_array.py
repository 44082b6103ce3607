"""The array type, and the three kinds of kernel: elementwise, reduction and product."""

import os

import numpy as np
from cupy._ledger import ledger
from cupy.cuda.device import Device, current

from simulators import dlpack

_SCALARS = (bool, int, float, complex, np.generic)


def view(values, device):
    array = object.__new__(ndarray)
    array._values, array._device = values, device
    return array


def fresh(values, order="C"):
    """A result. CuPy's are arrays even when 0-d, and by rows whatever the operands were."""
    values = np.asarray(values, order=order)
    if values.dtype.char not in "?bBhHiIlLqQefdFD" and values.dtype.name != "bfloat16":
        raise ValueError(f"Unsupported dtype {values.dtype}")
    values = values if values.base is None else values.copy(order="K")
    ledger.allocate(values, values.nbytes)
    return view(values, current())


def operand(value):
    """Kernels take scalars and arrays of the current device: no lists, no NumPy arrays."""
    if isinstance(value, _SCALARS):
        return value
    if not isinstance(value, ndarray):
        raise TypeError(f"Unsupported type {type(value)}")
    if value._device != current():
        raise ValueError(f"The array is on device {value._device}, the current is {current()}.")
    return value._values


def launch(name, *operands):
    """Count a kernel, and give its operands as NumPy's."""
    values = [operand(value) for value in operands]
    ledger.counts.launch(name)
    if ledger.counts.by_line:
        arrays = [v for v in values if isinstance(v, np.ndarray)]
        flat = all(v.flags.c_contiguous and v.shape == arrays[0].shape for v in arrays)
        forms = ((v.dtype.char, flat or (v.ndim, v.flags.c_contiguous)) for v in arrays)
        ledger.counts.kernels.add((name, *forms))
    return values


def _flushed(value):
    # CuPy compiles with -ftz=true, so float32 subnormals are read and written as zero.
    if isinstance(value, np.ndarray) and value.dtype == np.float32:
        tiny = np.abs(value) < 2.0**-126
        return np.where(tiny, 0 * np.sign(value), value) if value[tiny].any() else value
    return value


def elementwise(function):
    def call(*operands, out=None):
        with np.errstate(all="ignore"):
            values = map(_flushed, launch(function.__name__, *operands))
            result = _flushed(np.asarray(function(*values)))
            if out is None:
                return fresh(result)
            if np.broadcast_shapes(result.shape, out.shape) != out.shape:
                raise ValueError("Out shape is mismatched")
            np.copyto(operand(out), result, casting="same_kind")
        return out

    return call


def _n_blocks(values, axis, n_out):
    """How many thread blocks share a reduction, by the rules of _reduction.pyx and CUB."""
    packed = values.flags.c_contiguous or values.flags.f_contiguous
    if values.ndim == 1 or axis is None:
        return 1024 if packed else 1
    kept = [i for i in range(values.ndim) if i != axis % values.ndim]
    adjacent = values.shape[kept[-1]] if values.strides[kept[-1]] == values.itemsize else 1
    per_block = max(min(adjacent, 32), 512 * n_out // values.size, 1)
    return -(-n_out // (1 << per_block.bit_length() - 1))


def reduction(function):
    def call(a, axis=None, dtype=None, out=None, keepdims=False):
        if not isinstance(a, ndarray) or out is not None:
            raise TypeError(f"{function.__name__} needs a cupy.ndarray, not {type(a)}")
        (values,) = launch(function.__name__, a)
        options = {} if dtype is None else {"dtype": dtype}
        with np.errstate(all="ignore"):
            result = fresh(function(values, axis=axis, keepdims=keepdims, **options))
        counted = values.size and not isinstance(axis, tuple)
        if counted and (blocks := _n_blocks(values, axis, result.size)) < 64:
            ledger.counts.serial = max(ledger.counts.serial, values.size // blocks)
        return result

    return call


def _tf32(values):
    """Ten bits of each fraction. Cutting off the rest is the worst that a card may do."""
    return (values.astype("f4", copy=False).view("i4") & -(2**13)).view("f4")


def matmul(a, b):
    if not (isinstance(a, ndarray) and isinstance(b, ndarray)):
        raise TypeError(f"Unsupported types {type(a)} and {type(b)}")
    left, right = operand(a), operand(b)
    ledger.counts.launch("matmul")
    for side in (left, right):  # cuBLAS is given a packed copy of any other operand
        if not (side.flags.c_contiguous or side.flags.f_contiguous):
            ledger.counts.launch("pack")
            ledger.counts.bytes_packed += side.nbytes
    with np.errstate(all="ignore"):
        dtype = np.result_type(left, right)
        if dtype == np.float32 and ledger.card.has_tf32 and int(os.getenv("CUPY_TF32", "0")) > 0:
            return fresh(_tf32(left) @ _tf32(right))
        if dtype == np.float16:  # summed in float32, rounded once
            return fresh((left.astype("f4") @ right.astype("f4")).astype("f2"))
        return fresh(left @ right)


def wrapped(indices, length):
    """Index arrays wrap around instead of raising. The ledger shows when they did."""
    if indices.size and length and not -length <= indices.min() <= indices.max() < length:
        ledger.counts.wrapped_indices += 1
        return indices % length
    return indices


class ndarray:
    """Has no __index__, __round__, __hash__ or __array_namespace__, as CuPy 14's has none."""

    __slots__ = ("__weakref__", "_device", "_values")
    __array_priority__ = 100
    __hash__ = None

    shape = property(lambda self: self._values.shape)
    dtype = property(lambda self: self._values.dtype)
    ndim = property(lambda self: self._values.ndim)
    size = property(lambda self: self._values.size)
    nbytes = property(lambda self: self._values.nbytes)
    itemsize = property(lambda self: self._values.itemsize)
    strides = property(lambda self: self._values.strides)
    flags = property(lambda self: self._values.flags)
    device = property(lambda self: Device(self._device))
    T = property(lambda self: view(self._values.T, self._device))
    mT = property(lambda self: view(self._values.mT, self._device))

    def get(self, stream=None, order="C"):
        if self.size:
            ledger.counts.wait(down=self.nbytes)
        return np.array(self._values, order=order)

    def astype(self, dtype, order="K", casting=None, subok=None, copy=True):
        if not copy and self.dtype == dtype:
            return self
        (values,) = launch(f"to {np.dtype(dtype)}", self)
        with np.errstate(all="ignore"):
            return fresh(values.astype(dtype, order), "K")

    def copy(self, order="C"):
        """The one operation that may read another device."""
        ledger.counts.launch("copy")
        return fresh(self._values.copy(order), "K")

    def reshape(self, *shape, order="C"):
        values = self._values.reshape(*shape, order=order)
        if values.size and not np.may_share_memory(values, self._values):
            launch("copy", self)
            return fresh(values)
        return view(values, self._device)

    def _key(self, key):
        parts = list(key) if isinstance(key, tuple) else [key]
        fancy = False
        for i, part in enumerate(parts):
            if isinstance(part, ndarray | np.ndarray | list):
                if isinstance(part, ndarray):
                    part = operand(part)
                else:
                    part = np.asarray(part)
                    ledger.counts.wait(up=part.nbytes)
                parts[i], fancy = part, True
                if part.dtype == bool:
                    ledger.counts.wait()
                elif not any(p is None or p is ... for p in parts[:i]):
                    parts[i] = wrapped(part, self.shape[i])
        return (*parts, *[...] * (not any(p is ... for p in parts))), fancy

    def __getitem__(self, key):
        key, fancy = self._key(key)
        # Even one element is a view, which keeps the whole array alive and follows its changes.
        if fancy:
            return fresh(launch("take", self)[0][key])
        return view(self._values[key], self._device)

    def __setitem__(self, key, value):
        if isinstance(value, np.ndarray | list | tuple):
            if np.ndim(value):
                raise ValueError("non-scalar numpy.ndarray cannot be used for fill")
            value = value[()]
        target, value = launch("assign", self, value)
        with np.errstate(all="ignore"):
            target[self._key(key)[0]] = value

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use `.get()`.")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        if method != "__call__" or options:
            return NotImplemented
        return (matmul if ufunc is np.matmul else elementwise(ufunc))(*inputs)

    def __array_function__(self, function, types, args, options):
        import cupy

        ours = getattr(cupy, function.__name__, function)
        return NotImplemented if ours is function else ours(*args, **options)

    def __dlpack_device__(self):
        return dlpack.CUDA, self._device

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if dl_device == (dlpack.CPU, 0):
            return self.get().__dlpack__(max_version=max_version)
        return dlpack.Capsule(self._values, self._device)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __reduce__(self):
        return fresh, (self.get(order="A"), "K")  # comes back on the current device

    def __deepcopy__(self, memo):
        with self.device:
            return self.copy()

    def __len__(self):
        return len(self._values)

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __repr__(self):
        return repr(self.get())

    def __format__(self, spec):
        return format(self.get(), spec)

    __matmul__ = matmul

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()


def _add_methods():
    arithmetic = {
        "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide,
        "floordiv": np.floor_divide, "mod": np.remainder, "pow": np.power,
        "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor,
        "lshift": np.left_shift, "rshift": np.right_shift,
    }  # fmt: skip
    plain = {
        "lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal,
        "eq": np.equal, "ne": np.not_equal, "neg": np.negative, "abs": np.abs, "invert": np.invert,
    }  # fmt: skip
    for name, function in (arithmetic | plain).items():
        setattr(ndarray, f"__{name}__", elementwise(function))
    for name, function in arithmetic.items():
        call = elementwise(function)
        setattr(ndarray, f"__r{name}__", lambda a, b, call=call: call(b, a))
        setattr(ndarray, f"__i{name}__", lambda a, b, call=call: call(a, b, out=a))
    for name in ("sum", "mean", "max", "min", "argmax", "argmin", "any", "all"):
        setattr(ndarray, name, reduction(getattr(np, name)))


_add_methods()
