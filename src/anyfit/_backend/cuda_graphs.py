"""Replaying a step of many small operations as one CUDA graph."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import torch

from anyfit._backend.arrays import Array

# Plain calls before a capture, which spare a brief job its cost.
_WARM_UP = 2
# A process may capture one graph at a time, and must destroy none meanwhile.
_CAPTURE_LOCK = threading.Lock()
# For each GPU, the capture streams that no graph is using. cuBLAS keeps a workspace for each
# stream, and a graph frees its stream's as it ends. So streams are reused, but never shared.
_IDLE_STREAMS: defaultdict[Any, list[Any]] = defaultdict(list)


class Replay:
    """A graph for each set of argument shapes, which reads its arguments from fixed tensors.

    Graphs run on the caller's current stream, and are destroyed when the context ends.
    """

    def __init__(self, step: Callable[..., None]) -> None:
        self.step = step
        self.calls: Counter[Any] = Counter()
        self.graphs: dict[Any, Any] = {}
        self.inputs: dict[Any, list[Array]] = {}
        self.place: Any = None
        self.stream: Any = None

    def __enter__(self) -> "Replay":
        return self

    def __exit__(self, *failure: Any) -> None:
        with _CAPTURE_LOCK:
            while self.graphs:
                self.graphs.popitem()[1].reset()
            if self.stream is not None:
                _IDLE_STREAMS[self.place].append(self.stream)
                self.stream = None
        self.inputs.clear()

    def __call__(self, *arrays: Array) -> None:
        shapes = tuple(array.shape for array in arrays)
        self.calls[shapes] += 1
        if self.calls[shapes] < _WARM_UP:
            self.step(*arrays)
        elif self.calls[shapes] == _WARM_UP:
            self._warm_up(arrays)
        else:
            if shapes not in self.graphs:
                self._capture(shapes, [torch.empty_like(array) for array in arrays])
            for fixed, array in zip(self.inputs[shapes], arrays, strict=True):
                fixed.copy_(array)
            self.graphs[shapes].replay()

    def _warm_up(self, arrays: tuple[Array, ...]) -> None:
        """On the stream that captures, so that cuBLAS's workspace is not in the graph's memory."""
        current = torch.cuda.current_stream()
        with _CAPTURE_LOCK:
            if self.stream is None:
                self.place = arrays[0].device
                idle = _IDLE_STREAMS[self.place]
                # PyTorch deals streams from a small pool for each priority. Users seldom take this.
                self.stream = idle.pop() if idle else torch.cuda.Stream(self.place, priority=-1)
            side = self.stream
            side.wait_stream(current)
            try:
                with torch.cuda.stream(side):
                    self.step(*arrays)
            finally:
                current.wait_stream(side)

    def _capture(self, shapes: Any, inputs: list[Array]) -> None:
        """Record the step without running it."""
        with _CAPTURE_LOCK:
            graph = self.graphs[shapes] = torch.cuda.CUDAGraph()
            self.inputs[shapes] = inputs
            with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"):
                self.step(*inputs)
