"""Answering a Dask array lazily, a chunk at a time."""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

from anyfit._backend import chunks, is_chunked
from anyfit._inputs.chunked import chunk_features

Method = TypeVar("Method", bound=Callable[..., Any])


def by_chunk(method: Method) -> Method:
    """Let a method whose answer has a row for each row of X take a Dask array too."""

    @functools.wraps(method)
    def answer(self: Any, X: Any = None, *args: Any, **options: Any) -> Any:
        if not is_chunked(X):
            return method(self, X, *args, **options)
        # One made-up row shows any fault in the call now, and the shape and type of the answer.
        example = method(self, chunk_features(X).values, *args, **options)
        many = isinstance(example, tuple)
        empty = tuple(part[:0] for part in example) if many else example[:0]

        def of_chunk(model: Any, chunk: Any) -> Any:
            return method(model, chunk, *args, **options) if chunk.shape[0] else empty

        blocks, lengths = chunks().row_chunks(X)
        answers = self._delayed_answers(of_chunk, blocks, *args, **options)
        if not many:
            return chunks().assembled(answers, lengths, example)
        return tuple(
            chunks().assembled(chunks().mapped(operator.itemgetter(i), answers), lengths, part)
            for i, part in enumerate(example)
        )

    return cast(Method, answer)


def gathered(values: Any) -> Any:
    """Labels, targets or predictions in memory, for a score."""
    return chunks().gathered(values) if is_chunked(values) else values
