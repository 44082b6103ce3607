"""Gradient descent arrives where the normal equation starts."""

import numpy as np
from matplotlib import pyplot

import anyfit

rng = np.random.RandomState(42)
X = 2 * rng.rand(100, 1)
y = 4 + 3 * X.ravel() + rng.randn(100)

exact = anyfit.LinearRegression().fit(X, y)
print(f"normal equation: y = {exact.weights[0]:.4f} x + {exact.bias:.4f}")
ax = None
for rate in (0.01, 0.1):
    descent = anyfit.LinearRegressionGD(learning_rate=rate, n_iterations=300).fit(X, y)
    print(f"300 steps of {rate}: y = {descent.weights[0]:.4f} x + {descent.bias:.4f}")
    ax = anyfit.plot.loss_curve(descent, ax, label=f"learning rate {rate}")

if __name__ == "__main__":
    pyplot.show()
