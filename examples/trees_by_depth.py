"""A tree can be read and drawn. In regression, each level doubles its steps."""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_iris

import anyfit

iris = load_iris(as_frame=True)
tree = anyfit.DecisionTreeClassifier(max_depth=3).fit(iris.data, iris.target_names[iris.target])
print(tree.export_text())
anyfit.plot.tree(tree)

rng = np.random.default_rng(0)
x = rng.uniform(0, 7, (200, 1))
y = np.sin(x[:, 0]) + rng.normal(0, 0.2, 200)
_, axes = pyplot.subplots(1, 3, figsize=(12, 3.6), layout="constrained")
for depth, ax in zip((1, 3, 8), axes, strict=True):
    steps = anyfit.DecisionTreeRegressor(max_depth=depth).fit(x, y)
    anyfit.plot.regression_curve(steps, x, y, ax).set_title(f"depth {depth}")

if __name__ == "__main__":
    pyplot.show()
