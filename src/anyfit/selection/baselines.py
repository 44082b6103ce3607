"""Models that ignore X, for others to beat."""

import numpy as np

from anyfit._backend import Array
from anyfit._base import ProbabilisticClassifier, Regressor
from anyfit._base.classifier import class_totals
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.moments import target_moments


class CommonestClass(ProbabilisticClassifier):
    _accepts_sparse = True

    def _fit(self, rows: Rows) -> None:
        self._log_counts = rows.device.put(np.log(class_totals(rows, len(self._labels))))

    def _scores(self, block: Block) -> Array:
        return self._log_counts[:, None] + block.device.full(block.X.shape[0], 0.0)


class MeanTarget(Regressor):
    _accepts_sparse = True

    def _fit(self, rows: Rows) -> None:
        self._mean = target_moments(rows).mean

    def _predict(self, rows: Rows) -> Array:
        return self._mean + rows.device.full((rows.n_rows, 1), 0.0)
