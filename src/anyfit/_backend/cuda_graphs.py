"""Replaying a step of many small operations as one CUDA graph."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

from anyfit._backend.arrays import Array

# Plain calls before a capture. They set up cuBLAS, and spare a brief job the capture.
_WARM_UP = 8


class Replay:
    """A graph for each set of argument shapes, which reads its arguments from fixed tensors."""

    def __init__(self, step: Callable[..., None]) -> None:
        self.step = step
        self.calls: Counter[Any] = Counter()
        self.graphs: dict[Any, tuple[Any, list[Array]]] = {}

    def __call__(self, *arrays: Array) -> None:
        shapes = tuple(array.shape for array in arrays)
        self.calls[shapes] += 1
        if self.calls[shapes] <= _WARM_UP:
            self.step(*arrays)
            return
        if shapes not in self.graphs:
            graph, inputs = torch.cuda.CUDAGraph(), [array.clone() for array in arrays]
            # A capture records the step without running it.
            with torch.cuda.graph(
                graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"
            ):
                self.step(*inputs)
            self.graphs[shapes] = graph, inputs
        graph, inputs = self.graphs[shapes]
        for fixed, array in zip(inputs, arrays, strict=True):
            fixed.copy_(array)
        graph.replay()
