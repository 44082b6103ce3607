"""Single decision trees."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from anyfit._backend import Array, limit_threads
from anyfit._base import rules
from anyfit._base.lazy import by_chunk
from anyfit._base.model import generator
from anyfit._inputs.rows import Rows
from anyfit.trees.base import TreeClassifier, TreeModel, TreeRegressor
from anyfit.trees.parallel import threads_for
from anyfit.trees.text import tree_text
from anyfit.trees.view import TreeView


class _DecisionTree(TreeModel):
    def _fit(self, rows: Rows) -> None:
        from anyfit.trees.growth import Table, grow_tree

        plan = self._plan(rows.n_rows, rows.n_columns)
        seed = int(generator(self.random_state).integers(2**63))
        weight = np.ones(rows.n_rows) if rows.weight is None else rows.weight
        with limit_threads(self.n_jobs):
            threads = threads_for(rows.n_rows * rows.n_columns)
            table = Table.of(rows, self._n_classes, threads)
            self._trees = grow_tree(table, plan, weight, seed, threads, lone=True)
        self._describe_columns(rows, table.ranks.missing)

    def _verdict(self, node: int) -> str:
        raise NotImplementedError

    @property
    def tree_(self) -> TreeView:
        """The nodes, as arrays."""
        self._require_fitted()
        if "view" not in self._trees.cache:
            self._trees.cache["view"] = TreeView(self._trees, self._n_classes > 0)
        return self._trees.cache["view"]

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self.tree_.n_leaves

    @by_chunk
    def apply(self, X: Any) -> Array:
        """The node of `tree_` in which each row ends."""
        return self._leaves(X)[:, 0]

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which a tree on these rows loses leaves, with its `impurities`."""
        from anyfit.trees.pruning import pruning_path

        tree = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).tree_
        shares = tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]
        alphas, impurities = pruning_path(tree.children_left, tree.impurity * shares)
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def export_text(self, feature_names: Any = None, max_depth: int | None = None) -> str:
        """The tree as indented rules, with each leaf's prediction and its number of rows.

        Parameters
        ----------
        feature_names : list of str, optional
            By default those of the frame that was fitted, or x0, x1, ...
        max_depth : int, optional
            Print only this many levels of splits.
        """
        (rules.NONE | rules.integer(0)).check("max_depth", max_depth)
        return tree_text(self.tree_, self._conditions(feature_names), self._verdict, max_depth)

    def _conditions(self, feature_names: Any) -> Callable[[int], tuple[str, str]]:
        """A function that words the two branches of a node."""
        tree = self.tree_
        if feature_names is None:
            numbered = [f"x{j}" for j in range(self.n_features_in_)]
            feature_names = self._shown_names or self._columns or numbered
        names = [str(name) for name in feature_names]
        if len(names) != self.n_features_in_:
            raise ValueError(
                f"feature_names has {len(names)} names for {self.n_features_in_} columns."
            )

        def conditions(node: int) -> tuple[str, str]:
            left, right = tree.conditions(node, names, self._narrow_columns)
            if not self._has_missing[tree.feature[node]] or tree.threshold[node] == np.inf:
                return left, right
            if tree.missing_go_to_left[node]:
                return f"{left} or missing", right
            return left, f"{right} or missing"

        return conditions


class DecisionTreeClassifier(_DecisionTree, TreeClassifier):
    """A tree of exact splits, each the one that most lowers the classes' impurity.

    A split lies midway between two values, in the input's precision, and equal gains go to the
    lowest column and threshold. NaN goes to the side that is better for it at each split.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        The last two are the same.
    max_depth : int, optional
    min_samples_split : int or float, default=2
        The fewest rows that are split. A float is a share of all rows.
    min_samples_leaf : int or float, default=1
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight in a leaf.
    max_features : int, float, "sqrt" or "log2", optional
        How many columns are drawn at each split; more if all of those are constant. By default all.
    max_leaf_nodes : int, optional
        Keep this many leaves, taking the best splits first.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity, times the node's share of the weight, for a split.
    ccp_alpha : float, default=0.0
        The price of a leaf in cost-complexity pruning.
    class_weight : dict or "balanced", optional
    n_jobs : int, optional
        The number of threads; by default all available cores. It does not change the result.
    random_state : int or NumPy generator, optional
        For the draws of `max_features`.

    Attributes
    ----------
    feature_importances_ : NumPy array of shape (n_features,)
    tree_ : the nodes, under scikit-learn's names

    Examples
    --------
    >>> tree = DecisionTreeClassifier().fit([[0], [1], [9], [10]], ["low", "low", "high", "high"])
    >>> print(tree.export_text(["size"]), end="")
    |--- size <= 5
    |   |--- class: low (2 rows)
    |--- size >  5
    |   |--- class: high (2 rows)
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        class_weight: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _verdict(self, node: int) -> str:
        means = self.tree_.means[node]
        share = "" if means.max() == 1 else f", {means.max():.1%}"
        return f"class: {self._labels.classes[means.argmax()]}{share}"


class DecisionTreeRegressor(_DecisionTree, TreeRegressor):
    """A tree of exact splits, each the one that most lowers the squared error of all targets.

    It takes the parameters of `DecisionTreeClassifier`, less `class_weight`, and its `criterion`
    is "squared_error".

    Examples
    --------
    >>> DecisionTreeRegressor(max_depth=1).fit([[0], [1], [9], [10]], [1, 3, 7, 9]).predict([[2]])
    array([2.])
    """

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: Any = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep(locals())

    def _verdict(self, node: int) -> str:
        tree = self.tree_
        return "value: " + ", ".join(f"{mean:.{tree.digits}g}" for mean in tree.means[node])
