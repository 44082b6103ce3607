"""CUDA graphs. A capture changes nothing, and a replay repeats its steps on the same memory."""

import contextlib

import torch

from simulators import cards
from simulators.cuda.products import computed
from simulators.cuda.tensors import tensors_in


class Graph:
    def __init__(self, gpu):
        self.gpu, self.steps, self.before, self.spoiled = gpu, [], [], False

    def reset(self):
        """Destroying a graph spoils the capture that is under way."""
        if self.steps and self.gpu.capturing is not None:
            self.gpu.capturing.spoiled = True
        self.steps, self.before = [], []
        self.gpu.graphs.discard(self)

    __del__ = reset

    def remember(self, func, args, kwargs):
        """Keep what an operation will overwrite, to put it back when the capture ends."""
        written = [
            value
            for argument, value in zip(func._schema.arguments, args, strict=False)
            if argument.alias_info and argument.alias_info.is_write
        ]
        self.before += [(t, t.clone()) for t in tensors_in([written, kwargs.get("out")])]

    @contextlib.contextmanager
    def capturing(self, stream):
        gpu = self.gpu
        if gpu.capturing is not None:
            raise RuntimeError("Only one capture may be under way at a time in a process.")
        gpu.wait()
        gpu.capturing = gpu.thread.capture = self
        gpu.graphs.add(self)
        gpu.capture_streams.add(stream)
        try:
            yield
        finally:
            gpu.capturing = gpu.thread.capture = None
            with self.gpu.unobserved(), torch.no_grad():
                for tensor, old in reversed(self.before):
                    tensor.copy_(old)
        if self.spoiled:
            raise RuntimeError(
                "CUDA error: operation failed due to a previous error during capture"
            )

    def replay(self):
        with self.gpu.unobserved(), torch.no_grad():
            for func, name, args, kwargs, outputs, cost in self.steps:
                if cost:
                    results = tensors_in(computed(self.gpu.card, func, name, args, kwargs))
                    for fixed, fresh in zip(outputs, results, strict=True):
                        if fixed.data_ptr() != fresh.data_ptr():
                            fixed.copy_(fresh)
            self.gpu.counts.launch("graph", sum(step[-1] for step in self.steps), cards.REPLAY)
