"""The life of a model: checked parameters, an all-or-nothing fit, and queries of any kind."""

import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from anyfit._backend import (
    HOST,
    Array,
    Cost,
    Device,
    Sparse,
    chunks,
    device_named,
    is_chunked,
    to_host,
)
from anyfit._base import rules
from anyfit._base.moving import is_numeric, moved
from anyfit._inputs.arrays import Numbers, read_floats
from anyfit._inputs.chunked import ChunkedRows, chunk_features
from anyfit._inputs.features import as_rows, read_features
from anyfit._inputs.rows import Rows
from anyfit._inputs.targets import read_weights


class Model(BaseEstimator):
    """A subclass gives its parameters, `_fit(rows)`, and a function of a block of query rows.

    Private state lives on `_device`, where the arithmetic is done. Public arrays, whose names end
    in an underscore, are moved to `_user_device`, where the user keeps `X`. That may round them,
    so a query reads them through `_exact`.
    """

    #: Rules for the parameters that `rules.SHARED` lacks or that differ from it.
    _rules: ClassVar[Mapping[str, rules.Rule]] = {}
    _accepts_sparse: ClassVar[bool] = False
    #: Whether the model only compares values, and so takes NaN and every bit of an integer.
    _reads_exactly: ClassVar[bool] = False
    #: Whether it is fitted and kept on the host, and goes to each query's device to predict.
    _lives_on_host: ClassVar[bool] = False
    #: Whether its own checks refuse every X with NaN or infinity, which spares a pass over X.
    _notices_nan: ClassVar[bool] = False
    _keeps_weightless_rows: ClassVar[bool] = False
    #: The parameters across which a search can share work, and what is shared: see `sweep`.
    _sweeps: ClassVar[Mapping[str, Callable[[Any], Any]]] = {}
    _carry: dict[str, Any] | None = None
    #: Set only during a fit that has left the user's GPU for the host.
    _fit_device: Device | None = None
    #: For each public array that may have been rounded: the one that is shown, and its original.
    _originals: Mapping[str, tuple[Array, Array]] = MappingProxyType({})

    _user_device: Device
    _columns: tuple[Any, ...] | None
    _fitted_names: tuple[str, ...] = ()
    n_features_in_: int

    def _fit(self, rows: Rows) -> None:
        """Set the fitted attributes."""
        raise NotImplementedError

    def _partial_fit(self, rows: Rows) -> None:
        """Update the fitted attributes, if any, by replacing them: the old model shares them."""
        self._fit(rows)

    def _with_targets(self, rows: Rows, y: Any, **options: Any) -> Rows:
        """The rows with their targets, for a model that has any."""
        return rows

    def _keep(self, arguments: Mapping[str, Any]) -> None:
        """Store a constructor's `locals()`, where it has too many parameters to list twice."""
        for name, value in arguments.items():
            if value is not self and name != "__class__":
                setattr(self, name, value)

    def _with_chunked_targets(self, rows: ChunkedRows, y: Any, **options: Any) -> Rows:
        """The same for a Dask array, whose chunks hold y as the user gave it."""
        return rows.each_part(lambda part: replace(part, y=None))

    @property
    def _fits_in_parts(self) -> bool:
        """Whether `_fit` needs only statistics that merge, and so takes data larger than memory."""
        return False

    def _fits_on_host(self, n_rows: int, n_columns: int) -> bool:
        """Whether to copy rows from their GPU, because launches would outweigh the work."""
        size = 4 * n_rows * n_columns
        return self._device.host_is_quicker(Cost(launches=100, bytes=4 * size, waits=6), size)

    def _updates_on_host(self, n_rows: int, n_columns: int) -> bool:
        """The same for `partial_fit`."""
        return self._fits_on_host(n_rows, n_columns)

    @property
    def _device(self) -> Device:
        return self._fit_device or self._user_device.compute_device

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self._fitted_names)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._accepts_sparse
        tags.input_tags.allow_nan = self._reads_exactly
        return tags

    def to(self, library: str, device: Any = None) -> Self:
        """A copy of the fitted model in another library or on another device.

        Parameters
        ----------
        library : {"numpy", "torch", "cupy", "jax"}
        device : optional
            A GPU's number, a name such as "cuda", "cuda:1" or "mps", or a library's own device.
            By default the CPU for PyTorch, the current GPU for CuPy, and JAX's default device.
        """
        self._require_fitted()
        return self._moved_to(device_named(library, device))

    def _moved_to(self, user_device: Device) -> Self:
        user_device, twin = HOST if self._lives_on_host else user_device, self._twin()
        with user_device.compute_device.active():
            for name in self._fitted_names:
                setattr(twin, name, moved(getattr(twin, name), user_device))
            twin._publish()
        return twin

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self._fitted_names and not self._user_device.unpickles_in_place():
            self.__dict__ = self._moved_to(self._user_device).__dict__

    # Fitting

    def _train(
        self, X: Any, y: Any, sample_weight: Any = None, *, partial: bool = False, **options: Any
    ) -> Self:
        """Fit a twin and adopt its state in one step, so that a failure changes nothing."""
        unfitted = vars(self).keys() - set(self._fitted_names)
        draft, rows = self._draft(X, y, sample_weight, partial, options)
        with rows.device.active():
            try:
                (draft._partial_fit if partial else draft._fit)(rows)
            except ValueError:
                if self._notices_nan:
                    rows.require_finite()  # which names the column
                raise
            left_gpu = draft.__dict__.pop("_fit_device", None)
            draft._fitted_names = tuple(sorted({*vars(draft), "_fitted_names"} - unfitted))
            if left_gpu:
                draft = draft._moved_to(draft._user_device)
            else:
                draft._publish()
        self.__dict__ = draft.__dict__
        return self

    def _draft(
        self, X: Any, y: Any, sample_weight: Any, partial: bool, options: dict[str, Any]
    ) -> tuple[Self, Rows]:
        """A twin to fit, and its checked rows."""
        self._check_parameters()
        resume = partial and bool(self._fitted_names)
        if chunked := is_chunked(X):
            self._require_fit_in_parts()
        features = self._read(chunk_features(X).values if chunked else X, fitted=resume)
        draft = self._twin(without=() if resume else self._fitted_names)
        if not resume:
            draft._describe(features)
        leaves_gpu = draft._updates_on_host if partial else draft._fits_on_host
        if not (chunked or draft._device.on_host) and leaves_gpu(*_size_of(features)):
            user_device, draft = draft._user_device, draft._moved_to(HOST) if resume else draft
            draft._user_device, draft._fit_device = user_device, HOST
        device = draft._device
        with device.active():
            if chunked:
                rows = draft._with_chunked_targets(
                    ChunkedRows.of(X, y, sample_weight), y, **options
                )
            else:
                rows = as_rows(features, device, self._reads_exactly)
                weight = read_weights(sample_weight, rows.n_rows, device)
                rows = replace(rows, weight=weight, sample_weight=weight)
                rows = draft._with_targets(rows, y, **options)
            rows = rows if self._fits_in_parts else replace(rows, resident=True)
            rows = rows if self._keeps_weightless_rows else rows.weighty()
            if not (self._notices_nan and rows.resident):
                rows.require_finite()
        return draft, rows

    def _require_fit_in_parts(self) -> None:
        if not self._fits_in_parts:
            raise TypeError(
                f"{type(self).__name__} cannot be fitted on a Dask array with these settings. "
                "LinearRegression, Ridge, LogisticRegression, SoftmaxRegression, LinearSVC, "
                "LinearSVM (with no learning_rate), the naive Bayes models, the neighbour models "
                "(with a named metric) and StandardScaler can. Or call X.compute(), if it fits."
            )

    def _delayed_answers(
        self, answer: Callable[[Any, Any], Any], blocks: list[Any], *_: Any, **__: Any
    ) -> list[Any]:
        """`answer(model, chunk)` for each delayed chunk, by the model as it is now."""
        return chunks().mapped(functools.partial(answer, self._twin()), blocks)

    def _carried(self, key: str, make: Callable[[], Any]) -> Any:
        """`make()`, or what it gave an earlier model of the same sweep."""
        if self._carry is None:
            return make()
        if key not in self._carry:
            self._carry[key] = make()
        return self._carry[key]

    def _adopt(self, state: Mapping[str, Any]) -> Self:
        """Replace the fitted state in one step, for a model that leaves reading X to others."""
        draft = self._twin(without=self._fitted_names)
        draft.__dict__ |= {**state, "_fitted_names": (*state, "_fitted_names")}
        draft._publish()
        self.__dict__ = draft.__dict__
        return self

    def _check_parameters(self) -> None:
        for name, rule in self._parameter_rules():
            rule.check(name, getattr(self, name))

    @classmethod
    @functools.cache
    def _get_param_names(cls) -> list[str]:
        """Reading the signature would be most of the cost of `clone`."""
        return super()._get_param_names()

    @classmethod
    @functools.cache
    def _parameter_rules(cls) -> list[tuple[str, rules.Rule]]:
        known = {**rules.SHARED, **cls._rules}
        # A user's subclass may add parameters, or fix some of ours.
        return [(name, known[name]) for name in cls._get_param_names() if name in known]

    def _twin(self, without: tuple[str, ...] = ()) -> Self:
        """A shallow copy, whose public arrays are not rounded."""
        twin, without = object.__new__(type(self)), (*without, "_originals")
        state = vars(self) | {name: self._unrounded(name) for name in self._originals}
        twin.__dict__ = {k: v for k, v in state.items() if k not in without}
        return twin

    def _describe(self, features: Numbers) -> None:
        self._user_device = HOST if self._lives_on_host else features.user_device
        self._columns = features.columns
        self.__dict__ |= describing(features.values.shape[1], features.columns)

    def _publish(self) -> None:
        """Put the public arrays where the user keeps theirs."""
        for name in self._fitted_names:
            if name.endswith("_") and is_numeric(value := getattr(self, name)):
                setattr(self, name, shown := self._user_device.put(value))
                if self._user_device.may_round:
                    self._originals = {**self._originals, name: (shown, to_host(value))}

    def _unrounded(self, name: str) -> Any:
        value = getattr(self, name)
        shown, original = self._originals.get(name, (None, None))
        return original if value is shown else value  # the user may have assigned another

    def _exact(self, name: str) -> Array:
        """A public array with all its digits, on the device that computes."""
        return self._device.put(self._unrounded(name))

    # Queries

    def _require_fitted(self) -> None:
        if not self._fitted_names:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _read(self, X: Any, *, fitted: bool) -> Numbers:
        name = type(self).__name__
        features = read_features(X, self._columns if fitted else None)
        if isinstance(features.values, Sparse) and not self._accepts_sparse:
            raise TypeError(f"X is sparse, and {name} needs dense data. Make X dense first.")
        if fitted and (width := features.values.shape[1]) != self.n_features_in_:
            raise ValueError(
                f"X has {width} features, but {name} is expecting {self.n_features_in_} features "
                "as input."
            )
        return features

    @contextmanager
    def _query(self, X: Any) -> Iterator[tuple[Rows, Device]]:
        """The query's rows on the model's device, and the device on which to answer."""
        self._require_fitted()

        def read() -> tuple[Rows, Device]:
            features = self._read(X, fitted=True)
            device = features.user_device.compute_device if self._lives_on_host else self._device
            with device.active():
                return as_rows(features, device, self._reads_exactly), features.user_device

        swept = self._carry is not None and X is self._carry["query"]
        rows, user_device = self._carried("query rows", read) if swept else read()
        with rows.device.active():
            yield rows, user_device

    def _call(self, name: str, function: Any, shape: tuple[int, ...], *arrays: Array) -> Array:
        """A user's function, given arrays of the user's own kind, with its result checked."""
        with self._user_device.active():
            result = function(*map(self._user_device.put, arrays))
        result = read_floats(result, f"The result of the {name} function", self._device)
        if tuple(result.shape) != shape:
            given = " and ".join(str(tuple(array.shape)) for array in arrays)
            raise ValueError(
                f"The {name} function is given whole blocks, here of shape {given}, and must "
                f"return shape {shape}, not {tuple(result.shape)}."
            )
        return self._device.float64(result)

    def _promoted(self, dtype: Any, array: Array) -> Any:
        """The wider of a dtype and an array's."""
        return dtype if dtype == array.dtype else self._device.xp.float64


