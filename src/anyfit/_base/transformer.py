"""What every transformer does with its columns."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import TransformerMixin

from anyfit._backend import HOST, Array, Device
from anyfit._base.model import Model
from anyfit._inputs.arrays import require_in_range


class Transformer(TransformerMixin, Model):
    def _apply(
        self, X: Any, function: Callable[[Array], Array], n_outputs: int, inverse: bool = False
    ) -> Array:
        """A function of each block of X, as an answer of X's kind and precision."""
        with self._query(X) as (rows, user_device):
            device = rows.device
            device.require_bytes(
                rows.n_rows * n_outputs * device.xp.finfo(rows.dtype).bits / 8,
                f"A result of {rows.n_rows:,} rows and {n_outputs:,} columns",
                "Transform fewer rows at a time.",
            )
            result = rows.answer(
                lambda block: require_in_range(device, device.cast(function(block.X), rows.dtype)),
                2 * n_outputs,
                strict=self._notices_nan,
            )
            return (user_device if inverse else self._output_device(user_device)).put(result)

    def _output_device(self, user_device: Device) -> Device:
        """The host, if `set_output` will make a frame of what `transform` returns."""
        chosen = getattr(self, "_sklearn_output_config", {})
        container = chosen.get("transform") or get_config()["transform_output"]
        return user_device if container == "default" else HOST

    def _input_names(self, input_features: Any) -> list[str]:
        self._require_fitted()
        fitted = getattr(self, "feature_names_in_", None)
        if input_features is None:
            return [f"x{j}" for j in range(self.n_features_in_)] if fitted is None else list(fitted)
        if fitted is not None and not np.array_equal(fitted, input_features):
            raise ValueError(f"input_features is not equal to feature_names_in_, {list(fitted)}.")
        if len(input_features) != self.n_features_in_:
            raise ValueError(f"input_features should have length equal to {self.n_features_in_}.")
        return list(input_features)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
