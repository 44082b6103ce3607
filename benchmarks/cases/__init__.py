"""The rows of the table, one file a family."""

from benchmarks.cases import latency, linear, naive_bayes, neighbors, svm, trees

__all__ = ["latency", "linear", "naive_bayes", "neighbors", "svm", "trees"]
