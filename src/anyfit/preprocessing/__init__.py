"""Transformers of columns."""

from anyfit.preprocessing.polynomial import PolynomialFeatures
from anyfit.preprocessing.scaler import StandardScaler
from anyfit.preprocessing.table import TableEncoder

__all__ = ["PolynomialFeatures", "StandardScaler", "TableEncoder"]
