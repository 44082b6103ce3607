"""Which models to try first, from the size of the data alone."""

from anyfit._base import rules

_INTERPRETABLE = ("LinearRegression", "Ridge", "Logistic", "DecisionTree", "GaussianNaiveBayes")


def recommend_algorithm(
    n_samples: int, n_features: int, problem_type: str, needs_interpretability: bool = False
) -> list[str]:
    """The names of some of anyfit's classes, in the order in which to try them.

    Parameters
    ----------
    problem_type : {"classification", "regression"}
    needs_interpretability : bool, default=False
        Put the linear models, trees and naive Bayes first.

    Examples
    --------
    >>> recommend_algorithm(50, 200, "regression")
    ['Ridge', 'KNeighborsRegressor']
    """
    rules.integer(1).check("n_samples", n_samples)
    rules.integer(1).check("n_features", n_features)
    rules.one_of("classification", "regression").check("problem_type", problem_type)
    rules.FLAG.check("needs_interpretability", needs_interpretability)
    if problem_type == "regression":
        suits = {
            "Ridge" if n_features > n_samples else "LinearRegression": True,
            "DecisionTreeRegressor": n_samples > 1000,
            "KNeighborsRegressor": True,
        }
    else:
        suits = {
            "LogisticRegression": True,
            "GaussianNaiveBayes": True,
            "SVC": n_samples < 10_000,
            "DecisionTreeClassifier": True,
            "KNeighborsClassifier": True,
        }
    names = [name for name, suitable in suits.items() if suitable]
    return sorted(
        names, key=lambda name: needs_interpretability and not name.startswith(_INTERPRETABLE)
    )
