"""The rows of the table, one file a family."""

from benchmarks.cases import (  # noqa: F401
    gaussian_process,
    large,
    latency,
    linear,
    naive_bayes,
    neighbors,
    neural,
    selection,
    svm,
    trees,
)
