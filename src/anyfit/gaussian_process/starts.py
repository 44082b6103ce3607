"""Kernels to start from, in the data's own units."""

import functools
import operator
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from anyfit._backend import Array, Device
from anyfit.kernels import Constant, Kernel, Periodic, Polynomial
from anyfit.kernels.base import Sum
from anyfit.kernels.dot import DotKernel
from anyfit.kernels.stationary import Stationary


def terms_of(kernel: Kernel) -> list[Kernel]:
    return terms_of(kernel.left) + terms_of(kernel.right) if isinstance(kernel, Sum) else [kernel]


def with_variances(kernel: Kernel, variance: float) -> Kernel:
    """Give each term that has no constant factor this one."""
    terms = [
        term if any(isinstance(leaf, Constant) for leaf in term.leaves()) else variance * term
        for term in terms_of(kernel)
    ]
    return functools.reduce(operator.add, terms)


def about(kernel: Kernel, centre: Array) -> Kernel:
    """Measure dot products from the data's centre, where the centred target is zero."""

    def move(leaf: Kernel) -> Kernel:
        unplaced = isinstance(leaf, DotKernel) and leaf.origin is None
        return replace(leaf, origin=centre) if unplaced else leaf  # type: ignore[call-arg]

    return kernel.mapped(move)


def fitted_to_spread(kernel: Kernel, spread: Array, reach: float) -> Kernel:
    """Length scales at which typical rows are `1 / reach` of one apart.

    `spread` is each column's standard deviation, and a constant column gets an endless scale.
    """
    overall = float(np.linalg.norm(spread)) or 1.0

    def rescale(leaf: Kernel) -> Kernel:
        if isinstance(leaf, Polynomial):
            return replace(leaf, gamma=overall**-2)
        if not isinstance(leaf, Stationary) or isinstance(leaf, Periodic):
            return leaf
        if np.size(leaf.length_scale) != len(spread):
            return replace(leaf, length_scale=reach * overall)
        scales = np.where(spread > 0, reach * np.count_nonzero(spread) ** 0.5 * spread, 1e150)
        return replace(leaf, length_scale=scales.reshape(np.shape(leaf.length_scale)))

    return kernel.mapped(rescale)


def sharing_variance(
    device: Device, kernel: Kernel, X: Array, centre: Array, total: float
) -> Kernel:
    """Constant factors with which the terms share a total prior variance equally."""
    terms, balanced = terms_of(kernel), []
    for term in terms:
        size = float(device.xp.mean(term.diagonal(device, term.prepare(device, X, centre))))
        factors = iter([total / len(terms) / size if 0 < size < np.inf else 1.0])

        def rescale(leaf: Kernel, factors: Iterator[float] = factors) -> Kernel:
            return Constant(leaf.value * next(factors, 1.0)) if isinstance(leaf, Constant) else leaf

        balanced.append(term.mapped(rescale))
    return functools.reduce(operator.add, balanced)
