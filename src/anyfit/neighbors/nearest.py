"""The stored rows and `kneighbors`, which all three neighbour models share."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, ClassVar, Self

from anyfit._backend import Array, chunks
from anyfit._base import Model, rules
from anyfit._base.lazy import by_chunk
from anyfit._inputs.chunked import ChunkedRows
from anyfit._inputs.rows import Rows
from anyfit.neighbors.custom import search_by_function
from anyfit.neighbors.index import Index, own_copy
from anyfit.neighbors.spread import Found, SpreadIndex

_POWERS = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": math.inf, "cosine": None}
_COUNT = rules.integer(1)


class NeighborsModel(Model):
    _rules: ClassVar = {
        "n_neighbors": _COUNT,
        "metric": rules.one_of("minkowski", *_POWERS) | rules.FUNCTION,
        "p": rules.number("a number of at least 1", lambda p: p >= 1),
    }

    n_neighbors: int
    metric: str | Callable[[Array, Array], Array]
    p: float

    def _fit(self, rows: Rows) -> None:
        power = float(self.p) if self.metric == "minkowski" else None
        if isinstance(self.metric, str):
            power = _POWERS.get(self.metric, power)
        if self.p not in (2, power):
            raise ValueError(f"p={self.p} needs metric='minkowski', not {self.metric!r}.")
        self._function = self.metric if callable(self.metric) else None
        self._index: Any = self._carried("index", lambda: self._stored(rows, power))
        self.n_samples_fit_ = rows.n_rows

    @property
    def _fits_in_parts(self) -> bool:
        return isinstance(self.metric, str)

    def _fits_on_host(self, n_rows: int, n_columns: int) -> bool:
        """A fit only stores the rows, so they would have to come straight back."""
        return False

    def _stored(self, rows: Rows, power: float | None) -> Index | SpreadIndex:
        if isinstance(rows, ChunkedRows):
            return SpreadIndex(rows, power)
        return Index(own_copy(rows), None) if self._function else Index.of(rows, power)

    def _delayed_answers(
        self,
        answer: Callable[[Any, Any], Any],
        blocks: list[Any],
        n_neighbors: int | None = None,
        *_: Any,
        **__: Any,
    ) -> list[Any]:
        """Where the stored rows are in chunks too, each chunk of queries visits them all."""
        if not isinstance(self._index, SpreadIndex):
            return super()._delayed_answers(answer, blocks)
        shell, index = self._twin(), self._index
        shell._index = Index(index.X, None)

        def finish(chunk: Array, found: Found) -> Any:
            model = shell._twin()
            model._carry = {"query": chunk, "found": found}
            return answer(model, chunk)

        found = [index.delayed(block, n_neighbors or self.n_neighbors) for block in blocks]
        return chunks().mapped(finish, blocks, found)

    @by_chunk
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The nearest fitted rows of each row of X, nearest first. A tie goes to the lower row.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), optional
            By default the fitted rows, none of which then counts as its own neighbour.
        n_neighbors : int, optional
            By default the model's.
        return_distance : bool, default=True

        Returns
        -------
        distances, positions : arrays of shape (n_queries, n_neighbors)
            The positions alone if `return_distance` is False.
        """
        self._require_fitted()
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        device, stored = self._device, self._index.X
        with device.active(), nullcontext() if X is None else self._query(X) as query:
            if query is None:
                user_device, dtype, (distances, rows) = (
                    self._user_device,
                    stored.dtype,
                    self._search_own(k),
                )
            else:
                user_device, dtype = query[1], self._promoted(query[0].dtype, stored)
                distances, rows, _ = self._search(query[0], k)
            if return_distance:
                return user_device.put(device.cast(distances, dtype)), user_device.put(rows)
            return user_device.put(rows)

    def _search(self, queries: Rows, k: int, spare: int = 0) -> Found:
        _COUNT.check("n_neighbors", k)
        if k + spare > self.n_samples_fit_:
            raise ValueError(
                f"n_neighbors={k} is more than the {self.n_samples_fit_ - spare} rows to choose "
                f"from (n_samples={self.n_samples_fit_}). Lower it."
            )
        k = int(k) + spare
        if self._carry is None or queries is not self._carry.get("query rows", [None])[0]:
            return self._find(queries, k)
        found = self._carried("found", lambda: self._find(queries, k))
        if found.rows.shape[1] < k:
            return self._find(queries, k)
        return Found(*(None if part is None else part[:, :k, ...] for part in found))

    def _find(self, queries: Rows, k: int) -> Found:
        if isinstance(self._index, SpreadIndex):
            return self._index.search(queries, k)
        if self._function is None:
            return Found(*self._index.search(queries, k), None)  # type: ignore[call-arg]
        return Found(*search_by_function(self._measured, self._index.X, queries, k), None)

    def _search_own(self, k: int) -> tuple[Array, Array]:
        device, xp, index = self._device, self._device.xp, self._index
        if isinstance(index, SpreadIndex):
            raise ValueError("The fitted rows are a Dask array. Pass them as X.")
        X = index.X if index.unit == 1 else index.X / index.unit
        distances, rows, _ = self._search(Rows(device, X, X.dtype, X.shape[1]), k, spare=1)
        # Skip the row itself, or the last if its copies have crowded it out.
        own = device.cast(rows == device.arange(X.shape[0])[:, None], xp.int64)
        skipped = xp.cumulative_sum(own, axis=1)[:, :k] > 0
        distances, rows = (xp.where(skipped, a[:, 1:], a[:, :k]) for a in (distances, rows))
        return distances, rows

    def _measured(self, A: Array, B: Array) -> Array:
        device, dtype = self._device, self._promoted(A.dtype, B)
        blocks = (device.copy(device.cast(block, dtype)) for block in (A, B))
        return self._call("metric", self._function, (A.shape[0], B.shape[0]), *blocks)


class NearestNeighbors(NeighborsModel):
    """Find the exact nearest rows of a query.

    Parameters
    ----------
    n_neighbors : int, default=5
    metric : str or function, default="minkowski"
        "euclidean", "manhattan", "chebyshev", "minkowski", "cosine", or a function of two blocks
        of rows that returns the matrix of their distances.
    p : float, default=2
        The power of the Minkowski distance.

    Attributes
    ----------
    n_samples_fit_ : int

    Examples
    --------
    >>> NearestNeighbors(n_neighbors=2).fit([[0, 0], [3, 4], [9, 9]]).kneighbors([[0, 0]])
    (array([[0., 5.]]), array([[0, 1]]))
    """

    def __init__(self, n_neighbors: int = 5, *, metric: Any = "minkowski", p: float = 2) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.p = p

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store a copy of the rows of X. `y` is there for pipelines."""
        return self._train(X, y)
