"""Choosing a model, without the data leaving its device."""

from anyfit.selection.comparison import compare
from anyfit.selection.cross_validation import (
    cross_val_predict,
    cross_val_score,
    cross_validate,
    train_test_split,
)
from anyfit.selection.grid_search import GridSearchCV
from anyfit.selection.recommendation import recommend_algorithm

__all__ = [
    "GridSearchCV",
    "compare",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "recommend_algorithm",
    "train_test_split",
]
