"""Random forests."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from tqdm import tqdm

from anyfit._backend import HOST, Array, limit_threads, parallel_map
from anyfit._base import rules
from anyfit._base.lazy import by_chunk
from anyfit._base.model import generator
from anyfit._inputs.rows import Rows
from anyfit._inputs.targets import class_factors
from anyfit.metrics import accuracy_score, r2_score
from anyfit.trees.base import (
    CLASSIFIER_RULES,
    FRACTION,
    REGRESSOR_RULES,
    TreeClassifier,
    TreeModel,
    TreeRegressor,
)
from anyfit.trees.decision_tree import DecisionTreeClassifier, DecisionTreeRegressor
from anyfit.trees.parallel import threads_for
from anyfit.trees.structure import Trees
from anyfit.trees.traversal import leaf_means, walk

_RULES = {
    "n_estimators": rules.integer(1),
    "bootstrap": rules.FLAG,
    "max_samples": rules.NONE | rules.integer(1) | FRACTION,
    "oob_score": rules.FLAG,
}


class _Forest(TreeModel):
    # Out-of-bag predictions have a row for each row of X, whatever its weight.
    _keeps_weightless_rows = True
    _tree_class: ClassVar[type[TreeModel]]

    n_estimators: int
    bootstrap: bool
    max_samples: float | None
    oob_score: bool
    verbose: bool

    def _fit(self, rows: Rows) -> None:
        from anyfit.trees.growth import Table, grow_tree

        weight = np.ones(rows.n_rows) if rows.weight is None else rows.weight
        counted = np.flatnonzero(weight)
        n_draws, plan = self._n_draws(len(counted)), self._plan(len(counted), rows.n_columns)
        seeds = generator(self.random_state).integers(2**63, size=self.n_estimators).tolist()
        left_out_sums = np.zeros((rows.n_rows * self.oob_score, self._n_classes or rows.y.shape[1]))
        left_out_counts = np.zeros(len(left_out_sums))

        def grow(seed: int) -> tuple[Trees, Array, Array]:
            drawn = weight
            if self.bootstrap:
                drawn = self._rebalanced(rows, _bootstrap(weight, counted, n_draws, seed))
            tree = grow_tree(table, plan, drawn, seed, 0, lone=False)
            if not self.oob_score:
                return tree, None, None
            left_out = np.flatnonzero(drawn == 0)
            return tree, left_out, _tree_values(tree, rows, left_out)

        def collect(result: tuple[Trees, Array, Array]) -> Trees:
            tree, left_out, values = result
            if self.oob_score:
                left_out_sums[left_out] += values
                left_out_counts[left_out] += 1
            return tree

        with limit_threads(self.n_jobs):
            threads = threads_for(rows.n_rows * rows.n_columns * self.n_estimators / 50)
        table = Table.of(rows, self._n_classes, threads)
        with parallel_map(grow, seeds, threads) as results:
            grown = map(collect, results)
            if self.verbose:
                grown = tqdm(grown, type(self).__name__, self.n_estimators, unit="tree")
            self._trees = Trees.joined(grown, self.n_estimators)
        self._describe_columns(rows, table.ranks.missing)
        if self.oob_score:
            self._score_left_out(
                rows, rows.host_sample_weight() * (weight > 0), left_out_sums, left_out_counts
            )

    def _n_draws(self, n_rows: int) -> int:
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise ValueError("oob_score and max_samples need bootstrap=True.")
        if isinstance(self.max_samples, Integral):
            if self.max_samples > n_rows:
                raise ValueError(f"max_samples={self.max_samples} is more than the {n_rows} rows.")
            return int(self.max_samples)
        return max(1, round((self.max_samples or 1) * n_rows))

    def _rebalanced(self, rows: Rows, weight: Array) -> Array:
        """The weights of a bootstrap sample, after any correction of its own."""
        return weight

    def _score_left_out(self, rows: Rows, weight: Array, sums: Array, counts: Array) -> None:
        judged = counts > 0
        if not weight[judged].any():
            raise ValueError("No row was left out of any tree. Raise n_estimators for oob_score.")
        means = sums / np.maximum(counts, 1)[:, None]
        if not judged.all():
            warnings.warn(
                f"{(~judged).sum()} rows were in every tree's sample. oob_score_ leaves them out, "
                "and their out-of-bag prediction is the others' mean. Raise n_estimators.",
                stacklevel=2,
            )
            means[~judged] = means[judged].mean(axis=0)
        self.oob_score_ = self._keep_left_out(rows.y, means, weight * judged)

    def _keep_left_out(self, y: Array, means: Array, weight: Array) -> float:
        """Store the out-of-bag predictions, and return their score."""
        raise NotImplementedError

    @property
    def estimators_(self) -> list[Any]:
        """The trees, as fitted models that share the forest's arrays."""
        self._require_fitted()
        names = set(self._tree_class._get_param_names()) - {"class_weight", "random_state"}
        template = self._tree_class(**{name: getattr(self, name) for name in names})
        shared = tuple(name for name in self._fitted_names if not name.startswith("oob_"))
        for name in shared:
            setattr(template, name, getattr(self, name))
        template._fitted_names = shared
        trees = [template._twin() for _ in range(len(self._trees))]
        for number, tree in enumerate(trees):
            tree._trees = self._trees[number]
        return trees

    @by_chunk
    def apply(self, X: Any) -> Array:
        """The node in which each row ends in each tree, with shape (n_samples, n_estimators)."""
        return self._leaves(X)


