"""CUDA graphs. A capture changes nothing, and a replay repeats its steps on the same memory."""

import contextlib

import torch

from simulators import cards
from simulators.cuda.products import computed
from simulators.cuda.tensors import tensors_in


class Graph:
    def __init__(self, gpu):
        self.gpu, self.steps, self.before = gpu, [], []

    def remember(self, func, args, kwargs):
        """Keep what an operation will overwrite, to put it back when the capture ends."""
        written = [
            value
            for argument, value in zip(func._schema.arguments, args, strict=False)
            if argument.alias_info and argument.alias_info.is_write
        ]
        self.before += [(t, t.clone()) for t in tensors_in([written, kwargs.get("out")])]

    @contextlib.contextmanager
    def capturing(self):
        self.gpu.wait()
        self.gpu.capture = self
        try:
            yield
        finally:
            self.gpu.capture = None
            with self.gpu.unobserved(), torch.no_grad():
                for tensor, old in reversed(self.before):
                    tensor.copy_(old)

    def replay(self):
        with self.gpu.unobserved(), torch.no_grad():
            for func, name, args, kwargs, outputs, cost in self.steps:
                if cost:
                    results = tensors_in(computed(self.gpu.card, func, name, args, kwargs))
                    for fixed, fresh in zip(outputs, results, strict=True):
                        if fixed.data_ptr() != fresh.data_ptr():
                            fixed.copy_(fresh)
            self.gpu.counts.launch("graph", sum(step[-1] for step in self.steps), cards.REPLAY)
