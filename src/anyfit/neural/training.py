"""Epochs of Adam, or of descent with momentum, which read nothing back until they end."""

from dataclasses import dataclass

import numpy as np

from anyfit._backend import Array, Device, replayable
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.descent import minibatches
from anyfit._solvers.losses import Loss
from anyfit.neural.network import Network
from anyfit.neural.operations import adam_update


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
        self.step = replayable(device, self._step)

    def progress(self) -> Progress:
        parts = self.params, self.first, self.second
        params, first, second = (self.network.turned(self.device, part, True) for part in parts)
        return Progress(params, first, second, self.n_updates)

    def _step(self, X: Array, y: Array, shares: Array, rate: Array) -> None:
        device, optimiser, params = self.device, self.optimiser, self.params
        value, gradient = self.network.loss_and_gradient(
            device, self.layers, self.loss, X, y, shares
        )
        self.total += device.float64(value) * X.shape[0]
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
        self.total[0] = 0.0
        for block, shares, batches in minibatches(rows, batch_size, rng):
            shares = device.cast(shares, dtype)
            for batch in batches:
                self.step(
                    block.X[batch, :], block.y[batch, ...], shares[batch], rates[done : done + 1]
                )
                done += 1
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
