"""The objective of a linear model: a mean loss of z = W x + b, plus a penalty on W."""

from dataclasses import dataclass, replace
from functools import cached_property

from anyfit._backend import Array, Device, dot, row_sums, to_floats
from anyfit._inputs.blocks import Block, add_parts
from anyfit._inputs.rows import Rows
from anyfit._solvers.losses import Loss


@dataclass(frozen=True)
class LinearObjective:
    """f(W, b) = weighted mean of loss(W x + b, y) + penalty |W|^2 / 2.

    Parameters are one float64 matrix with a row for each output: W, and b as its last column.
    """

    rows: Rows
    loss: Loss
    n_outputs: int
    penalty: float
    fit_intercept: bool

    @property
    def device(self) -> Device:
        return self.rows.device

    @cached_property
    def height(self) -> int:
        return self.rows.block_height(4 * self.n_outputs, max(32, 8 * self.n_outputs), copies=0)

    def zeros(self) -> Array:
        return self.device.full((self.n_outputs, self.rows.n_columns + 1), 0.0)

    def in_float64(self) -> "LinearObjective":
        return replace(self, rows=self.rows.in_float64())

    def __call__(self, params: Array) -> tuple[float, Array]:
        """The objective and its gradient."""
        terms, gradient = self.evaluate(params)
        return self.value(*to_floats(self.device, *terms)), gradient

    def value(self, loss: float, squares: float) -> float:
        return loss / self.rows.total_weight + squares / 2

    def evaluate(self, params: Array) -> tuple[tuple[Array, Array], Array]:
        """The arguments of `value`, which are still on the device, and the gradient."""
        device, xp, total = self.device, self.device.xp, self.rows.total_weight
        W, b = self._narrowed(params)

        def sums(block: Block) -> tuple[Array, Array, Array]:
            values, by_z = self.loss.value_and_gradient(device, _outputs(block, W, b), block.y)
            values, by_z = block.weighted(values), block.weighted(by_z)
            return xp.sum(values, dtype=xp.float64), block.combine(by_z), row_sums(device, by_z)

        value, by_weights, by_intercept = self.rows.reduce(sums, add_parts, self.height)
        by_intercept = by_intercept if self.fit_intercept else 0 * by_intercept
        gradient = xp.concat([by_weights, by_intercept[:, None]], axis=1)
        gradient /= total
        shrinkage = self.penalties * params
        gradient += shrinkage
        return (value, dot(device, shrinkage, params)), gradient

    @cached_property
    def penalties(self) -> Array:
        """On each parameter of an output."""
        penalties = self.device.full(self.rows.n_columns + 1, self.penalty)
        penalties[-1] = 0.0
        return penalties

    def curvatures(self, part: Rows, params: Array, each_output: bool, flat: bool = False) -> Array:
        """Each row's weighted part of the curvature: a row for each output, or one for their mean.

        `flat` says that the weights are zero, which spares the product.
        """
        device, xp, (W, b) = self.device, self.device.xp, self._narrowed(params)

        def of_block(block: Block) -> Array:
            shape = b.shape[0], block.X.shape[0]
            z = xp.broadcast_to(b, shape) if flat else _outputs(block, W, b)
            values = self.loss.curvature(device, z, block.y)
            if not each_output and self.n_outputs > 1:
                values = xp.mean(values, axis=0, keepdims=True)
            return block.weighted(device.float64(values)).T

        return part.map(of_block, self.height, any_order=True).T

    def _narrowed(self, params: Array) -> tuple[Array, Array]:
        narrowed = self.device.cast(params, self.rows.dtype)
        W = narrowed[:, :-1]
        return W if self.n_outputs == 1 else self.device.copy(W), narrowed[:, -1:]


def _outputs(block: Block, W: Array, b: Array) -> Array:
    z = block.times(W)
    z += b
    return z
