"""A neural network learns a curve from raw units. A Gaussian process also knows where it cannot."""

import numpy as np
from matplotlib import pyplot

import anyfit

rng = np.random.default_rng(0)
years = np.r_[rng.uniform(1950, 1985, 200), rng.uniform(2000, 2025, 200)][:, None]
price = 200 + 3 * (years[:, 0] - 1950) + 40 * np.sin(years[:, 0] / 5) + rng.normal(0, 8, 400)

network = anyfit.MLPRegressor((64, 64), learning_rate_init=0.003, random_state=0).fit(years, price)
process = anyfit.GaussianProcessRegressor().fit(years, price)
print(f"R2: network {network.score(years, price):.3f}, process {process.score(years, price):.3f}")

_, axes = pyplot.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
anyfit.plot.loss_curve(network, axes[0])
for model, ax in zip((network, process), axes[1:], strict=True):
    anyfit.plot.regression_curve(model, years, price, ax)
    ax.set(title=type(model).__name__, xlabel="year", ylabel="price")

if __name__ == "__main__":
    pyplot.show()
