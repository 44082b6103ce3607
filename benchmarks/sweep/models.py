"""Each public model, its peers, and the rows that it is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

import anyfit
from benchmarks.peers import sklearn_classes


@dataclass
class Entry:
    name: str
    #: The peer's module and class in scikit-learn.
    peer: str
    #: Parameters of both sides, and of the peer alone.
    both: dict = field(default_factory=dict)
    theirs: dict = field(default_factory=dict)
    #: Shapes that the model, or its peer, does not take.
    skip: str = ""
    #: Fewer rows, by shape, where a peer would otherwise take minutes.
    rows: dict = field(default_factory=dict)
    queries: dict = field(default_factory=dict)
    #: The model standardises inside, so on raw columns its peer gets a scaler.
    standardises: bool = False
    prepare: Callable = lambda rows: rows
    method: str = "predict"

    def ours(self):
        return getattr(anyfit, self.name)(**self.both)

    def peer_from(self, cls, X):
        return cls(**self.both, **self.theirs)

    def peers(self, X, raw):
        """For each library, a function that makes the unfitted peer."""

        def make(cls):
            peer = self.peer_from(cls, X)
            return make_pipeline(StandardScaler(), peer) if raw and self.standardises else peer

        classes = sklearn_classes(*self.peer.split("."))
        return {library: partial(make, cls) for library, cls in classes.items()}


class Polynomial(Entry):
    def peer_from(self, cls, X):
        return make_pipeline(PolynomialFeatures(include_bias=False), cls())


class KernelMachine(Entry):
    def peer_from(self, cls, X):
        """The same kernel as ours, whose width comes from each column's own variance."""
        return cls(gamma=1 / np.var(np.asarray(X), axis=0).sum())


class OneVsRest(Entry):
    def ours(self):
        return anyfit.OneVsRestClassifier(anyfit.LogisticRegression())

    def peer_from(self, cls, X):
        binary = sklearn_classes("linear_model", "LogisticRegression")["scikit-learn"]
        return cls(binary(**CONVERGED))


class GaussianProcess(Entry):
    def peer_from(self, cls, X):
        scales = np.full(X.shape[1], X.shape[1] ** 0.5)
        return cls(ConstantKernel() * RBF(scales) + WhiteKernel(0.1), normalize_y=True)


class Encoder(Entry):
    def peer_from(self, cls, X):
        numbers = make_column_selector(dtype_include="number")
        return make_column_transformer(
            (SimpleImputer(add_indicator=True), numbers),
            remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        )


def with_text(rows):
    """A frame's worth of columns, four of them words."""
    words = np.array([f"word {i}" for i in range(12)])
    columns = {f"x{i}": column for i, column in enumerate(rows.T)}
    return columns | {f"x{i}": words[(abs(rows[:, i]) * 5).astype(int) % 12] for i in range(4)}


CONVERGED = {"max_iter": 1000}
SEEDED = {"random_state": 0}
EPOCHS = {"max_iter": 5, "random_state": 0}
FOREST = {"n_estimators": 10, "n_jobs": -1, "random_state": 0}
QUADRATIC = {"tall": 8000, "raw": 8000, "frame": 8000, "wide": 500}
SEARCH = {
    "theirs": {"n_jobs": -1},
    "skip": "text",
    "queries": {"tall": 2000, "frame": 2000, "raw": 5000},
}
NO_TERMS = "wide text many"

