"""One deep tree learns its noise. Many, each on other rows and columns, average it away."""

from sklearn.datasets import load_digits

import anyfit

X, X_test, y, y_test = anyfit.train_test_split(*load_digits(return_X_y=True), random_state=0)
tree = anyfit.DecisionTreeClassifier().fit(X, y)
forest = anyfit.RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
scores = {"tree": tree.score(X_test, y_test), "forest": forest.score(X_test, y_test)}
print(f"one tree: {tree.score(X, y):.3f} on its own rows, {scores['tree']:.3f} on new ones")
print(f"a forest: {forest.oob_score_:.3f} out of bag, {scores['forest']:.3f} on new rows")
