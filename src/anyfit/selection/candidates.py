"""The models that `compare` tries, and the data on which each would cost too much."""

from dataclasses import dataclass
from typing import Any

from anyfit.gaussian_process import GaussianProcessRegressor
from anyfit.linear import LogisticRegression, Ridge, RidgeCV
from anyfit.naive_bayes import GaussianNaiveBayes
from anyfit.neighbors import KNeighborsClassifier, KNeighborsRegressor
from anyfit.neural import MLPClassifier, MLPRegressor
from anyfit.selection.baselines import CommonestClass, MeanTarget
from anyfit.svm import SVC, SVR, LinearSVC
from anyfit.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)


@dataclass(frozen=True)
class Candidate:
    model: Any
    #: Whether the columns' units matter to it.
    scaled: bool = False
    #: The most rows, and rows times columns, that it takes in about a minute on a small machine.
    most_rows: float = float("inf")
    most_values: float = float("inf")


def classifiers(n_train: int, seed: int) -> list[Candidate]:
    return [
        Candidate(CommonestClass()),
        Candidate(LogisticRegression(), True),
        Candidate(LinearSVC(), True, most_values=2e7),
        Candidate(GaussianNaiveBayes(var_smoothing=0.01)),
        Candidate(KNeighborsClassifier(min(5, n_train)), True, 200_000, 1e8),
        Candidate(DecisionTreeClassifier(min_samples_leaf=_leaf(n_train)), most_values=2e8),
        Candidate(RandomForestClassifier(random_state=seed), False, 500_000, 1e8),
        Candidate(SVC(), True, 20_000, 2e7),
        Candidate(MLPClassifier(**_network(n_train, seed)), True, 200_000, 5e7),
    ]


def regressors(n_train: int, seed: int, spread: float, sparse: bool) -> list[Candidate]:
    """`spread` is the standard deviation of y, which is the unit of an SVR's settings."""
    return [
        Candidate(MeanTarget()),
        Candidate(Ridge() if sparse else RidgeCV([10.0**power for power in range(-2, 5)]), True),
        Candidate(KNeighborsRegressor(min(5, n_train)), True, 200_000, 1e8),
        Candidate(DecisionTreeRegressor(min_samples_leaf=_leaf(n_train)), most_values=2e8),
        Candidate(RandomForestRegressor(random_state=seed), False, 500_000, 5e6),
        Candidate(SVR(C=spread, epsilon=spread / 10), True, 20_000, 2e7),
        Candidate(MLPRegressor(**_network(n_train, seed)), True, 200_000, 5e7),
        Candidate(GaussianProcessRegressor(), False, 2000, 40_000),
    ]


def _leaf(n_train: int) -> int:
    return max(1, round(n_train**0.5 / 8))


def _network(n_train: int, seed: int) -> dict[str, Any]:
    """With few rows, those held out could not tell when to stop, so a penalty holds it back."""
    return {
        "random_state": seed,
        **({"early_stopping": True} if n_train >= 1000 else {"alpha": 0.1}),
    }
