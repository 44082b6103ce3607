"""What a kernel is, and how kernels combine."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from anyfit._backend import Array, Device, diagonal_matrix, dot
from anyfit._inputs.arrays import read_floats, read_host_floats
from anyfit._inputs.blocks import equal_spans
from anyfit._inputs.features import read_features

# A diagonal is read off square tiles of this size.
_TILE = 128

#: From weights W to what `Kernel.gradients` gives for them.
Pullback = Callable[[Array], list[Array]]


@dataclass(frozen=True)
class Kernel:
    """A similarity of rows. Calling one gives its matrix; `+` and `*` make new ones.

    A subclass defines `between`. To have a Gaussian process learn some of its positive fields, it
    names them in `learned` and defines `gradients`.

    Examples
    --------
    >>> (2 * RBF(1.0) + Linear())([[0.0], [1.0]]).round(3)
    array([[2.   , 1.213],
           [1.213, 3.   ]])
    """

    learned: ClassVar[tuple[str, ...]] = ()
    same_variance_everywhere: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for name in self.learned:
            values = read_host_floats(getattr(self, name), name)
            if values.ndim > (name == "length_scale") or values.size == 0 or values.min() <= 0:
                raise ValueError(f"{name} must be a positive number, not {getattr(self, name)!r}.")
            object.__setattr__(self, name, tuple(values.tolist()) if values.ndim else float(values))

    def __call__(self, A: Any, B: Any = None) -> Array:
        """The kernel of each row of A with each row of B, or of A, in the kind of array A is."""
        features = read_features(A)
        device = features.user_device.compute_device
        with device.active():
            left = device.float64(read_floats(A, "A", device))
            right = left if B is None else device.float64(read_floats(B, "B", device))
            if right.ndim != 2 or right.shape[1] != left.shape[1]:
                raise ValueError(f"B must be a matrix with {left.shape[1]} columns, as A is.")
            matrix = self.matrix(device, left, right, left[0, :])
            return features.user_device.put(
                device.copy(device.cast(matrix, features.dtype_in(device)))
            )

    def __add__(self, other: "Kernel | float") -> "Kernel":
        return Sum(self, _as_kernel(other))

    def __radd__(self, other: float) -> "Kernel":
        return Sum(_as_kernel(other), self)

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        return Product(self, _as_kernel(other))

    def __rmul__(self, other: float) -> "Kernel":
        return Product(_as_kernel(other), self)

    def prepare(self, device: Device, X: Array, centre: Array) -> Array:
        """Rows in the form that `between` takes. `centre` is a point among the data."""
        return X

    def width(self, n_columns: int) -> int:
        """The number of columns that `prepare` gives."""
        return n_columns

    def between(self, device: Device, A: Array, B: Array) -> Array:
        """The kernel's matrix, from prepared rows. The caller does not write into it."""
        raise NotImplementedError

    def between_stacks(self, device: Device, A: Array, B: Array) -> Array:
        """`between` for each pair of matrices from two stacks."""
        if A.shape[0] == 1:
            return self.between(device, A[0, ...], B[0, ...])[None, ...]
        if all(leaf._built_in and leaf._broadcasts for leaf in self.leaves()):
            return self.between(device, A, B)
        xp = device.xp
        pairs = zip(xp.unstack(A), xp.unstack(B), strict=True)
        return xp.stack([self.between(device, a, b) for a, b in pairs])

    @property
    def _built_in(self) -> bool:
        """A user's subclass is asked only for what the class's docstring names."""
        return self.__module__.startswith("anyfit.")

    @property
    def _broadcasts(self) -> bool:
        return True

    def checked(self, device: Device, prepared: Array) -> "Kernel":
        """This kernel, for matrices that have only rows of `prepared` on one side.

        The rows are examined here, once, so that `between` need not wait for the device each time.
        """
        return self

    def matrix(self, device: Device, A: Array, B: Array, centre: Array) -> Array:
        return self.between(
            device, self.prepare(device, A, centre), self.prepare(device, B, centre)
        )

    def gradients(self, device: Device, A: Array, B: Array, centre: Array, W: Array) -> list[Array]:
        """sum(W * dK / d log p) for each learned field p, where K = matrix(A, B)."""
        return []

    def vjp(self, device: Device, A: Array, B: Array, centre: Array) -> tuple[Array, Pullback]:
        """`matrix`, and `gradients` as a function of W that reuses its work."""
        return self.matrix(device, A, B, centre), partial(self.gradients, device, A, B, centre)

    def gradient_vector(self, device: Device, A: Array, B: Array, centre: Array, W: Array) -> Array:
        """`gradients`, in the order of `log_parameters`."""
        parts = [device.xp.reshape(part, (-1,)) for part in self.gradients(device, A, B, centre, W)]
        return device.xp.concat([device.full(0, 0.0), *parts])

    def diagonal(self, device: Device, prepared: Array) -> Array:
        """The kernel of each prepared row with itself."""
        if self._is_level():
            first = prepared[:1, :]
            return device.full(prepared.shape[0], 0.0) + self.between(device, first, first)[0, :]
        tiles = (prepared[span, :] for span in equal_spans(prepared.shape[0], _TILE))
        return device.xp.concat(
            [device.xp.linalg.diagonal(self.between(device, A, A)) for A in tiles]
        )

    def diagonal_gradient(self, device: Device, X: Array, centre: Array, weights: Array) -> Array:
        """The gradient of `weights @ diagonal`."""
        if self._is_level():
            X, weights = X[:1, :], device.xp.sum(weights, keepdims=True)
        return sum(
            self.gradient_vector(
                device, X[span, :], X[span, :], centre, diagonal_matrix(device, weights[span])
            )
            for span in equal_spans(X.shape[0], _TILE)
        )

    def _is_level(self) -> bool:
        return all(leaf.same_variance_everywhere for leaf in self.leaves())

    def magnitude(self, device: Device, prepared: Array) -> float:
        """The size of the largest terms in an entry, which sets its rounding error."""
        return np.inf

    def leaves(self) -> Iterator["Kernel"]:
        yield self

    def mapped(self, change: Callable[[Any], "Kernel"]) -> "Kernel":
        """The same sums and products, of changed leaves."""
        return change(self)

    def log_parameters(self) -> Array:
        """The logarithms of all learned values, as one vector."""
        values = [getattr(leaf, name) for leaf in self.leaves() for name in leaf.learned]
        return np.log(np.hstack([[], *values]))

    def with_log_parameters(self, logs: Array) -> "Kernel":
        values = iter(np.exp(logs).tolist())

        def refill(leaf: Self) -> "Kernel":
            def like(old: Any) -> Any:
                return tuple(next(values) for _ in old) if isinstance(old, tuple) else next(values)

            return replace(leaf, **{name: like(getattr(leaf, name)) for name in leaf.learned})

        return self.mapped(refill)


