"""Multi-layer perceptrons."""

from anyfit.neural.mlp import MLPClassifier, MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
