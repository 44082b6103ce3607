"""More neighbours give smoother boundaries and curves, and at last too smooth."""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import make_moons

import anyfit

X, labels = make_moons(200, noise=0.3, random_state=0)
rng = np.random.default_rng(0)
x = rng.uniform(0, 7, (200, 1))
y = np.sin(x[:, 0]) + rng.normal(0, 0.3, 200)

_, axes = pyplot.subplots(2, 3, figsize=(12, 7), layout="constrained")
scores = {}
for k, (above, below) in zip((1, 15, 120), axes.T, strict=True):
    classifier, regressor = anyfit.KNeighborsClassifier(k), anyfit.KNeighborsRegressor(k)
    anyfit.plot.decision_boundary(classifier.fit(X, labels), X, labels, above).set_title(f"k = {k}")
    anyfit.plot.regression_curve(regressor.fit(x, y), x, y, below)
    scores[k] = anyfit.cross_val_score(regressor, x, y).mean()
    print(f"k = {k}: cross-validated R2 {scores[k]:.2f}")

if __name__ == "__main__":
    pyplot.show()
