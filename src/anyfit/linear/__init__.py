"""Linear models."""

from anyfit.linear.gradient_descent import LinearRegressionGD
from anyfit.linear.least_squares import LinearRegression, Ridge
from anyfit.linear.logistic import LogisticRegression, SoftmaxRegression
from anyfit.linear.logistic_cv import LogisticRegressionCV
from anyfit.linear.perceptron import Perceptron
from anyfit.linear.polynomial import PolynomialRegression
from anyfit.linear.ridge_cv import RidgeCV
from anyfit.linear.sgd import SGDRegressor

__all__ = [
    "LinearRegression",
    "LinearRegressionGD",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Perceptron",
    "PolynomialRegression",
    "Ridge",
    "RidgeCV",
    "SGDRegressor",
    "SoftmaxRegression",
]
