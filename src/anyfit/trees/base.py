"""What trees and forests share: their limits, and predicting wherever the query is."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from anyfit._backend import HOST, Array, Cost, Device, limit_threads
from anyfit._base import Classifier, Model, Regressor, rules
from anyfit._base.lazy import by_chunk
from anyfit._inputs.blocks import Block
from anyfit._inputs.features import as_rows
from anyfit._inputs.rows import Rows
from anyfit.trees.paths import Paths
from anyfit.trees.structure import Trees
from anyfit.trees.traversal import leaf_means, walk
from anyfit.trees.view import TreeView

FRACTION = rules.number(
    "a fraction above 0 and up to 1.0", lambda x: not isinstance(x, Integral) and 0 < x <= 1
)
RULES = {
    "max_depth": rules.NONE | rules.integer(1),
    "min_samples_split": rules.integer(2) | FRACTION,
    "min_samples_leaf": rules.integer(1) | FRACTION,
    "min_weight_fraction_leaf": rules.number("a share from 0 to 0.5", lambda x: 0 <= x <= 0.5),
    "max_features": rules.NONE | rules.one_of("sqrt", "log2") | rules.integer(1) | FRACTION,
    "max_leaf_nodes": rules.NONE | rules.integer(2),
    "min_impurity_decrease": rules.NON_NEGATIVE,
    "ccp_alpha": rules.NON_NEGATIVE,
    "n_jobs": rules.NONE | rules.number("a non-zero integer", lambda n: n != 0, Integral),
}
CLASSIFIER_RULES = {**RULES, "criterion": rules.one_of("gini", "entropy", "log_loss")}
REGRESSOR_RULES = {**RULES, "criterion": rules.one_of("squared_error")}


class TreeModel(Model):
    _lives_on_host = True
    _reads_exactly = True

    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: Any
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float
    n_jobs: int | None
    random_state: Any

    _trees: Trees
    _n_classes: int

    def _plan(self, n_rows: int, n_columns: int) -> Any:
        # Imported here and in `_fit`, so that `import anyfit` does not wait for Numba.
        from anyfit.trees import grower, growth

        def in_rows(limit: float) -> int:
            return (
                int(min(limit, 2**31)) if isinstance(limit, Integral) else math.ceil(limit * n_rows)
            )

        criteria = {"gini": grower.GINI, "squared_error": grower.SQUARED_ERROR}
        min_leaf = in_rows(self.min_samples_leaf)
        limits = grower.Limits(
            criterion=criteria.get(self.criterion, grower.ENTROPY),
            max_depth=int(min(self.max_depth or n_rows, (self.max_leaf_nodes or n_rows + 1) - 1)),
            min_split=max(in_rows(self.min_samples_split), 2 * min_leaf),
            min_leaf=min_leaf,
            min_weight=0.0,
            max_features=self._features_a_split(n_columns),
            min_gain=0.0,
        )
        return growth.Plan(
            limits,
            self.max_leaf_nodes,
            float(self.min_weight_fraction_leaf),
            float(self.min_impurity_decrease),
            float(self.ccp_alpha),
        )

    def _describe_columns(self, rows: Rows, missing_ranks: Array) -> None:
        self._narrow_columns = rows.dtype == np.float32
        self._has_missing = missing_ranks > 0
        self._shown_names: tuple[str, ...] | None = None

    def _show_columns_as(self, names: Any) -> None:
        """Name the columns in print alone: queries are still matched by position."""
        self._shown_names = tuple(names)

    def _check_loaded(self) -> None:
        if self._fitted_names:
            self._trees.require_sound(self.n_features_in_)

    def _features_a_split(self, n_columns: int) -> int:
        wanted = self.max_features
        if isinstance(wanted, str):
            return max(1, int((math.sqrt if wanted == "sqrt" else math.log2)(n_columns)))
        if isinstance(wanted, Integral):
            return min(int(wanted), n_columns)
        return max(1, int((wanted or 1) * n_columns))

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the fall in impurity, averaged over the trees."""
        self._require_fitted()
        views = (TreeView(self._trees[number], False) for number in range(len(self._trees)))
        gains = np.sum([view.gains(self.n_features_in_) for view in views], axis=0)
        return gains / (gains.sum() or 1.0)

    @contextmanager
    def _query(self, X: Any) -> Iterator[tuple[Rows, Device]]:
        """A query leaves its GPU where the host would answer sooner."""
        with super()._query(X) as (rows, user_device):
            if not rows.device.on_host and self._host_is_quicker(rows):
                rows = as_rows(self._read(X, fitted=True), HOST, exactly=True)
            yield rows, user_device

    def _host_is_quicker(self, rows: Rows) -> bool:
        trees, width = self._trees, self._trees.values.shape[1]
        paths, n_walks = trees.paths_in(rows.device), rows.n_rows * len(trees)
        # The deepest leaf, which sets the launches, lies two or three times as deep as the mean.
        depth = paths.mean_depth + 1
        on_gpu = Cost(
            launches=40 + 25 * depth + (len(trees) if len(trees.values) else 0),
            bytes=n_walks * (130 * depth + (50 if len(trees.values) else 10) * width),
            waits=6,
        )
        # The compiled walk is given as the bytes that the host would move in the same time.
        on_host = Cost(launches=40, bytes=n_walks * 50 * depth + 40 * rows.n_rows * width)
        n_bytes = rows.n_rows * (4 * rows.n_columns + 8 * width)
        if "tables" not in vars(paths):
            # Copying the trees is done once, so it is spread over the queries so far.
            trees.cache["queries"] = count = trees.cache.get("queries", 0) + 1
            n_bytes -= (200 * len(trees.links) + 2 * trees.values.nbytes) / count
        return rows.device.host_is_quicker(on_gpu, n_bytes, on_host)

    def _walk(self, rows: Rows, finish: Callable[[Paths, Array], Array]) -> Array:
        """`finish(paths, leaves)` for each block of a query, with a row of leaves for each tree."""
        device, trees = rows.device, self._trees
        paths = trees.paths_in(device)

        def of_block(block: Block) -> Array:
            return finish(paths, walk(device, paths, block.X, block.residue))

        # A GPU's block may take eight times its size, and the walk takes 60 bytes a row and tree.
        extra = (1 if device.on_host else 2) * len(trees) + 4 * trees.values.shape[1]
        with limit_threads(self.n_jobs):
            return rows.answer(of_block, extra, at_least=min(4096, 64 * len(trees)))

    def _leaves(self, X: Any) -> Array:
        with self._query(X) as (rows, user_device):
            device = rows.device
            return user_device.put(
                self._walk(rows, lambda _, leaves: device.cast(leaves, device.xp.int64).T)
            )

    def _means(self, rows: Rows, finish: Callable[[Array], Array]) -> Array:
        """`finish` of the trees' mean values, which have a row for each query."""
        return self._walk(
            rows, lambda paths, leaves: finish(leaf_means(rows.device, paths, leaves))
        )


class TreeClassifier(TreeModel, Classifier):
    _rules: ClassVar = CLASSIFIER_RULES

    @property
    def _n_classes(self) -> int:  # type: ignore[override]
        return len(self._labels)

    @property
    def n_classes_(self) -> int:
        self._require_fitted()
        return self._n_classes

    def _from_scores(self, rows: Rows, finish: Callable[[Array], Array]) -> Array:
        return self._means(rows, lambda shares: finish(shares.T))

    @by_chunk
    def predict_proba(self, X: Any) -> Array:
        """Each class's share of the leaf's weight, averaged over the trees."""
        return self._by_class(X, lambda shares: shares)


class TreeRegressor(TreeModel, Regressor):
    _rules: ClassVar = REGRESSOR_RULES
    _n_classes = 0

    def _predict(self, rows: Rows) -> Array:
        return self._means(rows, lambda means: self._as_answer(rows, means))
