"""Scores of predictions, for arrays of any library and labels of any type."""

from anyfit.metrics.classification import accuracy_score
from anyfit.metrics.regression import r2_score

__all__ = ["accuracy_score", "r2_score"]
