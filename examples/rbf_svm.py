"""No line separates a ring from its centre. An RBF kernel does."""

from matplotlib import pyplot
from sklearn.datasets import make_circles

import anyfit

X, y = make_circles(200, noise=0.1, factor=0.4, random_state=0)
_, axes = pyplot.subplots(1, 2, figsize=(9, 4), layout="constrained")
scores = {}
for kernel, ax in zip(("linear", "rbf"), axes, strict=True):
    model = anyfit.SVC(kernel=kernel).fit(X, y)
    scores[kernel] = anyfit.cross_val_score(model, X, y).mean()
    print(f"{kernel}: accuracy {scores[kernel]:.2f}, with {len(model.support_)} support vectors")
    anyfit.plot.decision_boundary(model, X, y, ax).set_title(kernel)

if __name__ == "__main__":
    pyplot.show()
