"""Exact nearest neighbours."""

from anyfit.neighbors.nearest import NearestNeighbors
from anyfit.neighbors.voting import KNeighborsClassifier, KNeighborsRegressor

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor", "NearestNeighbors"]
