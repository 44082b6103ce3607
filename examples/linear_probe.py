"""Judge frozen embeddings by a linear probe and by nearest neighbours, on their own device.

The embeddings here are made up. Real ones, straight from a network in bfloat16, work the same.
"""

import argparse
import time

import torch

import anyfit
from anyfit.metrics import top_k_accuracy_score


def embeddings(n_rows, n_columns, n_classes, device):
    rng = torch.Generator().manual_seed(0)
    labels = torch.arange(n_rows) % n_classes
    centres = torch.randn(n_classes, n_columns, generator=rng) * 3.5 / n_columns**0.5
    X = centres[labels] + torch.randn(n_rows, n_columns, generator=rng)
    return X.to(device, torch.bfloat16).requires_grad_(), labels.to(device)


def run(n_rows=3000, n_columns=64, n_classes=20, device="cpu"):
    X, y = embeddings(n_rows, n_columns, n_classes, device)
    X, X_val, y, y_val = anyfit.train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    probe = anyfit.LogisticRegressionCV(Cs=[0.001, 0.01, 0.1])
    neighbours = anyfit.GridSearchCV(
        anyfit.KNeighborsClassifier(metric="cosine", weights="softmax", temperature=0.07),
        {"n_neighbors": [10, 20, 100, 200]},
    )
    results = {}
    for name, model in (("linear probe", probe), ("cosine k-NN", neighbours)):
        start = time.perf_counter()
        chances = model.fit(X, y, validation=(X_val, y_val)).predict_proba(X_val)
        results[name] = chances, top_k_accuracy_score(y_val, chances, k=5)
        print(
            f"{name}: top-5 accuracy {results[name][1]:.3f} in {time.perf_counter() - start:.2f} s"
        )
    print(f"chose C={probe.C_} and {neighbours.best_params_}")
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--shape", type=int, nargs=3, default=(), metavar=("ROWS", "COLUMNS", "CLASSES")
    )
    run(*parser.parse_args().shape, device="cuda" if torch.cuda.is_available() else "cpu")
