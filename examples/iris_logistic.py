"""Logistic regression tells two species of iris apart, and says how sure it is."""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_iris

import anyfit

iris = load_iris(as_frame=True)
X = iris.data[["petal length (cm)", "petal width (cm)"]][50:]
y = np.take(iris.target_names, iris.target[50:])

model = anyfit.LogisticRegression().fit(X, y)
accuracy = anyfit.cross_val_score(model, X, y).mean()
print(f"cross-validated accuracy {accuracy:.2f}; weights {model.weights.round(2)}")
print(
    f"P({model.classes_[1]}) for petals of 5 by 1.7 cm: {model.predict_proba([[5, 1.7]])[0, 1]:.2f}"
)
anyfit.plot.decision_boundary(model, X, y)

if __name__ == "__main__":
    pyplot.show()
