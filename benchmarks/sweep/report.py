"""The sweep as Markdown: one table of ratios, their means, and the losses that take time."""

from statistics import geometric_mean

from benchmarks.race import duration, table_of
from benchmarks.sweep.shapes import SHAPES

# A loss counts from this many seconds.
NOTICEABLE = 0.05


def ratio(cell, peers=("scikit-learn",), ours="anyfit"):
    return min(cell.seconds[peer] for peer in peers if peer in cell.seconds) / cell.seconds[ours]


def shown(value):
    if value < 1:
        return f"**{value:.2f}**"
    return f"{value:.1f}" if value < 10 else f"{value:.0f}"


def entry(fit, answer):
    """Both ratios, with intelex's where it is the faster peer, and a mark for unequal errors."""
    parts = []
    for cell in (fit, answer):
        plain, best = ratio(cell), ratio(cell, ("scikit-learn", "intelex"))
        parts.append(shown(plain) + (f" ({shown(best)})" if best < plain / 1.1 else ""))
    ours, theirs = fit.errors["anyfit"], fit.errors["scikit-learn"]
    return ", ".join(parts) + (" -" if ours > 1.1 * theirs else " +" if theirs > 1.1 * ours else "")


def ratios_table(pairs):
    shapes = [shape for shape in SHAPES if any(fit.shape == shape for fit, _ in pairs)]
    entries = {(fit.model, fit.shape): entry(fit, answer) for fit, answer in pairs}
    rows = [
        [f"`{model}`", *(entries.get((model, shape), "") for shape in shapes)]
        for model in dict.fromkeys(model for model, _ in entries)
    ]
    return table_of(["model", *(SHAPES[shape].title for shape in shapes)], rows)


def means_table(cells):
    ways = {
        "scikit-learn": (cells, {}),
        "the faster of scikit-learn and intelex": (cells, {"peers": ("scikit-learn", "intelex")}),
        "scikit-learn, where anyfit's call takes over 50 ms": (
            [cell for cell in cells if cell.seconds["anyfit"] > NOTICEABLE],
            {},
        ),
        "scikit-learn, where anyfit is given tensors": (
            [cell for cell in cells if "tensors" in cell.seconds],
            {"ours": "tensors"},
        ),
    }
    rows = [
        [name, len(some), f"{geometric_mean(ratio(cell, **how) for cell in some):.2f}x"]
        for name, (some, how) in ways.items()
        if some
    ]
    return table_of(["against", "cells", "geometric mean"], rows)


def losses(cells):
    slow = [cell for cell in cells if cell.seconds["anyfit"] > NOTICEABLE and ratio(cell) < 1]
    return sorted(slow, key=ratio)


def losses_table(cells):
    rows = [
        [
            f"`{cell.model}` {cell.step}",
            SHAPES[cell.shape].title,
            *(duration(cell.seconds[name]) for name in ("anyfit", "scikit-learn")),
        ]
        for cell in losses(cells)
    ]
    return table_of(["loss", "data", "ours", "scikit-learn"], rows)