def _bootstrap(weight: Array, counted: Array, n_draws: int, seed: int) -> Array:
    """Each row's weight times how often it is drawn. Only the `counted` rows can be."""
    rng, drawn = np.random.default_rng(seed), np.zeros(len(weight))
    for done in range(0, n_draws, 2**16):
        np.add.at(drawn, counted[rng.integers(len(counted), size=min(2**16, n_draws - done))], 1.0)
    drawn *= weight
    return drawn


def _tree_values(tree: Trees, rows: Rows, chosen: Array) -> Array:
    """One tree's predictions for some of the fitted rows, a block at a time."""
    paths, rows = tree.paths_in(HOST), replace(rows, y=None, weight=None)
    values = np.empty((len(chosen), tree.values.shape[1]))
    height = max(256, 2**19 // rows.n_columns)
    for start in range(0, len(chosen), height):
        block = rows.take(chosen[start : start + height]).block()
        values[start : start + height] = leaf_means(
            HOST, paths, walk(HOST, paths, block.X, block.residue)
        )
    return values


class RandomForestClassifier(_Forest, TreeClassifier):
    """The mean class shares of trees that each see a bootstrap sample and random columns.

    It takes the parameters of `DecisionTreeClassifier`, with `max_features="sqrt"`, and these.

    Parameters
    ----------
    n_estimators : int, default=100
    bootstrap : bool, default=True
        If False, every tree sees every row.
    max_samples : int or float, optional
        The rows drawn for a tree, or their share. By default as many as there are.
    oob_score : bool, default=False
        Score each row by the trees that did not see it.
    class_weight : dict, "balanced" or "balanced_subsample", optional
        The last balances each tree's own sample.
    random_state : int or NumPy generator, optional
        One seed gives one forest, whatever `n_jobs` and the array library.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    estimators_ : list of DecisionTreeClassifier
    feature_importances_ : NumPy array of shape (n_features,)
    oob_score_ : float
    oob_decision_function_ : NumPy array of shape (n_samples, n_classes)

    Examples
    --------
    >>> forest = RandomForestClassifier(random_state=0).fit([[0], [1], [9], [10]], [1, 1, 2, 2])
    >>> forest.predict([[2], [8]])
    array([1, 2])
    """

    _tree_class = DecisionTreeClassifier
    _rules: ClassVar = {
        **CLASSIFIER_RULES,
        **_RULES,
        "class_weight": rules.SHARED["class_weight"] | rules.one_of("balanced_subsample"),
    }

    class_weight: Any

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: Any = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool = False,
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def _rebalanced(self, rows: Rows, weight: Array) -> Array:
        if self.class_weight != "balanced_subsample":
            return weight
        totals = np.bincount(rows.y, weight, self._n_classes)
        return weight * class_factors("balanced", self._labels.classes, totals)[rows.y]

    def _keep_left_out(self, y: Array, means: Array, weight: Array) -> float:
        self.oob_decision_function_ = means
        return accuracy_score(y, means.argmax(axis=1), sample_weight=weight)


class RandomForestRegressor(_Forest, TreeRegressor):
    """The mean prediction of trees that each see a bootstrap sample, for one target or many.

    It takes the parameters of `RandomForestClassifier`, less `class_weight`, with
    `criterion="squared_error"` and `max_features=1.0`. Out-of-bag results are `oob_score_`, an R2,
    and `oob_prediction_`.

    Examples
    --------
    >>> forest = RandomForestRegressor(random_state=0).fit([[0], [10]] * 20, [2, 8] * 20)
    >>> forest.predict([[2], [8]])
    array([2., 8.])
    """

    _tree_class = DecisionTreeRegressor
    _rules: ClassVar = {**REGRESSOR_RULES, **_RULES}

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: Any = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def _keep_left_out(self, y: Array, means: Array, weight: Array) -> float:
        self.oob_prediction_ = means.reshape(len(means), *self._target_shape)
        return r2_score(y, means, sample_weight=weight)
