"""An SVM knows two classes. Ten of them, each against the rest, read digits."""

from matplotlib import pyplot
from sklearn.datasets import load_digits

import anyfit

X, X_test, y, y_test = anyfit.train_test_split(*load_digits(return_X_y=True), random_state=0)
model = anyfit.OneVsRestClassifier(anyfit.LinearSVM(C=0.01)).fit(X, y)
accuracy = model.score(X_test, y_test)
print(f"{len(model.estimators_)} machines, accuracy {accuracy:.3f}")
anyfit.plot.confusion_matrix(y_test, model.predict(X_test))

if __name__ == "__main__":
    pyplot.show()
