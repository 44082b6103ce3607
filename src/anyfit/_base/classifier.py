"""What every classifier does with its labels and its scores."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from anyfit._backend import Array, Device, DType, bincount, column_argmax, to_host
from anyfit._base.lazy import by_chunk, gathered
from anyfit._base.model import Model, require_target
from anyfit._inputs.blocks import Block
from anyfit._inputs.chunked import ChunkedRows
from anyfit._inputs.labels import Labels, count_labels, distinct, read_labels, require_classes
from anyfit._inputs.rows import Rows
from anyfit._inputs.targets import class_factors
from anyfit.metrics import accuracy_score

_NAME_CLASSES = " Pass every label as `classes` in the first partial_fit."


def _coded(rows: Rows, positions: Array, codes: Array, factors: Array | None) -> Rows:
    """Rows whose labels are at `positions` among those that `codes` and `factors` are for."""
    device, weight = rows.device, rows.weight
    if factors is not None:
        by_row = device.take_rows(device.put(factors), positions)
        weight = by_row if weight is None else by_row * weight
    if not np.array_equal(codes, np.arange(len(codes))):
        positions = device.take_rows(device.put(codes), positions)
    return replace(rows, y=positions, weight=weight)


def _winners(device: Device, scores: Array) -> Array:
    if scores.shape[0] == 1:
        return device.cast(scores[0, :] > 0, device.xp.int64)
    return column_argmax(device, scores)


def second_less_first(scores: Array) -> Array:
    """Of two classes, as one row."""
    return scores if scores.shape[0] == 1 else scores[1:, :] - scores[:1, :]


def class_totals(rows: Rows, n_classes: int) -> Array:
    """The weight of each class."""
    return rows.by_part(lambda part: bincount(part.device, part.y, part.weight, n_classes))


class Classifier(ClassifierMixin, Model):
    """`_fit` sees y as codes 0, 1, 2, ..., and `_scores` ranks the classes for a block of rows."""

    _labels: Labels
    #: The name of the float type that the model was fitted in.
    _precision: str

    def _scores(self, block: Block) -> Array:
        """A row for each class and a column for each row of the block. The highest wins.

        Two classes may share one row: the second's score, where the first's is zero.
        """
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their labels y, in the library and on the device of X."""
        return self._train(X, y, sample_weight)

    @by_chunk
    def predict(self, X: Any) -> Array:
        """The predicted labels, in the kind of array that X is. A tie goes to the first class."""
        with self._query(X) as (rows, user_device):
            return self._labels.decode(
                self._from_scores(rows, partial(_winners, rows.device)), user_device
            )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of the predictions for X against y."""
        return accuracy_score(
            gathered(y), gathered(self.predict(X)), sample_weight=gathered(sample_weight)
        )

    def _from_scores(self, rows: Rows, finish: Callable[[Array], Array]) -> Array:
        return self._answer(rows, lambda block: finish(self._scores(block)))

    def _answer(self, rows: Rows, function: Callable[[Block], Array]) -> Array:
        """A function of each block of a query, in blocks of a size that suits the model."""
        return rows.answer(function, 2 * len(self._labels), strict=self._notices_nan)

    def _answer_dtype(self, rows: Rows) -> DType:
        return rows.device.xp.float64 if self._precision == "float64" else rows.dtype

    def _by_class(self, X: Any, finish: Callable[[Array], Array]) -> Array:
        """A function of the scores, as an answer with a row for each row of X."""
        with self._query(X) as (rows, user_device):
            device, dtype = rows.device, self._answer_dtype(rows)
            return user_device.put(
                self._from_scores(rows, lambda z: device.cast(finish(z), dtype).T)
            )

    def _with_targets(self, rows: Rows, y: Any, **options: Any) -> Rows:
        require_target(y, self)
        found, totals, positions = count_labels(y, rows.n_rows, rows.weight, rows.device)
        codes, factors = self._learn_labels(found, totals, rows, options)
        return _coded(rows, positions, codes, factors)

    def _with_chunked_targets(self, rows: ChunkedRows, y: Any, **options: Any) -> Rows:
        require_target(y, self)

        def tally(part: Rows) -> list[tuple[Array, Array]]:
            found, positions = distinct(read_labels(part.y))
            return [
                (
                    found,
                    np.bincount(positions, None if part.weight is None else to_host(part.weight)),
                )
            ]

        each_found, each_total = map(np.concatenate, zip(*rows.by_part(tally), strict=True))
        found, positions = distinct(each_found)
        codes, factors = self._learn_labels(
            found, np.bincount(positions, each_total), rows, options
        )
        rows = rows.each_part(
            lambda part: _coded(
                part, part.device.put(Labels(found).encode(read_labels(part.y))), codes, factors
            )
        )
        return replace(rows, weighted=rows.weighted or factors is not None)

    def _learn_labels(
        self, found: Array, totals: Array, rows: Rows, options: dict[str, Any]
    ) -> tuple[Array, Array | None]:
        """The code of each label that was found, and the factor on its weights, if any."""
        class_weight, named = getattr(self, "class_weight", None), options.get("classes")
        if named is None and not self._fitted_names:
            factors = class_factors(class_weight, found, totals)
            # A class with no weight has no rows, so it is no class.
            present = totals * factors > 0
            self._set_classes(found[present], rows, _NAME_CLASSES * ("classes" in options))
            codes = np.maximum(np.cumsum(present) - 1, 0)
        else:
            named = None if named is None else distinct(read_labels(named, "classes"))[0]
            if not self._fitted_names:
                self._set_classes(named, rows)
            elif named is not None and named.tolist() != self._labels.classes.tolist():
                raise ValueError("classes differs from the first call's. Use fit to start again.")
            codes, classes = self._labels.encode(found), self._labels.classes
            factors = class_factors(class_weight, classes, np.ones(len(classes)))[codes]
        return codes, None if class_weight is None else factors

    def _set_classes(self, classes: Array, rows: Rows, remedy: str = "") -> None:
        require_classes(classes, rows.n_rows, remedy)
        self._labels = Labels(classes)
        self._precision = "float64" if rows.dtype == rows.device.xp.float64 else "float32"

    @property
    def classes_(self) -> Array:
        """The sorted labels: on the model's device, or in NumPy where it cannot hold them."""
        self._require_fitted()
        with self._device.active():
            return self._labels.held_in(self._user_device)


class ProbabilisticClassifier(Classifier):
    """A classifier whose scores are log probabilities, up to a constant for each row."""

    @by_chunk
    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, with shape (n_samples, n_classes)."""
        return self._by_class(X, self._softmax)

    @by_chunk
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, which stays finite where that underflows."""
        return self._by_class(X, self._log_softmax)

    def _below_best(self, scores: Array) -> Array:
        xp = self._device.xp
        scores = xp.concat([xp.zeros_like(scores), scores]) if scores.shape[0] == 1 else scores
        return scores - xp.max(scores, axis=0)

    def _softmax(self, scores: Array) -> Array:
        odds = self._device.xp.exp(self._below_best(scores))
        return odds / self._device.xp.sum(odds, axis=0)

    def _log_softmax(self, scores: Array) -> Array:
        xp, shifted = self._device.xp, self._below_best(scores)
        return shifted - xp.log(xp.sum(xp.exp(shifted), axis=0))
