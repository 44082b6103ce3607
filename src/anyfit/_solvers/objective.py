"""The objective of a linear model: a mean loss of z = W x + b, plus a penalty on W."""

from dataclasses import dataclass, replace
from functools import cached_property

from anyfit._backend import Array, Device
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
        return self.rows.block_height(4 * self.n_outputs, at_least=max(32, 8 * self.n_outputs))

    def zeros(self) -> Array:
        return self.device.full((self.n_outputs, self.rows.n_columns + 1), 0.0)

    def in_float64(self) -> "LinearObjective":
        return replace(self, rows=self.rows.in_float64())

    def __call__(self, params: Array) -> tuple[float, Array]:
        """The objective and its gradient."""
        device, xp = self.device, self.device.xp
        narrowed = self._narrowed(params)

        def sums(block: Block) -> tuple[Array, Array, Array]:
            values, slopes = self.loss.value_and_gradient(
                device, _outputs(block, *narrowed), block.y
            )
            values, slopes = block.weighted(values), block.weighted(slopes)
            return (
                xp.sum(values, dtype=xp.float64),
                block.combine(slopes),
                xp.sum(slopes, axis=1, keepdims=True, dtype=xp.float64),
            )

        value, by_weights, by_intercept = self.rows.reduce(sums, add_parts, self.height)
        W, total = params[:, :-1], self.rows.total_weight
        shrinkage = self.penalty * W
        by_intercept = by_intercept * (self.fit_intercept / total)
        gradient = xp.concat([by_weights / total + shrinkage, by_intercept], axis=1)
        return float(value / total + xp.sum(shrinkage * W) / 2), gradient

    def curvatures(self, part: Rows, params: Array, each_output: bool) -> Array:
        """Each row's weighted part of the curvature: a column for each output, or their mean."""
        device, narrowed = self.device, self._narrowed(params)

        def of_block(block: Block) -> Array:
            values = self.loss.curvature(device, _outputs(block, *narrowed), block.y)
            values = values if each_output else device.xp.mean(values, axis=0, keepdims=True)
            return block.weighted(device.float64(values)).T

        return part.map(of_block, self.height, any_order=True)

    def _narrowed(self, params: Array) -> tuple[Array, Array]:
        narrowed = self.device.cast(params, self.rows.dtype)
        return self.device.copy(narrowed[:, :-1]), narrowed[:, -1:]


def _outputs(block: Block, W: Array, b: Array) -> Array:
    z = block.times(W)
    z += b
    return z