def _size_of(features: Numbers) -> tuple[int, int]:
    """The rows and the columns; for a sparse matrix, the columns of a dense one as costly."""
    X = features.values
    n_rows, n_columns = X.shape
    if isinstance(X, Sparse):
        n_columns = 1 + 4 * (X.values.shape[0] + n_columns) // n_rows
    return n_rows, n_columns


def describing(n_columns: int, names: tuple[Any, ...] | None) -> dict[str, Any]:
    """scikit-learn's attributes for the columns of X."""
    if names and all(isinstance(name, str) for name in names):
        return {"n_features_in_": n_columns, "feature_names_in_": np.array(names, dtype=object)}
    return {"n_features_in_": n_columns}


def described_by(model: Any) -> dict[str, Any]:
    """What a fitted model knows of its columns, for one that wraps it."""
    names = ("n_features_in_", "feature_names_in_")
    return {name: getattr(model, name) for name in names if hasattr(model, name)}


def require_target(y: Any, model: Model) -> None:
    if y is None:
        raise ValueError(
            f"{type(model).__name__} requires y to be passed, but the target y is None."
        )


def generator(random_state: Any, stream: int = 0) -> np.random.Generator:
    """A host generator, so that draws are the same on every backend.

    An integer seed gives other draws for each `stream`. A generator moves on by itself.
    """
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31, size=4)
    elif stream and isinstance(random_state, Integral):
        random_state = [random_state, stream]
    return np.random.default_rng(random_state)
