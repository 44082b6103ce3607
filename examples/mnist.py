"""Train and score softmax, nearest neighbours and naive Bayes on all of MNIST.

The file is the usual `mnist.npz`, with the arrays x_train, y_train, x_test and y_test.
"""

import argparse
import time
from importlib import import_module

import numpy as np

import anyfit

BACKENDS = {
    "numpy": np.asarray,
    "torch": lambda array: import_module("torch").as_tensor(array),
    "torch-cuda": lambda array: import_module("torch").as_tensor(array, device="cuda"),
    "cupy": lambda array: import_module("cupy").asarray(array),
}


def run(path, convert):
    """Each model, fitted, with its accuracy. Only `convert` knows the array library."""
    with np.load(path) as file:
        X, X_test = (
            convert(file[k].reshape(-1, 784) / np.float32(255)) for k in ("x_train", "x_test")
        )
        y, y_test = convert(file["y_train"]), convert(file["y_test"])
    results = []
    for model in (
        anyfit.SoftmaxRegression(),
        anyfit.KNeighborsClassifier(n_neighbors=1),
        anyfit.GaussianNaiveBayes(var_smoothing=0.01),
    ):
        start = time.perf_counter()
        accuracy = model.fit(X, y).score(X_test, y_test)
        print(f"{model!r:<40} accuracy {accuracy:.2%} in {time.perf_counter() - start:.2f} s")
        results.append((model, accuracy))
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the file mnist.npz")
    parser.add_argument("--backend", choices=BACKENDS, default="numpy")
    options = parser.parse_args()
    run(options.path, BACKENDS[options.backend])
