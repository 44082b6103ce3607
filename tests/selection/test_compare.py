import pytest
import scipy.sparse

import anyfit
from anyfit.selection import candidates
from tests.cases import clusters
from tests.optional import pd


def test_a_regression_on_any_backend(backend):
    X, _ = clusters()
    result = anyfit.compare(backend.put(X), backend.put(1e4 * X @ [1, 2, 3, 0.5]), cv=2)
    scores = {entry.name: entry.score for entry in result.entries}
    assert list(scores.values()) == sorted(scores.values(), reverse=True)
    assert (len(scores), list(scores)[-1], scores["RidgeCV"] > 0.999) == (8, "baseline", True)
    assert backend.owns(result.best_.predict(backend.put(X)))


def test_what_is_skipped_is_said(monkeypatch):
    X, y = clusters()
    assert "Skipped SVC: needs dense X." in str(anyfit.compare(scipy.sparse.csr_array(X), y))
    field = candidates.classifiers(30, 0)
    monkeypatch.setattr(
        candidates,
        "classifiers",
        lambda *_: [field[0], candidates.Candidate(anyfit.SVC(), most_rows=9)],
    )
    assert anyfit.compare(X, y).skipped == {"SVC": "too costly for 45 rows of 4 columns"}


def test_users_text_stays_text_and_a_winning_tree_has_their_names(monkeypatch):
    field = candidates.classifiers(30, 0)
    monkeypatch.setattr(candidates, "classifiers", lambda *_: [field[0], field[5]])
    frame = pd.DataFrame({"mass (g)": [3000, 5000] * 10, "site": ["a", None, "b", "b"] * 5})
    result = anyfit.compare(frame, pd.Series(["<b>", "R&D"] * 10, name="<script>"))
    html = result._repr_html_()
    assert "&lt;script&gt;, 2 classes (&lt;b&gt;, R&amp;D)" in html
    assert "<script>" not in html
    assert result.best_[-1].export_text().startswith("|--- mass (g) <= 4000")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((1000, 5, "regression"), "LinearRegression KNeighborsRegressor"),
        ((1001, 2000, "regression"), "Ridge DecisionTreeRegressor KNeighborsRegressor"),
        (
            (9999, 5, "classification"),
            "LogisticRegression GaussianNaiveBayes SVC DecisionTreeClassifier KNeighborsClassifier",
        ),
        (
            (99, 5, "classification", True),
            "LogisticRegression GaussianNaiveBayes DecisionTreeClassifier SVC KNeighborsClassifier",
        ),
        (
            (10_000, 5, "classification"),
            "LogisticRegression GaussianNaiveBayes DecisionTreeClassifier KNeighborsClassifier",
        ),
    ],
)
def test_recommendations(arguments, expected):
    assert anyfit.recommend_algorithm(*arguments) == expected.split()
    assert set(expected.split()) <= set(anyfit.__all__)
    with pytest.raises(ValueError, match="problem_type"):
        anyfit.recommend_algorithm(10, 2, "clustering")


def test_every_fold_reads_a_column_alike():
    frame = pd.DataFrame({"zip": ["02134", *["10001", "20002"] * 15]})
    result = anyfit.compare(frame, frame["zip"] == "10001", scoring="neg_log_loss", cv=2)
    assert result.best_.predict(frame[1:3]).tolist() == [True, False]
    assert result.skipped["SVC"] == "gives no probabilities"
