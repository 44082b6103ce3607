"""Classical supervised learning on NumPy, PyTorch and CuPy arrays."""

from anyfit import kernels, metrics, plot
from anyfit._base.one_vs_rest import OneVsRestClassifier
from anyfit._version import __version__ as __version__
from anyfit.gaussian_process import GaussianProcessRegressor
from anyfit.linear import (
    LinearRegression,
    LinearRegressionGD,
    LogisticRegression,
    LogisticRegressionCV,
    Perceptron,
    PolynomialRegression,
    Ridge,
    RidgeCV,
    SGDRegressor,
    SoftmaxRegression,
)
from anyfit.naive_bayes import BernoulliNB, GaussianNaiveBayes, GaussianNB, MultinomialNB
from anyfit.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from anyfit.neural import MLPClassifier, MLPRegressor
from anyfit.persistence import load, save
from anyfit.preprocessing import PolynomialFeatures, StandardScaler, TableEncoder
from anyfit.selection import (
    GridSearchCV,
    compare,
    cross_val_predict,
    cross_val_score,
    cross_validate,
    recommend_algorithm,
    train_test_split,
)
from anyfit.svm import SVC, SVR, LinearSVC, LinearSVM
from anyfit.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

__all__ = [
    "SVC",
    "SVR",
    "BernoulliNB",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "GaussianNB",
    "GaussianNaiveBayes",
    "GaussianProcessRegressor",
    "GridSearchCV",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "LinearRegression",
    "LinearRegressionGD",
    "LinearSVC",
    "LinearSVM",
    "LogisticRegression",
    "LogisticRegressionCV",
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
    "RidgeCV",
    "SGDRegressor",
    "SoftmaxRegression",
    "StandardScaler",
    "TableEncoder",
    "compare",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "kernels",
    "load",
    "metrics",
    "plot",
    "recommend_algorithm",
    "save",
    "train_test_split",
]
