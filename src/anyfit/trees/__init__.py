"""Exact decision trees and random forests."""

from anyfit.trees.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from anyfit.trees.forest import RandomForestClassifier, RandomForestRegressor

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
