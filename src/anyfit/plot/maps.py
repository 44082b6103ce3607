"""Pictures of classes over a plane."""

from typing import Any

import numpy as np

from anyfit import metrics
from anyfit._backend import to_host
from anyfit._inputs.labels import Labels, distinct, read_labels
from anyfit.plot.style import MARKERS, axes_for, colour, plain, read_points, shaped_like


def decision_boundary(model: Any, X: Any, y: Any, ax: Any = None) -> Any:
    """The regions that a classifier of two columns gives each class, under the rows of X.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["a", "b", "b", "a"]
    >>> len(decision_boundary(SVC().fit(X, y), X, y).get_legend().texts)
    2
    """
    points, names = read_points(X, 2)
    labels = Labels(read_labels(model.classes_))
    codes = labels.encode(read_labels(y), "Draw the rows that the model was fitted on.")
    margin = np.where(np.ptp(points, axis=0) > 0, 0.08 * np.ptp(points, axis=0), 1.0)
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    across, up = np.meshgrid(*np.linspace(low, high, 500).T)
    predicted = model.predict(shaped_like(X, np.c_[across.ravel(), up.ravel()]))
    regions = labels.encode(read_labels(predicted)).reshape(across.shape)
    ax, handles = axes_for(ax), []
    for k in range(len(labels)):
        if (inside := (regions == k).astype(float)).any():
            ax.contourf(across, up, inside, [0.5, 1.5], colors=[colour(k, 0.2)])
            if not inside.all():
                ax.contour(across, up, inside, [0.5], colors="0.35", linewidths=0.6)
        style = {"color": colour(k), "marker": MARKERS[k % len(MARKERS)], "edgecolors": "white"}
        handles.append(ax.scatter(*points[codes == k].T, s=22, linewidths=0.4, zorder=3, **style))
    ax.set(
        xlabel=plain(names[0]),
        ylabel=plain(names[1]),
        xlim=(low[0], high[0]),
        ylim=(low[1], high[1]),
    )
    ax.legend(
        handles,
        [plain(label) for label in labels.classes],
        fontsize="small",
        framealpha=0.9,
        edgecolor="none",
    )
    return ax


def confusion_matrix(y_true: Any, y_pred: Any, ax: Any = None, normalize: str | None = None) -> Any:
    """`anyfit.metrics.confusion_matrix` as a grid, with its numbers for up to 20 classes.

    Examples
    --------
    >>> [text.get_text() for text in confusion_matrix([0, 0, 1], [0, 1, 1]).texts]
    ['1', '1', '0', '1']
    """
    table = to_host(metrics.confusion_matrix(y_true, y_pred, normalize=normalize))
    found = [distinct(read_labels(part))[0].astype(object) for part in (y_true, y_pred)]
    names = [plain(label) for label in distinct(np.concatenate(found))[0]]
    side = min(8.0, 2.6 + 0.25 * len(names))
    ax = axes_for(ax, (side + 0.9, side))
    image = ax.imshow(table, cmap="Blues", vmin=0)
    ax.figure.colorbar(
        image, ax=ax, shrink=0.8, label="share" if normalize else "rows"
    ).outline.set_visible(False)
    if len(names) <= 20:
        for (i, j), value in np.ndenumerate(table):
            shade = "white" if value > 0.55 * table.max() else "black" if value else "0.6"
            text, size = f"{value:.2f}" if normalize else f"{value:,}", 10 if len(names) <= 6 else 7
            ax.text(j, i, text, ha="center", va="center", color=shade, fontsize=size)
    ticks = range(0, len(names), -(-len(names) // 25))
    slanted = {"rotation": 45, "ha": "right"} if max(map(len, names)) * len(names) > 30 else {}
    ax.set_xticks(ticks, [names[k] for k in ticks], **slanted)
    ax.set_yticks(ticks, [names[k] for k in ticks])
    ax.set(xlabel="predicted", ylabel="true")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax
