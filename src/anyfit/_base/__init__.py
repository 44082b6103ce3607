"""The contract that every model keeps, written once."""

from anyfit._base.classifier import Classifier, ProbabilisticClassifier
from anyfit._base.model import Model
from anyfit._base.regressor import Regressor
from anyfit._base.transformer import Transformer

__all__ = ["Classifier", "Model", "ProbabilisticClassifier", "Regressor", "Transformer"]
