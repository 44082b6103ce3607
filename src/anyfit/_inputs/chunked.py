"""Rows that lie in the chunks of a Dask array. Each chunk is an ordinary `Rows` to its worker."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from anyfit._backend import HOST, Array, chunks, is_array, is_chunked, to_host
from anyfit._inputs.arrays import Numbers, read_floats, read_numbers, user_device_of
from anyfit._inputs.blocks import Block, spread_positions
from anyfit._inputs.features import as_rows, read_features
from anyfit._inputs.labels import read_labels
from anyfit._inputs.rows import Result, Rows
from anyfit._inputs.targets import read_weights


def chunk_features(X: Any) -> Numbers:
    """One made-up row, with the width, the dtype and the device of X's chunks."""
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, rows by columns, not the shape {X.shape}.")
    if any(np.isnan(size) for size in X.shape[1:]):
        raise ValueError("The number of X's columns is unknown. Call X.compute_chunk_sizes().")
    with user_device_of(X._meta).active():
        return read_features(np.zeros_like(X._meta, shape=(1, *X.shape[1:])))


@dataclass(frozen=True)
class Sources:
    """For each chunk with rows: its delayed X, y and weights, or None, and its first row."""

    X: list[Any]
    y: list[Any]
    weight: list[Any]
    starts: list[int]

    def __reduce__(self) -> Any:
        # A function that is sent to the workers may refer to its rows, but must not take them.
        return Sources, ([], [], [], [])


@dataclass(frozen=True)
class ChunkedRows(Rows):
    """X and y are templates of one row. All that touches the real rows goes through `by_part`."""

    sources: Sources = None  # type: ignore[assignment]
    count: int = 0
    #: What is done to a chunk's rows after they are read.
    steps: tuple[Callable[[Rows], Any], ...] = ()
    weighted: bool = False

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any) -> "ChunkedRows":
        X, features = chunks().with_known_sizes(X), chunk_features(X)
        if X.shape[0] == 0:
            raise ValueError(
                f"X has 0 sample(s) (shape={X.shape}) while a minimum of 1 is required."
            )
        blocks, lengths = chunks().row_chunks(X)

        def aligned(values: Any, argument: str) -> list[Any]:
            if values is None:
                return [None] * len(lengths)
            if is_chunked(values):
                values = chunks().with_known_sizes(values)
            elif argument == "sample_weight":
                values = read_weights(values, X.shape[0], HOST)
            elif isinstance(values, list | tuple):
                values = np.asarray(values) if np.ndim(values) > 1 else read_labels(values)
            else:
                values = to_host(values) if is_array(values) else np.asarray(values)
            if values.ndim == 0 or (argument == "sample_weight" and values.size != len(values)):
                raise ValueError(f"{argument} must have a value for each row, not {values.shape}.")
            if (n_rows := len(values)) != X.shape[0]:
                raise ValueError(
                    f"{argument} has {n_rows} rows and X has {X.shape[0]}. They must match."
                )
            return chunks().chunked_like(values, lengths)

        starts = np.cumsum([0, *lengths[:-1]]).tolist()
        columns = blocks, aligned(y, "y"), aligned(sample_weight, "sample_weight"), starts
        kept = [[part for part, n in zip(column, lengths, strict=True) if n] for column in columns]
        device = features.user_device.compute_device
        with device.active():
            template: dict[str, Any] = vars(as_rows(features, device)) | {"resident": False}
        return cls(
            **template, sources=Sources(*kept), count=X.shape[0], weighted=sample_weight is not None
        )

    @property
    def n_rows(self) -> int:
        return self.count

    @cached_property
    def total_weight(self) -> float:
        if not self.weighted:
            return float(self.count)
        return self.by_part(lambda part: part.total_weight)

    def delayed_parts(self, function: Callable[[Rows], Any]) -> list[Any]:
        """`function` of each chunk's rows, delayed; None for a chunk that has no weight."""

        def of_chunk(X: Array, y: Any, weight: Any, start: int) -> Any:
            features, device = read_numbers(X, "X"), self.device
            with device.active():
                part = replace(as_rows(features, device), y=y, first_row=start)
                if weight is not None:
                    weight = device.xp.reshape(
                        device.float64(read_floats(weight, "sample_weight", device)), (-1,)
                    )
                    if float(device.xp.min(weight)) < 0:
                        raise ValueError("sample_weight has a negative value.")
                    part = replace(part, weight=weight)
                for step in self.steps:
                    if part.weight is not None and not float(device.xp.max(part.weight)) > 0:
                        return None
                    if (part := step(part)) is None:
                        return None
                return function(
                    replace(part, dtype=self.dtype, convert=self.convert, n_columns=self.n_columns)
                )

        sources = self.sources
        return chunks().mapped(of_chunk, sources.X, sources.y, sources.weight, sources.starts)

    def by_part(
        self,
        statistic: Callable[[Rows], Result],
        merge: Callable[[Result, Result], Result] = operator.add,
    ) -> Result:
        (result,) = chunks().computed(
            chunks().merged(self.device, self.delayed_parts(statistic), merge)
        )
        if result is None:
            raise ValueError("Every sample_weight is zero. Give some rows a positive weight.")
        return result

    def each_part(self, change: Callable[[Rows], Rows]) -> "ChunkedRows":
        return replace(self, steps=(*self.steps, change))

    def rewritten(self, function: Callable[[Block], Array]) -> "ChunkedRows":
        """The new y and the weights stay on the workers. X is read from its source as before."""

        def state(part: Rows) -> tuple[Any, ...]:
            return part.map(function), part.weight, part.kept

        def restored(part: Rows) -> Any:
            if part.y is None:
                return None  # class weights left this chunk with none
            y, weight, kept = part.y
            part = replace(part, y=None, weight=None)
            return replace(part if kept is None else part.take(kept), y=y, weight=weight, kept=kept)

        states = chunks().persisted(self.delayed_parts(state))
        return replace(self, sources=replace(self.sources, y=states), steps=(restored,))

    def reduce(
        self,
        statistic: Callable[[Block], Result],
        merge: Callable[[Result, Result], Result] = operator.add,
        height: int | None = None,
    ) -> Result:
        return self.by_part(lambda part: part.reduce(statistic, merge, height), merge)

    def map(self, *_: Any, **__: Any) -> Array:
        raise NotImplementedError("This would gather a value for every row.")

    def weighty(self) -> "ChunkedRows":
        if not self.weighted:
            return self
        rows = self.each_part(Rows.weighty)
        return replace(rows, count=rows.by_part(lambda part: part.n_rows))

    def sample(self, size: int) -> Rows:
        """The few rows that do travel: about `size`, from each chunk in proportion."""
        share = size / self.count

        def few(part: Rows) -> list[Block]:
            # Counted along the whole array, so that many small chunks do not each give a row.
            wanted = math.ceil(share * (part.first_row + part.n_rows)) - math.ceil(
                share * part.first_row
            )
            positions = spread_positions(part.n_rows, wanted or int(self.weighted))
            return [part.take(part.device.put(positions)).block()] if len(positions) else []

        blocks, xp = self.by_part(few), self.device.xp
        X, y, weight = (
            None
            if getattr(blocks[0], name) is None
            else xp.concat([getattr(b, name) for b in blocks])
            for name in ("X", "y", "weight")
        )
        return Rows(self.device, X, self.dtype, self.n_columns, y, weight)

    def require_finite(self) -> None:
        def check(part: Rows) -> int:
            part.require_finite()
            return 0

        self.by_part(check)
