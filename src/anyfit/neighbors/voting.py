"""Predicting from the targets of the nearest rows."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

from anyfit._backend import Array
from anyfit._base import Classifier, Regressor, rules
from anyfit._base.lazy import by_chunk
from anyfit._inputs.blocks import Block, equal_spans
from anyfit._inputs.rows import Rows
from anyfit.neighbors.nearest import NeighborsModel

_WEIGHTS = rules.one_of("uniform", "distance", "softmax") | rules.FUNCTION


class _VotingModel(NeighborsModel):
    _rules: ClassVar = {**NeighborsModel._rules, "weights": _WEIGHTS, "temperature": rules.POSITIVE}
    # The search for the largest k comes first, and serves the rest.
    _sweeps: ClassVar = {"n_neighbors": lambda k: -k, "weights": id, "temperature": float}

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        temperature: float = 1.0,
        metric: Any = "minkowski",
        p: float = 2,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.temperature = temperature
        self.metric = metric
        self.p = p

    def fit(self, X: Any, y: Any) -> Self:
        """Store a copy of the rows of X and of their targets y. Rows have no weights here."""
        return self._train(X, y)

    def _fit(self, rows: Rows) -> None:
        super()._fit(rows)
        self._y: Array = None if rows.y is None else rows.device.copy(rows.y)

    def _poll(self, queries: Rows, width: int, tally: Callable[[Array, Array], Array]) -> Array:
        """`tally(weights, neighbours' y)`, with `width` values a query, a block at a time."""
        self._check_parameters()
        device = queries.device
        distances, neighbours, y = self._search(queries, self.n_neighbors)
        weights, xp = self._weigh(distances), device.xp

        def of_block(block: Block) -> Array:
            if y is not None:
                return tally(block.X, block.y)
            targets = device.take_rows(self._y, xp.reshape(block.y, (-1,)))
            return tally(block.X, xp.reshape(targets, (*block.y.shape, *targets.shape[1:])))

        # Rows that were searched on Dask's workers have brought their targets along.
        polls = Rows(
            device, weights, weights.dtype, weights.shape[1], neighbours if y is None else y
        )
        return polls.map(of_block, polls.block_height(4 * width))

    def _weigh(self, distances: Array) -> Array:
        """A weight for each neighbour, the largest of a query being 1, so that none overflows."""
        xp, nearest = self._device.xp, distances[:, :1]
        if self.weights == "uniform":
            return xp.ones_like(distances)
        if self.weights == "softmax":
            return xp.exp((nearest - distances) / float(self.temperature))
        if self.weights == "distance":
            if self._function is not None and bool(xp.any(nearest < 0)):
                raise ValueError("weights='distance' needs a metric that is never negative.")
            # Exact matches share all the weight.
            return xp.where(distances > 0, nearest / distances, 1.0)
        weights = self._call("weights", self.weights, tuple(distances.shape), distances)
        largest = xp.max(weights, axis=1, keepdims=True)
        if bool(xp.any(weights < 0)) or float(xp.min(largest)) == 0:
            raise ValueError(
                "The weights function must give no negative weight, and each query a positive one."
            )
        return weights / largest


class KNeighborsClassifier(_VotingModel, Classifier):  # type: ignore[misc]
    """Predict the class with the most weight among the exact nearest rows.

    Tied distances go to the lower row, and tied votes to the first of `classes_`.

    Parameters
    ----------
    n_neighbors : int, default=5
    weights : {"uniform", "distance", "softmax"} or function, default="uniform"
        A neighbour counts 1, 1 / distance, or exp(-distance / temperature). A function maps the
        matrix of distances to one of weights.
    temperature : float, default=1.0
    metric, p
        As for `NearestNeighbors`.

    Examples
    --------
    >>> model = KNeighborsClassifier(3).fit([[0], [1], [2], [9]], ["a", "a", "b", "b"])
    >>> model.predict_proba([[0.5]]).round(3)
    array([[0.667, 0.333]])
    """

    def _from_scores(self, rows: Rows, finish: Callable[[Array], Array]) -> Array:
        device = rows.device
        classes = device.arange(len(self._labels))[:, None]

        def tally(weights: Array, codes: Array) -> Array:
            (n_queries, k), n_classes = weights.shape, classes.shape[0]
            votes = device.full((n_classes, n_queries), 0.0)
            # By rank, so that each rank's votes lie together.
            codes, weights = (device.copy(a.T)[:, None, :] for a in (codes, weights))
            for ranks in equal_spans(k, 1 + device.block_bytes() // (32 * n_classes * n_queries)):
                terms = device.float64(classes == codes[ranks, ...])
                if self.weights == "uniform":  # counts are exact in any order
                    votes += device.xp.sum(terms, axis=0)
                    continue
                terms *= weights[ranks, ...]
                # Nearest first, so that every backend adds in the same order.
                for rank in range(terms.shape[0]):
                    votes += terms[rank, ...]
            return finish(votes)

        return self._poll(rows, len(self._labels), tally)

    @by_chunk
    def predict_proba(self, X: Any) -> Array:
        """Each class's share of the neighbours' weight, with shape (n_samples, n_classes)."""
        return self._by_class(X, lambda votes: votes / self._device.xp.sum(votes, axis=0))


class KNeighborsRegressor(_VotingModel, Regressor):  # type: ignore[misc]
    """Predict the weighted mean target of the exact nearest rows, for one target or many.

    It takes the parameters of `KNeighborsClassifier`.

    Examples
    --------
    >>> KNeighborsRegressor(2).fit([[0], [1], [9]], [10, 20, 90]).predict([[0.2]])
    array([15.])
    """

    def _predict(self, rows: Rows) -> Array:
        device, xp = rows.device, rows.device.xp

        def mean(weights: Array, y: Array) -> Array:
            targets = device.float64(y)
            # About the nearest target, equal targets average to exactly themselves.
            nearest = targets[:, 0, :]
            shift = xp.sum((targets - nearest[:, None, :]) * weights[:, :, None], axis=1)
            means = nearest + shift / xp.sum(weights, axis=1, keepdims=True)
            return device.cast(means, self._promoted(rows.dtype, self._y))

        self._check_parameters()
        return self._poll(rows, self._y.shape[1] * self.n_neighbors, mean)
