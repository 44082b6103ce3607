"""What the pictures share."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from anyfit._backend import HOST, Array
from anyfit._inputs.arrays import read_floats
from anyfit._inputs.features import read_features
from anyfit._inputs.tables import as_frame

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#F0E442", "#555555")
MARKERS = "os^DvPX"


def axes_for(ax: Any, size: tuple[float, float] = (4.8, 3.6)) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def colour(number: int, strength: float = 1.0) -> Array:
    """A class's colour, mixed with white."""
    from matplotlib.colors import to_rgb

    return 1 - strength * (1 - np.array(to_rgb(COLOURS[number % len(COLOURS)])))


def plain(text: Any) -> str:
    """A user's text, kept from being read as mathematics."""
    return str(text).replace("$", r"\$")


def open_frame(ax: Any, x_label: Any, y_label: Any) -> Any:
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(xlabel=plain(x_label), ylabel=plain(y_label))
    return ax


def read_points(X: Any, n_columns: int) -> tuple[Array, list[Any]]:
    """The rows on the host, and their columns' names."""
    features = read_features(X)
    if features.values.shape[1] != n_columns:
        raise ValueError(
            f"This picture needs X with {n_columns} column(s), not {features.values.shape[1]}."
        )
    names = features.columns or [f"x{j}" for j in range(n_columns)]
    return read_floats(X, "X", HOST).astype(np.float64), list(names)


def shaped_like(X: Any, points: Array) -> Any:
    """New rows as a frame with X's columns, if X is one, since a pipeline may need the names."""
    if (frame := as_frame(X)) is None:
        return points
    return nw.from_dict(
        dict(zip(frame.columns, points.T, strict=True)), backend=frame.implementation
    ).to_native()
