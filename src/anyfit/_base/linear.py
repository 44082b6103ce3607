"""What every linear model shares: `coef_`, `intercept_`, and predictions that survive offsets."""

import math
from collections.abc import Callable
from typing import Any

from anyfit._backend import Array, Cost, DType, Sparse, to_floats
from anyfit._base.classifier import Classifier, second_less_first
from anyfit._base.lazy import by_chunk
from anyfit._base.model import Model
from anyfit._base.regressor import Regressor
from anyfit._inputs.arrays import require_in_range
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.scales import Scales, origin_for


class LinearModel(Model):
    """z = coef_ @ x + intercept_, computed about `_origin` where the data lie far from zero."""

    coef_: Array
    intercept_: Array
    _origin: Array | None
    #: What rounding took from `intercept_`.
    _intercept_error: Array

    @property
    def weights(self) -> Array:
        """A copy of `coef_`: (n_features,) for one output, else (n_features, n_outputs)."""
        W = self._matrix()
        with self._device.active():
            return self._user_device.put(self._device.copy(W[0, :] if W.shape[0] == 1 else W.T))

    @property
    def bias(self) -> Any:
        """A copy of `intercept_`: a float for one output, else a vector."""
        self._require_fitted()
        device = self._device
        with device.active():
            b = device.xp.reshape(self._exact("intercept_"), (-1,))
            return float(b[0]) if b.shape[0] == 1 else self._user_device.put(device.copy(b))

    def _fits_on_host(self, n_rows: int, n_columns: int) -> bool:
        """For a fit by L-BFGS, which takes some dozens of passes."""
        size = 4 * n_rows * n_columns
        flops = 8.0 * min(n_rows, 8 * n_columns + 4096) * n_columns * min(n_columns, 2000)
        cost = Cost(1000, 45 * size + 2000 * n_rows, float32_flops=flops, waits=35)
        return self._device.host_is_quicker(cost, size)

    def _matrix(self) -> Array:
        self._require_fitted()
        W = self._exact("coef_")
        return W[None, :] if W.ndim == 1 else W

    def _set_plane(
        self, rows: Rows, W: Array, level: Array, origin: Array | None, answers: DType
    ) -> None:
        """Store z = W (x - origin) + level, from float64, with a row of W for each output."""
        device, xp = rows.device, rows.device.xp

        def stored_as(dtype: DType) -> tuple[Array, Array, Array]:
            """The slopes, the intercept, and what rounding took from that."""
            coef = device.copy(device.cast(W, dtype))
            exact = (
                level if origin is None else level - device.float64(coef) @ device.float64(origin)
            )
            intercept = device.copy(device.cast(exact, answers))
            return coef, intercept, exact - intercept

        coef, intercept, error = stored_as(rows.dtype)
        size, check = to_floats(device, xp.max(xp.abs(W)), xp.sum(error))
        if not math.isfinite(size + check) or size > 1e37 or 0 < size < 1e-30:
            coef, intercept, error = stored_as(xp.float64)  # beyond the range of float32
            coef, intercept = require_in_range(device, coef), require_in_range(device, intercept)
        self.coef_, self.intercept_, self._intercept_error = coef, intercept, error
        self._origin = origin

    def _plane(self, block: Block) -> Array:
        """z for a block: a row for each output, in the wider precision of model and query."""
        device, W, X = block.device, self._matrix(), block.X
        intercept = self._exact("intercept_")
        level = intercept + self._intercept_error
        if X.dtype != W.dtype:
            X = X if isinstance(X, Sparse) else device.float64(X)
        if self._origin is not None and not isinstance(X, Sparse):
            X = X - self._origin
            level = level + device.float64(W) @ device.float64(self._origin)
        z = device.cast(block._replace(X=X).times(W), self._promoted(X.dtype, intercept))
        z += device.cast(level, z.dtype)[:, None]
        return require_in_range(device, z)

    def _answer(self, rows: Rows, function: Callable[[Block], Array]) -> Array:
        W = self._matrix()
        direct = self._origin is None and rows.X.dtype == W.dtype
        return rows.answer(function, 2 * W.shape[0], strict=True, direct=direct)


class LinearRegressor(LinearModel, Regressor):
    def _fits_on_host(self, n_rows: int, n_columns: int) -> bool:
        """For a direct solution."""
        size, side = 4 * n_rows * n_columns, min(n_rows, n_columns)
        flops = (n_rows * n_columns + 3.0 * side**2) * side
        return self._device.host_is_quicker(Cost(150, 8 * size, 0, flops, waits=10), size)

    def _set_regression(
        self, rows: Rows, W: Array, x_mean: Array, y_mean: Array, variance: Array
    ) -> None:
        """Store the plane with slopes W through the point (x_mean, y_mean)."""
        origin = origin_for(rows, Scales(x_mean, variance))
        level = y_mean - W @ (x_mean if origin is None else x_mean - origin)
        self._set_fitted_plane(rows, W, level, origin)

    def _set_fitted_plane(self, rows: Rows, W: Array, level: Array, origin: Array | None) -> None:
        self._set_plane(rows, W, level, origin, self._promoted(rows.dtype, rows.y))
        if not self._target_shape:
            self.coef_, self.intercept_ = self.coef_[0, :], self.intercept_[0]

    def _predict(self, rows: Rows) -> Array:
        device = rows.device
        dtype = self._promoted(rows.dtype, self._exact("intercept_"))
        return self._answer(rows, lambda block: device.cast(self._plane(block), dtype).T)


class LinearClassifier(LinearModel, Classifier):
    """With one output, the second class wins where z > 0."""

    @by_chunk
    def decision_function(self, X: Any) -> Array:
        """The score of each class; for two classes, the second's less the first's."""
        if self.__sklearn_is_fitted__() and len(self._labels) == 2:
            return self._by_class(X, second_less_first)[:, 0]
        return self._by_class(X, lambda z: z)

    def _scores(self, block: Block) -> Array:
        return self._plane(block)
