"""A polynomial of high degree swings between its points. A ridge penalty calms it."""

import numpy as np
from matplotlib import pyplot

import anyfit

rng = np.random.default_rng(1)
x = rng.uniform(-1, 1, (25, 1))
y = np.sin(3 * x[:, 0]) + rng.normal(0, 0.2, 25)

plain = anyfit.PolynomialRegression(degree=14)
search = anyfit.GridSearchCV(plain, {"alpha": np.logspace(-4, 1, 11)}).fit(x, y)
scores = {"plain": anyfit.cross_val_score(plain, x, y).mean(), "ridge": search.best_score_}
print(f"cross-validated R2: {scores['plain']:.3g} with no penalty, {scores['ridge']:.2f} with one")

_, axes = pyplot.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
anyfit.plot.regression_curve(plain.fit(x, y), x, y, axes[0]).set(title="no penalty", ylim=(-2, 2))
anyfit.plot.regression_curve(search, x, y, axes[1]).set(title="ridge", ylim=(-2, 2))
anyfit.plot.validation_curve(search, ax=axes[2])

if __name__ == "__main__":
    pyplot.show()
