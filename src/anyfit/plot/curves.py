"""Pictures of one number against another."""

import inspect
from numbers import Real
from typing import Any

import numpy as np

from anyfit._backend import HOST, to_host
from anyfit._inputs.arrays import read_floats
from anyfit.plot.style import COLOURS, axes_for, colour, open_frame, plain, read_points, shaped_like


def loss_curve(model: Any, ax: Any = None, label: str | None = None) -> Any:
    """An iterative model's `loss_history`, on a log scale if it falls tenfold.

    Call it again with the same `ax`, and a `label`, to compare models.

    Examples
    --------
    >>> loss_curve(LinearRegressionGD(0.1, 50).fit([[0], [1], [2]], [1, 3, 5])).get_yscale()
    'log'
    """
    from matplotlib.ticker import MaxNLocator

    if not hasattr(type(model), "loss_history"):
        raise TypeError(f"{type(model).__name__} is not fitted by steps, and has no loss_history.")
    history, held_out = np.array(model.loss_history), getattr(model, "validation_losses_", None)
    ax, steps = axes_for(ax), np.arange(len(history))
    shade = colour(sum(line.get_linestyle() == "-" for line in ax.lines))
    name = plain(label or "training")
    ax.plot(
        steps,
        history,
        color=shade,
        label=name,
        marker="o" if len(steps) < 25 else None,
        markersize=3,
    )
    if held_out:
        ax.plot(
            steps,
            held_out,
            "--",
            color=shade,
            label=f"{name}, validation" if label else "validation",
        )
    if history.min() > 0 and history.max() > 10 * history.min():
        ax.set_yscale("log")
    if label or held_out:
        ax.legend(frameon=False)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return open_frame(ax, "epoch" if hasattr(model, "batch_size") else "step", "loss")


def regression_curve(model: Any, X: Any, y: Any, ax: Any = None) -> Any:
    """A model of one column, over its data, with an error band.

    That is the model's own 95 % band where it has one, and else that of its errors on X and y.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], [0, 1, 4, 8]
    >>> regression_curve(PolynomialRegression().fit(X, y), X, y).get_xlabel()
    'x0'
    """
    points, (name,) = read_points(X, 1)
    targets = read_floats(y, "y", HOST).ravel()
    grid = np.linspace(points.min(), points.max(), 400)
    queries, last = shaped_like(X, grid[:, None]), model[-1] if hasattr(model, "steps") else model
    if "return_std" in inspect.signature(last.predict).parameters:
        (curve, spread), band = model.predict(queries, return_std=True), "95 % band"
    else:
        curve, band = model.predict(queries).ravel(), "±1.96 RMS error"
        spread = np.sqrt(np.mean((to_host(model.predict(X)).ravel() - targets) ** 2))
    ax = axes_for(ax)
    ax.scatter(points[:, 0], targets, s=10, color="0.25", linewidths=0, label="data", zorder=2)
    ax.plot(grid, curve, color=COLOURS[0], label="prediction", zorder=3)
    ax.fill_between(
        grid,
        curve - 1.96 * spread,
        curve + 1.96 * spread,
        color=colour(0, 0.2),
        linewidth=0,
        label=band,
    )
    ax.legend(frameon=False, fontsize="small")
    return open_frame(ax, name, getattr(y, "name", None) or "y")


def validation_curve(search: Any, parameter: str | None = None, ax: Any = None) -> Any:
    """A fitted `GridSearchCV`'s score against one parameter, with the spread of its folds.

    Each setting of the other parameters gets a line, and the best point a star.

    Examples
    --------
    >>> search = GridSearchCV(Ridge(), {"alpha": [0.01, 1, 100]}, cv=2)
    >>> validation_curve(search.fit([[0], [1], [2], [3]], [1, 3, 5, 7])).get_xscale()
    'log'
    """
    results = search.cv_results_
    settings, means, spreads = (
        results["params"],
        results["mean_test_score"],
        results["std_test_score"],
    )
    names = list(dict.fromkeys(name for setting in settings for name in setting))
    parameter = parameter or names[0]
    if parameter not in names:
        raise ValueError(f"parameter must be one of {names}, not {parameter!r}.")
    values = [setting.get(parameter) for setting in settings]
    numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
    places = np.array(values if numeric else [plain(value) for value in values])
    lines: dict[str, list[int]] = {}
    for number in np.argsort(places, kind="stable") if numeric else range(len(places)):
        others = (
            f"{_short(k)} = {_shown(v)}" for k, v in settings[number].items() if k != parameter
        )
        lines.setdefault(", ".join(others), []).append(int(number))
    ax = axes_for(ax)
    for k, (label, chosen) in enumerate(lines.items()):
        x, mean, spread = places[chosen], means[chosen], spreads[chosen]
        ax.plot(x, mean, "o-", color=colour(k), markersize=3, label=plain(label))
        ax.fill_between(x, mean - spread, mean + spread, color=colour(k), alpha=0.15, linewidth=0)
    best = search.best_index_
    ax.plot(places[best : best + 1], means[best], "*", color="black", markersize=10, label="best")
    if numeric and places.min() > 0 and places.max() >= 50 * places.min():
        ax.set_xscale("log")
    ax.legend(frameon=False, fontsize="small")
    measure = search.scoring if isinstance(search.scoring, str) else "score"
    return open_frame(ax, _short(parameter), f"held-out {measure.replace('_', ' ')}")


def _short(name: str) -> str:
    return name.rpartition("__")[2]


def _shown(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
