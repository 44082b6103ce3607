"""Epochs of Adam, or of descent with momentum, which read nothing back until they end."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from anyfit._backend import Array, Device, replaying
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.descent import minibatches
from anyfit._solvers.losses import Loss
from anyfit.neural.costs import FEWEST_REPLAYED, step_cost
from anyfit.neural.network import Network
from anyfit.neural.operations import adam_update, output_error, output_targets

# Batches go to the device this many at a time, which share the launches around a step.
_GROUP = 8


@dataclass(frozen=True)
class Optimiser:
    adam: bool
    rate: float
    #: The decay of the gradient's running mean, which is the momentum, and of its square's.
    first_decay: float
    second_decay: float
    nesterov: bool
    #: The penalty on the squared weights, for a mean loss.
    penalty: float

    def rates(self, n_done: int, count: int) -> Array:
        """The step of each of the next updates, with Adam's correction for starting at zero."""
        t = n_done + np.arange(1.0, count + 1)
        if not self.adam:
            return np.full(count, self.rate)
        return self.rate * np.sqrt(1 - self.second_decay**t) / (1 - self.first_decay**t)


@dataclass(frozen=True)
class Progress:
    """All that training needs in order to go on."""

    params: Array
    first: Array
    second: Array
    n_updates: int = 0


def _groups(n_rows: int, batch_size: int) -> Iterator[tuple[slice, int]]:
    """Spans of equal batches, and how many are in each. A short last batch goes alone."""
    cut = n_rows - n_rows % batch_size
    for start in range(0, cut, _GROUP * batch_size):
        stop = min(start + _GROUP * batch_size, cut)
        yield slice(start, stop), (stop - start) // batch_size
    if cut < n_rows:
        yield slice(cut, n_rows), 1


class Trainer:
    """It works in place, on its own copy of the progress."""

    def __init__(
        self, device: Device, network: Network, loss: Loss, optimiser: Optimiser, start: Progress
    ) -> None:
        self.device, self.network, self.loss, self.optimiser = device, network, loss, optimiser
        self.params, self.first, self.second = (
            network.turned(device, part) for part in (start.params, start.first, start.second)
        )
        self.n_updates = start.n_updates
        self.layers = network.layers(device, self.params, turned=True)
        self.decay = device.put(optimiser.penalty * network.weight_mask(), self.params.dtype)
        self.total = device.full(1, 0.0)
        self.replay: Callable[..., None] | None = None

    @contextmanager
    def replaying(self, batch_size: int, n_steps: int) -> Iterator[None]:
        """Within this, steps are replayed if they are many, and bound by their launches."""
        profile, work = self.device.profile, step_cost(self.network.sizes, batch_size)
        if n_steps < FEWEST_REPLAYED or profile.seconds(work) > 4 * work.launches * profile.launch:
            yield
            return
        try:
            with replaying(self.device, self._steps) as self.replay:
                yield
        finally:
            self.replay = None

    def progress(self) -> Progress:
        parts = self.params, self.first, self.second
        params, first, second = (self.network.turned(self.device, part, True) for part in parts)
        return Progress(params, first, second, self.n_updates)

    def _steps(self, X: Array, y: Array, shares: Array, rates: Array) -> None:
        """One step for each rate, on equal batches of these rows."""
        device, network, loss = self.device, self.network, self.loss
        size, values = X.shape[0] // rates.shape[0], []
        # The host has a batch's losses with their gradient. A GPU takes all batches' at once.
        targets = None if device.on_host else output_targets(device, loss, y, X, network.sizes[-1])
        for step in range(rates.shape[0]):
            batch = slice(step * size, (step + 1) * size)
            *inputs, output = network.forward(device, self.layers, X[batch, :])
            if targets is None:
                value, error = loss.value_and_gradient(device, output, y[batch, ...])
            else:
                value, error = output, output_error(device, loss, output, targets[:, batch])
            values.append(value)
            gradient = network.backward(device, self.layers, inputs, error * shares[batch])
            self._update(gradient, rates[step : step + 1])
        losses = values[0] if len(values) == 1 else device.xp.concat(values, axis=-1)
        if targets is not None:
            losses = loss.value_and_gradient(device, losses, y)[0]
        self.total += device.float64(losses @ shares) * size

    def _update(self, gradient: Array, rate: Array) -> None:
        device, optimiser, params = self.device, self.optimiser, self.params
        if optimiser.adam:
            decays = optimiser.first_decay, optimiser.second_decay
            adam_update(
                device, params, gradient, self.decay, self.first, self.second, rate, *decays
            )
            return
        gradient += self.decay * params
        self.first *= optimiser.first_decay
        self.first += gradient
        params -= rate * (
            gradient + optimiser.first_decay * self.first if optimiser.nesterov else self.first
        )

    def epoch(self, rows: Rows, batch_size: int, rng: np.random.Generator | None) -> float:
        """Visit every row once. Returns the mean of the losses as they were met."""
        device, dtype = self.device, self.params.dtype
        rates = self.optimiser.rates(self.n_updates, -(-rows.n_rows // batch_size))
        rates, done = device.put(rates, dtype), 0
        self.total[0], steps = 0.0, self.replay or self._steps
        for block, shares, _ in minibatches(rows, batch_size, rng):
            shares = device.cast(shares, dtype)
            for span, count in _groups(block.X.shape[0], batch_size):
                steps(
                    block.X[span, :], block.y[span, ...], shares[span], rates[done : done + count]
                )
                done += count
        self.n_updates += done
        return float(self.total[0]) / rows.n_rows

    def mean_loss(self, rows: Rows, at: Progress | None = None) -> float:
        layers = self.layers if at is None else self.network.layers(self.device, at.params)

        def of_block(block: Block) -> Array:
            output = self.network.forward(self.device, layers, block.X)[-1]
            losses = self.loss.value_and_gradient(self.device, output, block.y)[0]
            return self.device.xp.sum(block.weighted(self.device.float64(losses)))

        return (
            float(rows.reduce(of_block, height=rows.block_height(sum(self.network.sizes), 256)))
            / rows.total_weight
        )
