"""Polynomial terms as columns."""

from typing import Any, ClassVar, Self

import numpy as np

from anyfit._backend import Array
from anyfit._base import Transformer, rules
from anyfit._base.lazy import by_chunk
from anyfit._inputs.rows import Rows
from anyfit.preprocessing.terms import TERM_RULES, Terms


class PolynomialFeatures(Transformer):
    """Every product of the columns up to a degree, in order of total degree.

    Parameters
    ----------
    degree : int, default=2
    basis : {"total", "tensor"}, default="total"
        Whether `degree` limits the sum of a term's powers (6 terms for two inputs at degree 2),
        or each power (9 terms).
    interaction_only : bool, default=False
        Leave out the terms that hold a square or a higher power.
    include_bias : bool, default=True
        Begin with a column of ones.

    Attributes
    ----------
    n_output_features_ : int
    powers_ : array of shape (n_output_features_, n_features)

    Examples
    --------
    >>> PolynomialFeatures(2).fit_transform([[2, 3]])
    array([[1., 2., 3., 4., 6., 9.]])
    """

    _rules: ClassVar = {**TERM_RULES, "interaction_only": rules.FLAG, "include_bias": rules.FLAG}

    def __init__(
        self,
        degree: int = 2,
        *,
        basis: str = "total",
        interaction_only: bool = False,
        include_bias: bool = True,
    ) -> None:
        self.degree = degree
        self.basis = basis
        self.interaction_only = interaction_only
        self.include_bias = include_bias

    def fit(self, X: Any, y: Any = None) -> Self:
        """List the terms for the columns of X. `y` is there for pipelines."""
        return self._train(X, y)

    def _fits_on_host(self, n_rows: int, n_columns: int) -> bool:
        return False  # a fit only checks X

    def _fit(self, rows: Rows) -> None:
        self._terms = Terms(rows.n_columns, self.degree, self.basis, self.interaction_only)
        self._constant = bool(self.include_bias)
        self.n_output_features_ = self._constant + len(self._terms)
        if self.n_output_features_ == 0:
            raise ValueError("degree=0 with include_bias=False leaves no columns. Raise degree.")

    @by_chunk
    def transform(self, X: Any) -> Array:
        """The value of each term, for each row of X."""
        self._require_fitted()
        return self._apply(X, lambda X: self._terms.of(X, self._constant), self.n_output_features_)

    @property
    def powers_(self) -> Array:
        self._require_fitted()
        return self._user_device.put(self._terms.powers(self._constant))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Names such as "x0^2 x1"."""
        inputs = self._input_names(input_features)

        def name(powers: Array) -> str:
            factors = (
                inputs[j] if powers[j] == 1 else f"{inputs[j]}^{powers[j]}"
                for j in np.flatnonzero(powers)
            )
            return " ".join(factors) or "1"

        return np.array([name(term) for term in self._terms.powers(self._constant)], dtype=object)
