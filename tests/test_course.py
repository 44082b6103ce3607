"""Each lesson of the course shows what it claims to."""

import pytest

from tests.cases import public_data
from tests.optional import optional
from tests.test_examples import example

pyplot = optional("matplotlib.pyplot")

CLAIMS = {
    "gradient_descent": lambda n: abs(n["descent"].bias - 4.21509616) < 1e-2,
    "iris_logistic": lambda n: n["accuracy"] > 0.9,
    "neighbors_by_k": lambda n: n["scores"][15] > max(n["scores"][1], n["scores"][120]),
    "trees_by_depth": lambda n: "petal length (cm) <= 2.45" in n["tree"].export_text(),
    "rbf_svm": lambda n: n["scores"]["rbf"] > 0.98 > 0.7 > n["scores"]["linear"],
    "forest_against_tree": lambda n: n["scores"]["forest"] > n["scores"]["tree"] + 0.08,
    "one_vs_rest": lambda n: n["accuracy"] > 0.94,
    "polynomial_ridge": lambda n: n["scores"]["plain"] < 0 < 0.6 < n["scores"]["ridge"],
    "neural_regression": lambda n: n["network"].score(n["years"], n["price"]) > 0.95,
}


@pytest.mark.parametrize("name", CLAIMS)
def test_lesson(name):
    names = example(name)
    for number in pyplot.get_fignums():
        pyplot.figure(number).draw_without_rendering()
    pyplot.close("all")
    assert CLAIMS[name](names)


def test_spam():
    scores = example("spam")["run"](public_data("sms_spam.csv.gz"))
    assert len(scores) == 2
    assert min(scores.values()) > 0.975
