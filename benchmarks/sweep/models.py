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
    #: Its fit ends with one query, since a library may leave building an index until then.
    indexes: bool = False
    prepare: Callable = lambda rows: rows
    method: str = "predict"

    def ours(self):
        return getattr(anyfit, self.name)(**self.both)

    def peer_from(self, cls, X):
        peer = cls(**self.both, **self.theirs)
        # joblib's threads take 10 ms to gather, which only larger data repays.
        if "n_jobs" in self.theirs and X.shape[0] <= 150:
            peer.set_params(n_jobs=1)
        return peer

    def peers(self, X, raw):
        """For each library, a function that makes the unfitted peer."""

        def make(cls):
            peer = self.peer_from(cls, X)
            return make_pipeline(StandardScaler(), peer) if raw and self.standardises else peer

        classes = sklearn_classes(*self.peer.split("."))
        if self.peer.endswith(("LinearRegression", "Ridge")) and X.shape[1] > 10_000:
            classes.pop(
                "intelex", None
            )  # it factorises a matrix of columns by columns, for minutes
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
FOREST = {"n_estimators": 10, "random_state": 0}
ALL_CORES = {"n_jobs": -1}
FEW_QUERIES = {"tall": 2000, "frame": 2000, "raw": 5000}
TREE_ROWS = {"tall": 200_000, "frame": 100_000, "wide": 500}
KERNEL_ROWS = {"tall": 8000, "raw": 8000, "frame": 8000, "wide": 500}
# Text suits the models that take sparse rows, and 100 classes the classifiers.
DENSE, NUMBERS, DENSE_NUMBERS, NARROW = "text", "many", "text many", "text many wide"
NEIGHBOURS = {"theirs": ALL_CORES, "queries": FEW_QUERIES, "indexes": True}
DESCENT = {"skip": DENSE_NUMBERS, "standardises": True}
NETWORK = {"both": EPOCHS, "rows": {"tall": 200_000}, "standardises": True}
KERNEL = {"rows": KERNEL_ROWS, "queries": KERNEL_ROWS}

ENTRIES = [
    Entry("LinearRegression", "linear_model.LinearRegression", skip=NUMBERS, rows={"text": 5000}),
    Entry("Ridge", "linear_model.Ridge", skip=NUMBERS),
    Entry("RidgeCV", "linear_model.RidgeCV", skip=DENSE_NUMBERS),
    Polynomial("PolynomialRegression", "linear_model.LinearRegression", skip=NARROW),
    Entry("LinearRegressionGD", "linear_model.SGDRegressor", theirs=SEEDED, **DESCENT),
    Entry("SGDRegressor", "linear_model.SGDRegressor", SEEDED, **DESCENT),
    Entry("LogisticRegression", "linear_model.LogisticRegression", theirs=CONVERGED),
    Entry("SoftmaxRegression", "linear_model.LogisticRegression", theirs=CONVERGED),
    Entry(
        "LogisticRegressionCV",
        "linear_model.LogisticRegressionCV",
        theirs=CONVERGED,
        rows={"raw": 2000, "text": 1000, "wide": 500, "many": 2000},
    ),
    Entry("Perceptron", "linear_model.Perceptron", {"max_iter": 5}, skip=DENSE, standardises=True),
    Entry("KNeighborsClassifier", "neighbors.KNeighborsClassifier", skip=DENSE, **NEIGHBOURS),
    Entry("KNeighborsRegressor", "neighbors.KNeighborsRegressor", skip=DENSE_NUMBERS, **NEIGHBOURS),
    Entry(
        "NearestNeighbors",
        "neighbors.NearestNeighbors",
        skip=DENSE_NUMBERS,
        method="kneighbors",
        **NEIGHBOURS,
    ),
    Entry("GaussianNB", "naive_bayes.GaussianNB", skip=DENSE),
    Entry("MultinomialNB", "naive_bayes.MultinomialNB", prepare=abs),
    Entry("BernoulliNB", "naive_bayes.BernoulliNB"),
    Entry("DecisionTreeClassifier", "tree.DecisionTreeClassifier", SEEDED, {}, DENSE, TREE_ROWS),
    Entry(
        "DecisionTreeRegressor", "tree.DecisionTreeRegressor", SEEDED, {}, DENSE_NUMBERS, TREE_ROWS
    ),
    Entry(
        "RandomForestClassifier",
        "ensemble.RandomForestClassifier",
        FOREST,
        ALL_CORES,
        skip=DENSE,
        rows={"tall": 200_000, "frame": 100_000},
    ),
    Entry(
        "RandomForestRegressor",
        "ensemble.RandomForestRegressor",
        FOREST,
        ALL_CORES,
        skip=DENSE_NUMBERS,
        rows={"tall": 100_000, "frame": 50_000, "wide": 200},
    ),
    Entry("LinearSVC", "svm.LinearSVC"),
    Entry(
        "LinearSVM",
        "svm.LinearSVC",
        theirs={"loss": "hinge"},
        rows={"tall": 200_000, "frame": 50_000},
    ),
    KernelMachine("SVC", "svm.SVC", skip=DENSE, **KERNEL),
    KernelMachine("SVR", "svm.SVR", skip=DENSE_NUMBERS, **KERNEL),
    OneVsRest("OneVsRestClassifier", "multiclass.OneVsRestClassifier"),
    Entry("MLPClassifier", "neural_network.MLPClassifier", skip=DENSE, **NETWORK),
    Entry("MLPRegressor", "neural_network.MLPRegressor", skip=DENSE_NUMBERS, **NETWORK),
    GaussianProcess(
        "GaussianProcessRegressor",
        "gaussian_process.GaussianProcessRegressor",
        skip=NARROW,
        rows={"tall": 500, "raw": 400, "frame": 400},
        queries={"tall": 20_000, "frame": 20_000},
        standardises=True,
    ),
    Entry("StandardScaler", "preprocessing.StandardScaler", skip=DENSE_NUMBERS, method="transform"),
    Entry(
        "PolynomialFeatures", "preprocessing.PolynomialFeatures", skip=NARROW, method="transform"
    ),
    Encoder(
        "TableEncoder",
        "preprocessing.OneHotEncoder",
        skip=f"tiny tall raw {NARROW}",
        prepare=with_text,
        method="transform",
    ),
]
