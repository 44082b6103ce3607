"""Transformers of columns."""

from anyfit.preprocessing.polynomial import PolynomialFeatures
from anyfit.preprocessing.scaler import StandardScaler

__all__ = ["PolynomialFeatures", "StandardScaler"]
