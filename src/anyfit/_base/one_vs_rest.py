"""Many classes from a model of two."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from anyfit._backend import HOST, Array, Device, as_sparse, is_chunked, to_host
from anyfit._base import rules
from anyfit._base.classifier import Classifier
from anyfit._base.lazy import by_chunk
from anyfit._base.model import described_by, require_target
from anyfit._inputs.arrays import user_device_of
from anyfit._inputs.labels import Labels, distinct, read_labels, require_classes
from anyfit._inputs.targets import read_weights


def _wrapped_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.estimator, method))


class OneVsRestClassifier(MetaEstimatorMixin, Classifier):
    """Fit a copy of a two-class model for each class, against the rest, and predict the surest.

    X goes to each copy as it is, so it stays on its device.

    Parameters
    ----------
    estimator : a classifier with `decision_function` or `predict_proba`

    Attributes
    ----------
    estimators_ : list of fitted models
        One for each class; for two classes, the second's alone.

    Examples
    --------
    >>> OneVsRestClassifier(SVC()).fit([[0], [5], [9]], ["a", "b", "c"]).predict([[4]]).tolist()
    ['b']
    """

    _rules: ClassVar = {
        "estimator": rules.Rule(
            "a classifier with decision_function or predict_proba",
            lambda model: hasattr(model, "decision_function") or hasattr(model, "predict_proba"),
        )
    }

    estimators_: list[Any]

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the copies."""
        self._check_parameters()
        require_target(y, self)
        if is_chunked(X):
            self._require_fit_in_parts()
        classes, codes = distinct(read_labels(y))
        weight = read_weights(sample_weight, len(codes), HOST)
        present = np.flatnonzero(np.bincount(codes, weight))
        if len(codes):
            require_classes(classes[present], len(codes))
        if weight is not None and not has_fit_parameter(self.estimator, "sample_weight"):
            raise ValueError(f"{type(self.estimator).__name__} takes no sample_weight.")
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        winners = present[int(len(present) == 2) :] if len(codes) else [0]
        models = [
            clone(self.estimator).fit(X, (codes == k).astype(np.int64), **options) for k in winners
        ]
        state = {
            "estimators_": models,
            "_labels": Labels(classes[present]),
            "_user_device": user_device_of(X),
        }
        return self._adopt(state | described_by(models[0]))

    @contextmanager
    def _columns_of(self, X: Any, method: str) -> Iterator[tuple[Array, Device]]:
        """Each copy's answer for its own class, side by side, and the device on which to answer."""
        self._require_fitted()
        user_device = user_device_of(X)
        if user_device.may_round:  # which would turn close scores into ties
            sparse = as_sparse(X)
            X = to_host(X) if sparse is None else sparse.float64_on(HOST).native
        answers = [getattr(model, method)(X) for model in self.estimators_]
        device = user_device.compute_device
        with device.active():
            columns = [a if a.ndim == 1 else a[:, 1] for a in map(device.put, answers)]
            yield device.xp.stack(columns, axis=1), user_device

    @by_chunk
    def predict(self, X: Any) -> Array:
        """The class whose copy is the surest, in the kind of array that X is."""
        method, cut = (
            ("decision_function", 0.0)
            if hasattr(self, "decision_function")
            else ("predict_proba", 0.5)
        )
        with self._columns_of(X, method) as (scores, user_device):
            device = user_device.compute_device
            if len(self._labels) == 2:
                codes = device.cast(scores[:, 0] > cut, device.xp.int64)
            else:
                codes = device.xp.argmax(scores, axis=1)
            return self._labels.decode(codes, user_device)

    @_wrapped_has("decision_function")
    @by_chunk
    def decision_function(self, X: Any) -> Array:
        """Each copy's decision; a vector for two classes."""
        with self._columns_of(X, "decision_function") as (scores, user_device):
            return user_device.put(scores[:, 0] if len(self._labels) == 2 else scores)

    @_wrapped_has("predict_proba")
    @by_chunk
    def predict_proba(self, X: Any) -> Array:
        """The copies' probabilities, scaled to sum to one. All are equal where all are zero."""
        with self._columns_of(X, "predict_proba") as (chances, user_device):
            xp = user_device.compute_device.xp
            if len(self._labels) == 2:
                return user_device.put(xp.concat([1 - chances, chances], axis=1))
            total = xp.sum(chances, axis=1, keepdims=True)
            return user_device.put(xp.where(total > 0, chances / total, 1 / len(self._labels)))
