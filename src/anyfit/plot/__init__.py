"""Pictures of models, from arrays of any library. Each takes and returns a Matplotlib `Axes`.

They need the extra `plot`.
"""

from anyfit.plot.curves import loss_curve, regression_curve, validation_curve
from anyfit.plot.maps import confusion_matrix, decision_boundary
from anyfit.plot.trees import tree

__all__ = [
    "confusion_matrix",
    "decision_boundary",
    "loss_curve",
    "regression_curve",
    "tree",
    "validation_curve",
]
