"""The only classes that a file can name. Their names and fields are part of the format."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sklearn import model_selection
from sklearn.pipeline import Pipeline

from anyfit import (
    gaussian_process,
    kernels,
    linear,
    naive_bayes,
    neighbors,
    neural,
    preprocessing,
    svm,
    trees,
)
from anyfit._base.one_vs_rest import OneVsRestClassifier
from anyfit._inputs.labels import Labels
from anyfit._solvers.moments import Moments
from anyfit._solvers.scatter import Means
from anyfit._solvers.summary import Summary
from anyfit._solvers.whitened_steps import Stream
from anyfit.gaussian_process.posterior import Posterior
from anyfit.kernels.base import Product, Sum
from anyfit.neighbors.index import Index
from anyfit.neural.network import Network
from anyfit.neural.scaling import InputScaling
from anyfit.neural.training import Progress
from anyfit.preprocessing.table import ColumnPlan
from anyfit.preprocessing.terms import Terms
from anyfit.selection import GridSearchCV
from anyfit.selection.baselines import CommonestClass, MeanTarget
from anyfit.trees.structure import Trees

SPLITTERS = {
    getattr(model_selection, name): name
    for name in (
        "GroupKFold",
        "GroupShuffleSplit",
        "KFold",
        "LeaveOneGroupOut",
        "LeaveOneOut",
        "LeavePGroupsOut",
        "LeavePOut",
        "PredefinedSplit",
        "RepeatedKFold",
        "RepeatedStratifiedKFold",
        "ShuffleSplit",
        "StratifiedGroupKFold",
        "StratifiedKFold",
        "StratifiedShuffleSplit",
        "TimeSeriesSplit",
    )
}


@dataclass(frozen=True)
class SavedSplitter:
    """Stands for one of scikit-learn's splitters, which is made only when folds are asked for."""

    name: str
    settings: dict[str, Any]

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Any]:
        cls = {name: cls for cls, name in SPLITTERS.items()}[self.name]
        return cls(**self.settings).split(X, y, groups)


_PACKAGES = (
    gaussian_process,
    kernels,
    linear,
    naive_bayes,
    neighbors,
    neural,
    preprocessing,
    svm,
    trees,
)
_PUBLIC = [getattr(package, name) for package in _PACKAGES for name in package.__all__]
_OTHER_MODELS = [CommonestClass, GridSearchCV, MeanTarget, OneVsRestClassifier, Pipeline]
_STATE = [
    ColumnPlan,
    Index,
    InputScaling,
    Labels,
    Means,
    Moments,
    Network,
    Posterior,
    Product,
    Progress,
    SavedSplitter,
    Stream,
    Sum,
    Summary,
    Terms,
    Trees,
]
CLASSES: dict[str, Any] = {cls.__name__: cls for cls in (*_PUBLIC, *_OTHER_MODELS, *_STATE)}
