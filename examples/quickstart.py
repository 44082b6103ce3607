"""Classify the handwritten digits that come with scikit-learn, on a GPU if there is one."""

from importlib.util import find_spec

import numpy as np
from sklearn.datasets import load_digits

import anyfit


def to_best_device(array):
    if find_spec("cupy"):
        import cupy

        if cupy.is_available():
            return cupy.asarray(array)
    if find_spec("torch"):
        import torch

        if torch.cuda.is_available():
            return torch.as_tensor(array, device="cuda")
    return array


images, labels = load_digits(return_X_y=True)
order = np.random.default_rng(0).permutation(len(labels))
X, y = to_best_device(images[order]), to_best_device(labels[order])

for model in (
    anyfit.LogisticRegression(),
    anyfit.KNeighborsClassifier(),
    anyfit.GaussianNaiveBayes(var_smoothing=0.1),
):
    accuracy = model.fit(X[:1400], y[:1400]).score(X[1400:], y[1400:])
    print(f"{type(model).__name__:<22} accuracy {accuracy:.3f} on {X.device}")
