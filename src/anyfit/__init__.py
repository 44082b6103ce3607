"""Classical supervised learning on NumPy, PyTorch and CuPy arrays."""

from importlib.metadata import version

from anyfit import kernels, metrics
from anyfit._base.one_vs_rest import OneVsRestClassifier
from anyfit.gaussian_process import GaussianProcessRegressor
from anyfit.linear import (
    LinearRegression,
    LinearRegressionGD,
    LogisticRegression,
    Perceptron,
    PolynomialRegression,
    Ridge,
    SGDRegressor,
    SoftmaxRegression,
)
from anyfit.naive_bayes import BernoulliNB, GaussianNaiveBayes, GaussianNB, MultinomialNB
from anyfit.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from anyfit.neural import MLPClassifier, MLPRegressor
from anyfit.preprocessing import PolynomialFeatures, StandardScaler
from anyfit.svm import SVC, SVR, LinearSVC, LinearSVM
from anyfit.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

__version__ = version("anyfit")

__all__ = [
    "SVC",
    "SVR",
    "BernoulliNB",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "GaussianNB",
    "GaussianNaiveBayes",
    "GaussianProcessRegressor",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "LinearRegression",
    "LinearRegressionGD",
    "LinearSVC",
    "LinearSVM",
    "LogisticRegression",
    "MLPClassifier",
    "MLPRegressor",
    "MultinomialNB",
    "NearestNeighbors",
    "OneVsRestClassifier",
    "Perceptron",
    "PolynomialFeatures",
    "PolynomialRegression",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "Ridge",
    "SGDRegressor",
    "SoftmaxRegression",
    "StandardScaler",
    "kernels",
    "metrics",
]
