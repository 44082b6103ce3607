"""What every regressor does with its targets."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import DataConversionWarning

from anyfit._backend import Array, is_chunked
from anyfit._base.lazy import by_chunk, gathered
from anyfit._base.model import Model, require_target
from anyfit._inputs.chunked import ChunkedRows
from anyfit._inputs.rows import Rows
from anyfit._inputs.slicing import pick_rows
from anyfit._inputs.targets import read_targets, require_rows
from anyfit.metrics import r2_score


class Regressor(RegressorMixin, Model):
    """`_fit` sees y as a matrix with a column for each target, and `_predict` returns one."""

    _many_targets: ClassVar[bool] = True

    #: The shape of one row's target, as the user gave it.
    _target_shape: tuple[int, ...]

    def _predict(self, rows: Rows) -> Array:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows of X and their targets y, in the library and on the device of X."""
        return self._train(X, y, sample_weight)

    @by_chunk
    def predict(self, X: Any) -> Array:
        """The predicted targets, in the kind of array that X is."""
        with self._query(X) as (rows, user_device):
            shape = (rows.n_rows, *self._target_shape)
            return user_device.put(rows.device.xp.reshape(self._predict(rows), shape))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R2 of the predictions for X against y."""
        return r2_score(
            gathered(y), gathered(self.predict(X)), sample_weight=gathered(sample_weight)
        )

    def _with_targets(self, rows: Rows, y: Any, **options: Any) -> Rows:
        require_target(y, self)
        targets = read_targets(y, rows.device)
        require_rows(targets, rows.n_rows, "y")
        shape = tuple(targets.shape[1:])
        if shape and not self._many_targets:
            self._require_one_target(shape[0])
            shape = ()
        earlier = self._target_shape = getattr(self, "_target_shape", shape)
        if (earlier or (1,)) != (shape or (1,)):
            raise ValueError(
                f"A row of y has shape {shape}, but the model was fitted on {earlier}."
            )
        narrow = rows.dtype == targets.dtype == rows.device.xp.float32
        self._narrow: bool = narrow and getattr(self, "_narrow", True)
        return replace(rows, y=rows.device.xp.reshape(targets, (rows.n_rows, -1)))

    def _as_answer(self, rows: Rows, values: Array) -> Array:
        """In the widest precision of the fitted rows, their targets and the query."""
        return rows.device.cast(values, rows.dtype if self._narrow else rows.device.xp.float64)

    def _with_chunked_targets(self, rows: ChunkedRows, y: Any, **options: Any) -> Rows:
        require_target(y, self)
        one_row = (
            np.zeros((1, *y.shape[1:]), y.dtype) if is_chunked(y) else pick_rows(y, np.arange(1))
        )
        template = self._with_targets(
            Rows(rows.device, rows.X, rows.dtype, rows.n_columns), one_row
        ).y

        def read(part: Rows) -> Rows:
            targets = read_targets(part.y, part.device)
            return replace(part, y=part.device.xp.reshape(targets, (part.n_rows, -1)))

        return replace(rows.each_part(read), y=template)

    def _require_one_target(self, n_targets: int) -> None:
        if n_targets > 1:
            raise ValueError(
                f"y has {n_targets} columns, and {type(self).__name__} fits one target. "
                "Fit a model to each, or use Ridge."
            )
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. It is read as one target.",
            DataConversionWarning,
            stacklevel=2,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._many_targets
        return tags
