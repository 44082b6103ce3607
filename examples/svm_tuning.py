"""Cross-validate an SVM over C and gamma. Pass `torch.as_tensor`, say, to do it on tensors."""

import numpy as np
from sklearn.datasets import load_digits

import anyfit


def run(convert=np.asarray):
    X, y = map(convert, load_digits(n_class=5, return_X_y=True))
    X, X_test, y, y_test = anyfit.train_test_split(X, y, stratify=y, random_state=0)
    grid = {"C": [0.1, 1, 10], "gamma": [1e-5, 1e-3, 1e-2]}
    search = anyfit.GridSearchCV(anyfit.SVC(), grid, cv=3).fit(X, y)
    accuracy = search.score(X_test, y_test)
    print(f"{search.best_params_}: {search.best_score_:.3f} by folds, {accuracy:.3f} on new rows")
    return search, accuracy


if __name__ == "__main__":
    run()
