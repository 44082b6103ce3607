"""Seeded data for the jobs, as NumPy arrays (X, y)."""

import numpy as np


def classes(rows, columns, n_classes):
    """Overlapping classes in correlated float32 columns."""
    rng, rank = np.random.default_rng(5), min(columns, 48)
    centres = 0.35 * rng.standard_normal((n_classes, rank), "f4")
    mixing = rng.standard_normal((rank, columns), "f4") / rank**0.5
    y = rng.integers(n_classes, size=rows)
    X = rng.standard_normal((rows, columns), "f4")
    X *= 0.3
    for start in range(0, rows, 2**16):
        hidden = centres[y[start : start + 2**16]]
        X[start : start + 2**16] += (hidden + rng.standard_normal(hidden.shape, "f4")) @ mixing
    return X, y


def line(rows, columns, n_classes):
    """The same rows, with a linear target that their class shifts."""
    X, y = classes(rows, columns, n_classes)
    return X, X[:, :8].sum(axis=1) + y.astype("f4")


def images(rows, columns=784, n_classes=10, jitter=0.04):
    """Square pictures of a pen stroke. Like MNIST's, they are in [0, 1] and mostly blank."""
    rng, side, n_styles, n_points = np.random.default_rng(0), round(columns**0.5), 3, 5
    shapes = rng.uniform(0.22, 0.78, (n_classes, 1, 2, n_points))
    styles = shapes + 0.05 * rng.standard_normal((n_classes, n_styles, 2, n_points))
    y = rng.integers(n_classes, size=rows)
    points = styles[y, rng.integers(n_styles, size=rows)]
    points += jitter * rng.standard_normal(points.shape) + 0.03 * rng.standard_normal((rows, 2, 1))
    # Dots of ink, spaced along the lines that join the points.
    between = np.maximum(1 - abs(np.linspace(0, n_points - 1, 21) - np.c_[:n_points]), 0)
    dots = (np.clip(points, 0.1, 0.9) @ between).astype("f4")
    pixels, X = np.linspace(0, 1, side, dtype="f4")[:, None], np.empty((rows, side, side), "f4")
    for start in range(0, rows, 1024):
        ink = np.exp(-np.minimum(((dots[start : start + 1024, :, None] - pixels) * 18) ** 2, 30))
        X[start : start + 1024] = np.clip(ink[:, 0] @ ink[:, 1].mT - 0.25, 0, 1)
    return X.reshape(rows, columns), y
