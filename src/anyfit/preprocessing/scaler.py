"""Standardising columns."""

from typing import Any, ClassVar, Self

import numpy as np

from anyfit._backend import Array, standardise_columns
from anyfit._base import Transformer, rules
from anyfit._base.lazy import by_chunk
from anyfit._inputs.rows import Rows
from anyfit._solvers.moments import Moments, column_moments


class StandardScaler(Transformer):
    """(x - mean) / standard deviation, for each column. A constant column becomes zero.

    Parameters
    ----------
    with_mean, with_std : bool, default=True
        Whether to subtract the mean, and whether to divide by the standard deviation.

    Attributes
    ----------
    mean_, var_, scale_ : float64 arrays of shape (n_features,)
    n_samples_seen_ : float
        The total weight of the rows.

    Examples
    --------
    >>> StandardScaler().fit_transform([[1, 7], [3, 7]])
    array([[-1.,  0.],
           [ 1.,  0.]])
    """

    _fits_in_parts = True
    _notices_nan = True
    _rules: ClassVar = {"with_mean": rules.FLAG, "with_std": rules.FLAG}

    def __init__(self, *, with_mean: bool = True, with_std: bool = True) -> None:
        self.with_mean = with_mean
        self.with_std = with_std

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Measure the columns of X. `y` is there for pipelines."""
        return self._train(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of one `fit` on all the rows so far."""
        return self._train(X, y, sample_weight, partial=True)

    def _fit(self, rows: Rows) -> None:
        xp, moments = rows.device.xp, column_moments(rows)
        self._moments: Moments = self._moments + moments if self._fitted_names else moments
        self.mean_ = rows.device.copy(self._moments.mean[0, :])
        self.var_ = self._moments.variance[0, :]
        self.scale_ = xp.where(self.var_ > 0, xp.sqrt(self.var_), 1.0)
        self.n_samples_seen_ = getattr(self, "n_samples_seen_", 0.0) + rows.total_weight

    @by_chunk
    def transform(self, X: Any) -> Array:
        """The standardised columns of X."""

        def standardise(X: Array) -> Array:
            mean, scale = self._mean_and_scale()
            return standardise_columns(self._device, X, mean, 1 / scale)

        self._require_fitted()
        return self._apply(X, standardise, self.n_features_in_)

    @by_chunk
    def inverse_transform(self, X: Any) -> Array:
        """Standardised columns, back in their own units."""

        def restore(X: Array) -> Array:
            mean, scale = self._mean_and_scale()
            return X * scale + mean

        self._require_fitted()
        return self._apply(X, restore, self.n_features_in_, inverse=True)

    def _mean_and_scale(self) -> tuple[Array, Array]:
        device, width = self._device, self.n_features_in_
        return (
            self._exact("mean_") if self.with_mean else device.full(width, 0.0),
            self._exact("scale_") if self.with_std else device.full(width, 1.0),
        )

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the input's columns."""
        return np.array(self._input_names(input_features), dtype=object)
