"""What the two networks share: their parameters, and when training stops."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import ClassVar, NamedTuple

import numpy as np

from anyfit._backend import Array
from anyfit._base import rules
from anyfit._base.iterative import IterativeModel
from anyfit._base.model import generator
from anyfit._inputs.arrays import require_in_range
from anyfit._inputs.blocks import Block
from anyfit._inputs.rows import Rows
from anyfit._solvers.losses import Loss
from anyfit._solvers.stopping import Solution
from anyfit.neural.costs import host_trains_sooner
from anyfit.neural.network import Network
from anyfit.neural.scaling import InputScaling
from anyfit.neural.training import Optimiser, Progress, Trainer

_COUNT = rules.integer(1)
_DECAY = rules.number("a number from 0 up to 1", lambda value: 0 <= value < 1)
# Updates without a gain after which a network that still answers a constant is given up.
_PLATEAU = 2000
# About how long a fit runs before it stops by itself.
_USUAL_EPOCHS = 50
_CONSTANT = (
    "made no progress, or none beyond a constant. Try another learning_rate_init or activation."
)


class Task(NamedTuple):
    #: With the targets as the loss wants them.
    rows: Rows
    loss: Loss
    n_outputs: int
    #: The loss of the best answer that ignores X, and what turns a loss into the user's units.
    constant_loss: float
    unit: float


class MultiLayerPerceptron(IterativeModel):
    _rules: ClassVar = {
        "hidden_layer_sizes": _COUNT
        | rules.Rule(
            "a sequence of them",
            lambda sizes: (
                isinstance(sizes, tuple | list | np.ndarray) and all(map(_COUNT.accepts, sizes))
            ),
        ),
        "activation": rules.one_of("relu", "logistic", "tanh"),
        "solver": rules.one_of("adam", "sgd"),
        "batch_size": rules.one_of("auto") | _COUNT,
        "learning_rate_init": rules.POSITIVE,
        "momentum": _DECAY,
        "nesterovs_momentum": rules.FLAG,
        "beta_1": _DECAY,
        "beta_2": _DECAY,
        "early_stopping": rules.FLAG,
        "validation_fraction": rules.number(
            "a number between 0 and 1", lambda value: 0 < value < 1
        ),
        "n_iter_no_change": _COUNT,
    }

    _progress: Progress
    _scaling: InputScaling
    _n_seen: int

    def _task(self, rows: Rows, settled: bool) -> Task:
        """What is to be learned. Once `settled`, the scale of the targets stays as it is."""
        raise NotImplementedError

    def _strata(self, rows: Rows) -> Array:
        """Groups that the validation rows should draw on evenly."""
        return np.zeros(rows.n_rows, np.int64)

    def _fit(self, rows: Rows) -> None:
        trainer, task, rng = self._prepare(rows)
        rows, held_out = self._split(task.rows, rng) if self.early_stopping else (task.rows, None)
        rows, shuffler = rows.settled(), rng if self.shuffle else None
        stopping, history, judged = self._stopping(), [], []
        trouble = stopping.out_of_steps("Raise max_iter or learning_rate_init")
        best, kept, idle = math.inf, self._progress, 0
        updates_an_epoch = -(-rows.n_rows // self._batch_size(rows.n_rows))
        replay = trainer.replaying(self._batch_size(rows.n_rows), self.max_iter * updates_an_epoch)
        with replay, stopping.steps() as epochs:
            for _ in epochs:
                history.append(trainer.epoch(rows, self._batch_size(rows.n_rows), shuffler))
                judged.append(history[-1] if held_out is None else trainer.mean_loss(held_out))
                if not math.isfinite(judged[-1]):
                    break
                idle = 0 if judged[-1] < best - self.tol else idle + 1
                if judged[-1] < best:
                    best, kept = judged[-1], trainer.progress()
                # A network often rests at the constant answer for a while before it finds more.
                resting = min(history) > 0.98 * task.constant_loss > 0
                if idle >= max(self.n_iter_no_change, resting * _PLATEAU / updates_an_epoch):
                    stuck = self.tol < history[-1] > 0.999 * history[0]
                    trouble = _CONSTANT if resting or stuck else None
                    break
        sample = rows.sample(2048)
        reached = trainer.mean_loss(sample)
        self._require_stable(reached, max(task.constant_loss, 0.5))
        if reached > max(2 * min(history), task.constant_loss / 2, self.tol):
            trouble = trouble or "ended with its loss rising. Lower learning_rate_init."
        # Late in training, Adam's loss leaps now and then, and the last epoch may end in a leap.
        leapt = idle and reached > 1.25 * trainer.mean_loss(sample, kept)
        self._progress = kept if self.early_stopping or leapt else trainer.progress()
        self.validation_losses_ = [task.unit * loss for loss in judged] if held_out else None
        self._record(Solution(None, history, trouble), task.unit)

    def _partial_fit(self, rows: Rows) -> None:
        if self.early_stopping:
            raise ValueError("partial_fit runs one epoch, so it needs early_stopping=False.")
        trainer, task, rng = self._prepare(rows)
        rows, sample = task.rows, task.rows.sample(256)
        before = trainer.mean_loss(sample)
        with trainer.replaying(
            batch_size := self._batch_size(rows.n_rows), rows.n_rows // batch_size
        ):
            loss = trainer.epoch(rows, batch_size, rng if self.shuffle else None)
        if not (reached := trainer.mean_loss(sample)) <= 1.5 * before:
            self._require_stable(reached, self._network.sizes[-1] / 2)
        self._progress = trainer.progress()
        self._losses = [*getattr(self, "_losses", []), task.unit * loss]
        self.n_iter_ = len(self._losses)

    @property
    def _settled(self) -> bool:
        return self._n_seen >= 64 or self._progress.n_updates >= 64

    def _batch_size(self, n_rows: int) -> int:
        return min(200 if self.batch_size == "auto" else int(self.batch_size), n_rows)

    def _sizes(self, n_inputs: int, n_outputs: int) -> tuple[int, ...]:
        hidden = self.hidden_layer_sizes
        hidden = [hidden] if isinstance(hidden, Integral) else hidden
        return tuple(map(int, (n_inputs, *hidden, n_outputs)))

    def _fits_on_host(self, n_rows: int, n_columns: int) -> bool:
        return self._trains_on_host(n_rows, n_columns, min(self.max_iter, _USUAL_EPOCHS))

    def _updates_on_host(self, n_rows: int, n_columns: int) -> bool:
        return self._trains_on_host(n_rows, n_columns, 1)

    def _trains_on_host(self, n_rows: int, n_columns: int, n_epochs: int) -> bool:
        # The targets have not been read yet, and the last layer is seldom the large one.
        sizes = self._sizes(n_columns, 4)
        return host_trains_sooner(self._device, sizes, n_rows, self._batch_size(n_rows), n_epochs)

    def _prepare(self, rows: Rows) -> tuple[Trainer, Task, np.random.Generator]:
        device, resumed = rows.device, bool(self._fitted_names)
        rng = generator(self.random_state, stream=getattr(self, "n_iter_", 0))
        rows = replace(rows, dtype=self._progress.params.dtype) if resumed else rows
        # The weights are learned for one scaling, which may move only while they know nothing.
        settled = resumed and self._settled
        earlier = self._scaling if resumed else None
        scaling = self._scaling.widened(rows) if settled else InputScaling.of(rows, earlier)
        self._scaling, self._n_seen = scaling, getattr(self, "_n_seen", 0) + rows.n_rows
        task = self._task(rows, settled)
        if not resumed:
            sizes = self._sizes(rows.n_columns, task.n_outputs)
            self._network = Network(sizes, self.activation)
            count = sum(float(m + 1) * n for m, n in itertools.pairwise(sizes))
            device.require_bytes(
                80 * count, f"A network of {count:.3g} weights", "Use fewer units."
            )
            params = device.put(self._network.initial(rng), rows.dtype)
            self._progress = Progress(params, 0 * params, 0 * params)
        adam = self.solver == "adam"
        optimiser = Optimiser(
            adam,
            float(self.learning_rate_init),
            float(self.beta_1 if adam else self.momentum),
            float(self.beta_2),
            bool(self.nesterovs_momentum),
            float(self.alpha) / self._batch_size(rows.n_rows) * (rows.n_rows / rows.total_weight),
        )
        scaled = task.rows.converted(lambda X: scaling.apply(device, X, rows.dtype))
        trainer = Trainer(device, self._network, task.loss, optimiser, self._progress)
        return trainer, task._replace(rows=scaled), rng

    def _split(self, rows: Rows, rng: np.random.Generator) -> tuple[Rows, Rows]:
        order = np.lexsort((rng.random(rows.n_rows), self._strata(rows)))
        held = np.diff(np.floor(np.arange(rows.n_rows + 1) * self.validation_fraction)) > 0
        if not held.any():
            raise ValueError(
                f"validation_fraction leaves none of the {rows.n_rows} rows. Raise it."
            )
        train, held_out = (
            rows.take(rows.device.put(np.sort(order[part]))) for part in (~held, held)
        )
        return train, held_out

    def _require_stable(self, loss: float, constant_loss: float) -> None:
        if not loss < 10 * constant_loss:
            raise ValueError(
                f"{type(self).__name__} diverged: its loss rose to {loss:.3g}, where a constant "
                f"has about {constant_loss:.3g}. Lower learning_rate_init."
            )

    def _from_outputs(self, rows: Rows, finish: Callable[[Array], Array]) -> Array:
        """A function of the raw outputs, in the wider precision of the model and the query."""
        device, params, scaling = rows.device, self._progress.params, self._scaling
        dtype = self._promoted(rows.dtype, params)
        layers = self._network.layers(device, device.cast(params, dtype))
        if absorbed := rows.n_rows > 4 * self._network.sizes[1] and scaling.is_mild(device):
            layers[0] = scaling.absorbed_by(device, *layers[0])

        def of_block(block: Block) -> Array:
            X = device.cast(block.X, dtype)
            X = X if absorbed else scaling.apply(device, X, dtype)
            return finish(require_in_range(device, self._network.forward(device, layers, X)[-1]))

        direct = absorbed and rows.X.dtype == dtype
        return rows.answer(
            of_block, 2 * sum(self._network.sizes[1:]), 1024 if direct else 256, direct=direct
        )

    def _output_scale(self) -> tuple[Array | float, Array | float]:
        """The unit and the level that turn raw outputs into the model's."""
        return 1.0, 0.0

    def _in_data_units(self) -> list[tuple[Array, Array]]:
        self._require_fitted()
        device, scaling = self._device, self._scaling
        with device.active():
            layers = self._network.layers(device, device.float64(self._progress.params))
            layers = [(device.copy(W), device.copy(b)) for W, b in layers]
            layers[0] = scaling.absorbed_by(device, *layers[0])
            unit, level = self._output_scale()
            layers[-1] = layers[-1][0] * unit, layers[-1][1] * unit + level
            return [(self._user_device.put(W), self._user_device.put(b)) for W, b in layers]

    @property
    def coefs_(self) -> list[Array]:
        """Each layer's weights, inputs by outputs, for the data's own units."""
        return [W for W, _ in self._in_data_units()]

    @property
    def intercepts_(self) -> list[Array]:
        """Each layer's biases, for the data's own units."""
        return [b for _, b in self._in_data_units()]

    @property
    def loss_curve_(self) -> list[float]:
        """scikit-learn's name for `loss_history`."""
        return self.loss_history

    @property
    def loss_(self) -> float:
        """The last epoch's loss."""
        return self.loss_history[-1]