def _as_kernel(value: Any) -> Kernel:
    if isinstance(value, Real):
        return Constant(float(value))
    if not isinstance(value, Kernel):
        raise TypeError(f"A kernel combines with a kernel or a number, not with {value!r:.40}.")
    return value


@dataclass(frozen=True)
class Constant(Kernel):
    """k(a, b) = value. As a factor it sets a variance, and a plain number stands for it.

    Examples
    --------
    >>> Constant(3.0)([[0], [1]], [[5]])
    array([[3.],
           [3.]])
    """

    value: float = 1.0
    learned = ("value",)
    same_variance_everywhere = True

    def prepare(self, device: Device, X: Array, centre: Array) -> Array:
        return X[:, :1]

    def width(self, n_columns: int) -> int:
        return 1

    def between(self, device: Device, A: Array, B: Array) -> Array:
        value = device.full((1, 1), self.value, A.dtype)
        return device.xp.broadcast_to(value, (*A.shape[:-1], B.shape[-2]))

    def gradients(self, device: Device, A: Array, B: Array, centre: Array, W: Array) -> list[Array]:
        return [self.value * device.xp.sum(W)]

    def magnitude(self, device: Device, prepared: Array) -> float:
        return self.value


@dataclass(frozen=True)
class _Pair(Kernel):
    """Prepared rows are the two kernels' side by side."""

    left: Kernel
    right: Kernel

    def prepare(self, device: Device, X: Array, centre: Array) -> Array:
        parts = [kernel.prepare(device, X, centre) for kernel in (self.left, self.right)]
        return device.xp.concat(parts, axis=1)

    def width(self, n_columns: int) -> int:
        return self.left.width(n_columns) + self.right.width(n_columns)

    def _halves(self, prepared: Array) -> tuple[Array, Array]:
        # Every width is linear in the number of columns, which gives that number back.
        slope = self.width(1) - self.width(0)
        cut = self.left.width((prepared.shape[-1] - self.width(0)) // (slope or 1))
        return prepared[..., :cut], prepared[..., cut:]

    def _both(self, device: Device, A: Array, B: Array) -> tuple[Array, Array]:
        (a, other_a), (b, other_b) = self._halves(A), self._halves(B)
        return self.left.between(device, a, b), self.right.between(device, other_a, other_b)

    def checked(self, device: Device, prepared: Array) -> Kernel:
        first, second = self._halves(prepared)
        return type(self)(self.left.checked(device, first), self.right.checked(device, second))

    def _magnitudes(self, device: Device, prepared: Array) -> tuple[float, float]:
        first, second = self._halves(prepared)
        return self.left.magnitude(device, first), self.right.magnitude(device, second)

    def leaves(self) -> Iterator[Kernel]:
        yield from self.left.leaves()
        yield from self.right.leaves()

    def mapped(self, change: Callable[[Any], Kernel]) -> Kernel:
        return type(self)(self.left.mapped(change), self.right.mapped(change))


class Sum(_Pair):
    def __repr__(self) -> str:
        return f"{self.left!r} + {self.right!r}"

    def between(self, device: Device, A: Array, B: Array) -> Array:
        left, right = self._both(device, A, B)
        return left + right

    def gradients(self, device: Device, A: Array, B: Array, centre: Array, W: Array) -> list[Array]:
        return [g for k in (self.left, self.right) for g in k.gradients(device, A, B, centre, W)]

    def vjp(self, device: Device, A: Array, B: Array, centre: Array) -> tuple[Array, Pullback]:
        (left, first), (right, second) = (
            k.vjp(device, A, B, centre) for k in (self.left, self.right)
        )
        return left + right, lambda W: first(W) + second(W)

    def magnitude(self, device: Device, prepared: Array) -> float:
        return sum(self._magnitudes(device, prepared))


class Product(_Pair):
    def __repr__(self) -> str:
        factors = (self.left, self.right)
        return " * ".join(f"({k!r})" if isinstance(k, Sum) else repr(k) for k in factors)

    def between(self, device: Device, A: Array, B: Array) -> Array:
        left, right = self._both(device, A, B)
        return left * right

    def gradients(self, device: Device, A: Array, B: Array, centre: Array, W: Array) -> list[Array]:
        return self.vjp(device, A, B, centre)[1](W)

    def vjp(self, device: Device, A: Array, B: Array, centre: Array) -> tuple[Array, Pullback]:
        right, second = self.right.vjp(device, A, B, centre)
        if type(self.left) is Constant:
            value = self.left.value

            def pullback(W: Array) -> list[Array]:
                W = value * W
                return [dot(device, W, right), *second(W)]

            return value * right, pullback
        left, first = self.left.vjp(device, A, B, centre)
        return left * right, lambda W: first(W * right) + second(W * left)

    def magnitude(self, device: Device, prepared: Array) -> float:
        left, right = self._magnitudes(device, prepared)
        return left * right
