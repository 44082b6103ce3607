"""Rows that stay in their Dask chunks: each is searched where it lies, and the best k merged."""

import copy
from typing import Any, NamedTuple

from anyfit._backend import Array, Device, chunks, device_of
from anyfit._base.moving import moved
from anyfit._inputs.chunked import ChunkedRows
from anyfit._inputs.features import as_rows, read_features
from anyfit._inputs.rows import Rows
from anyfit.neighbors.index import Index


class Found(NamedTuple):
    """A row for each query and a column for each neighbour."""

    distances: Array
    rows: Array
    #: The neighbours' targets, or None.
    y: Array


class SpreadIndex:
    def __init__(self, rows: ChunkedRows, power: float | None) -> None:
        def shelve(part: Rows) -> tuple[Index, Array, int]:
            y = None if part.y is None else part.device.copy(part.y)
            return Index.of(part, power), y, part.first_row

        self.shelves = chunks().persisted(rows.delayed_parts(shelve))
        self.device = rows.device
        #: No rows, but their dtype.
        self.X = rows.device.cast(rows.X[:0, :], rows.dtype)

    def _moved_to(self, user_device: Device) -> "SpreadIndex":
        if user_device != self.device:
            raise TypeError(
                "This model's rows are on Dask's workers, and cannot be moved. Refit it."
            )
        twin = copy.copy(self)
        twin.X = self.device.put(self.X)
        return twin

    def delayed(self, queries: Any, k: int) -> Any:
        """`Found` for some queries, which may be delayed themselves; None if there are none."""
        device = self.device

        def search(shelf: tuple[Index, Array, int], queries: Array) -> Found | None:
            if queries.shape[0] == 0:
                return None
            with device.active():
                # A shelf that has been pickled lies on whichever GPU was then current.
                here = device_of(shelf[0].X) == device
                index, y, first_row = shelf if here else moved(shelf, device)
                asked = as_rows(read_features(queries), device)
                distances, rows = index.search(asked, min(k, index.X.shape[0]))
                return Found(distances, rows + first_row, None if y is None else y[rows])

        def merge(earlier: Found, later: Found) -> Found:
            xp = device.xp
            both = [
                None if a is None else xp.concat([a, b], axis=1)
                for a, b in zip(earlier, later, strict=True)
            ]
            # A stable sort leaves a tie to the earlier chunk, which has the lower rows.
            order = xp.argsort(both[0], axis=1, stable=True)[:, :k]
            return Found(
                *(None if a is None else a[device.arange(a.shape[0])[:, None], order] for a in both)
            )

        return chunks().merged(
            device, chunks().mapped(search, self.shelves, [queries] * len(self.shelves)), merge
        )

    def search(self, queries: Rows, k: int) -> Found:
        (shared,) = chunks().mapped(lambda _: queries.X, [0])
        return chunks().computed(self.delayed(shared, k))[0]
