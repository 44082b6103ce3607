"""A decision tree as boxes and branches."""

import textwrap
from typing import Any

import numpy as np

from anyfit._base import rules
from anyfit.plot.style import axes_for, colour, plain


def tree(model: Any, ax: Any = None, max_depth: int = 3, feature_names: Any = None) -> Any:
    """A fitted tree's first `max_depth` levels of questions. A "yes" goes left.

    Examples
    --------
    >>> model = DecisionTreeClassifier().fit([[0], [10]], ["low", "high"])
    >>> tree(model, feature_names=["size"]).texts[0].get_text()
    'size ≤ 5\\n2 rows'
    """
    if not hasattr(type(model), "tree_"):
        raise TypeError(f"tree draws one decision tree, not a {type(model).__name__}.")
    rules.integer(0).check("max_depth", max_depth)
    nodes, conditions = model.tree_, model._conditions(feature_names)
    places = _layout(nodes.children_left, max_depth)
    n_ends, n_levels = (max(place[axis] for place in places.values()) + 1 for axis in (0, 1))
    ax = axes_for(ax, (max(3.2, 1.45 * n_ends), 0.4 + 0.95 * n_levels))
    size = min(9.0, 6.2 * ax.get_position().width * ax.figure.get_figwidth() / n_ends / 0.8)
    for node, (x, depth) in sorted(places.items()):
        left, rows = int(nodes.children_left[node]), int(nodes.n_node_samples[node])
        if left in places:
            rule = conditions(node)[0].replace("<=", "≤")
            lines, fill = textwrap.wrap(rule, 26), np.ones(3)
        else:
            lines = textwrap.wrap(model._verdict(node).partition(": ")[2], 18)
            fill = _fill(nodes.means, node, hasattr(model, "classes_"))
        count = f"{rows:,} row{'s' * (rows != 1)}{' …' * (left >= 0 and left not in places)}"
        box = {
            "boxstyle": "round,pad=0.4",
            "facecolor": fill,
            "edgecolor": "0.45",
            "linewidth": 0.7,
        }
        ax.text(
            x,
            -depth,
            plain("\n".join([*lines, count])),
            ha="center",
            va="center",
            fontsize=size,
            bbox=box,
        )
        for child, answer in ((left, "yes"), (left + 1, "no")) if left in places else ():
            end = places[child][0]
            ax.plot(
                [x, x, end, end], -depth - np.array([0, 0.5, 0.5, 1]), color="0.45", linewidth=0.8
            )
            if node == 0:
                ax.text(
                    (x + end) / 2,
                    -0.48,
                    answer,
                    ha="center",
                    va="bottom",
                    fontsize=size,
                    color="0.3",
                )
    ax.set(xlim=(-0.5, n_ends - 0.5), ylim=(0.6 - n_levels, 0.4))
    ax.set_axis_off()
    return ax


def _layout(children_left: Any, max_depth: int) -> dict[int, tuple[float, int]]:
    """The ends stand side by side, and each question above the middle of its two answers."""
    depths, ends, stack = {}, [], [(0, 0)]
    while stack:
        node, depths[node] = stack.pop()
        if (left := int(children_left[node])) >= 0 and depths[node] < max_depth:
            stack += [(left + 1, depths[node] + 1), (left, depths[node] + 1)]
        else:
            ends.append(node)
    across = {node: float(place) for place, node in enumerate(ends)}
    for node in sorted(set(depths) - set(ends), reverse=True):
        across[node] = (across[children_left[node]] + across[children_left[node] + 1]) / 2
    return {node: (across[node], depth) for node, depth in depths.items()}


def _fill(means: Any, node: int, classifies: bool) -> Any:
    if classifies:
        return colour(int(means[node].argmax()), 0.5 * means[node].max())
    return colour(1, 0.08 + 0.7 * (means[node, 0] - means[:, 0].min()) / (np.ptp(means[:, 0]) or 1))