ENTRIES = [
    Entry("LinearRegression", "linear_model.LinearRegression", skip="many"),
    Entry("Ridge", "linear_model.Ridge", skip="many"),
    Entry("RidgeCV", "linear_model.RidgeCV", skip="many", rows={"text": 2000}),
    Polynomial("PolynomialRegression", "linear_model.LinearRegression", skip=NO_TERMS),
    Entry("LinearRegressionGD", "linear_model.SGDRegressor", {}, SEEDED, "many", standardises=True),
    Entry("SGDRegressor", "linear_model.SGDRegressor", SEEDED, skip="many", standardises=True),
    Entry("LogisticRegression", "linear_model.LogisticRegression", theirs=CONVERGED),
    Entry("SoftmaxRegression", "linear_model.LogisticRegression", theirs=CONVERGED),
    Entry(
        "LogisticRegressionCV",
        "linear_model.LogisticRegressionCV",
        theirs=CONVERGED,
        rows={"raw": 2000, "text": 5000, "wide": 500, "many": 2000},
    ),
    Entry("Perceptron", "linear_model.Perceptron", {"max_iter": 5}, standardises=True),
    Entry("KNeighborsClassifier", "neighbors.KNeighborsClassifier", **SEARCH),
    Entry("KNeighborsRegressor", "neighbors.KNeighborsRegressor", **SEARCH | {"skip": "text many"}),
    Entry("NearestNeighbors", "neighbors.NearestNeighbors", method="kneighbors", **SEARCH),
    Entry("GaussianNB", "naive_bayes.GaussianNB", skip="text"),
    Entry("MultinomialNB", "naive_bayes.MultinomialNB", prepare=abs),
    Entry("BernoulliNB", "naive_bayes.BernoulliNB"),
    Entry(
        "DecisionTreeClassifier",
        "tree.DecisionTreeClassifier",
        SEEDED,
        rows={"tall": 200_000, "frame": 100_000, "wide": 500, "text": 5000},
    ),
    Entry(
        "DecisionTreeRegressor",
        "tree.DecisionTreeRegressor",
        SEEDED,
        skip="many",
        rows={"tall": 200_000, "frame": 100_000, "wide": 500, "text": 5000},
    ),
    Entry(
        "RandomForestClassifier",
        "ensemble.RandomForestClassifier",
        FOREST,
        rows={"tall": 200_000, "frame": 100_000, "text": 5000},
    ),
    Entry(
        "RandomForestRegressor",
        "ensemble.RandomForestRegressor",
        FOREST,
        skip="many",
        rows={"tall": 100_000, "frame": 50_000, "wide": 200, "text": 5000},
    ),
    Entry("LinearSVC", "svm.LinearSVC"),
    Entry(
        "LinearSVM",
        "svm.LinearSVC",
        theirs={"loss": "hinge"},
        rows={"tall": 200_000, "frame": 50_000},
    ),
    KernelMachine("SVC", "svm.SVC", skip="text", rows=QUADRATIC, queries=QUADRATIC),
    KernelMachine("SVR", "svm.SVR", skip="text many", rows=QUADRATIC, queries=QUADRATIC),
    OneVsRest("OneVsRestClassifier", "multiclass.OneVsRestClassifier"),
    Entry(
        "MLPClassifier",
        "neural_network.MLPClassifier",
        EPOCHS,
        rows={"tall": 200_000, "text": 5000},
        standardises=True,
    ),
    Entry(
        "MLPRegressor",
        "neural_network.MLPRegressor",
        EPOCHS,
        skip="many",
        rows={"tall": 200_000, "text": 5000},
        standardises=True,
    ),
    GaussianProcess(
        "GaussianProcessRegressor",
        "gaussian_process.GaussianProcessRegressor",
        skip="wide text many",
        rows={"tall": 500, "raw": 400, "frame": 400},
        queries={"tall": 20_000, "frame": 20_000},
        standardises=True,
    ),
    Entry("StandardScaler", "preprocessing.StandardScaler", skip="text many", method="transform"),
    Entry(
        "PolynomialFeatures", "preprocessing.PolynomialFeatures", skip=NO_TERMS, method="transform"
    ),
    Encoder(
        "TableEncoder",
        "preprocessing.OneHotEncoder",
        skip="tiny tall raw " + NO_TERMS,
        prepare=with_text,
        method="transform",
    ),
]
