"""Kernels, shared by support vector machines and Gaussian processes. They compose with + and *."""

from anyfit.kernels.base import Constant, Kernel
from anyfit.kernels.dot import Linear, Polynomial
from anyfit.kernels.stationary import RBF, Matern, Periodic, RationalQuadratic

__all__ = [
    "RBF",
    "Constant",
    "Kernel",
    "Linear",
    "Matern",
    "Periodic",
    "Polynomial",
    "RationalQuadratic",
]
