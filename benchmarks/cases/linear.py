import numpy as np
from scipy.special import logsumexp

import anyfit
from benchmarks.data import mnist, mnist_sized, synthetic, text
from benchmarks.peers import sklearn_peers
from benchmarks.race import Race, add


def outputs(on, model, X):
    W, b = (on.get(part).astype("f8") for part in (model.coef_, model.intercept_))
    blocks = [X[start : start + 20_000] @ W.T + b for start in range(0, X.shape[0], 20_000)]
    return np.concatenate(blocks), np.sum(W**2)


def n_bytes(X):
    return X.nbytes if isinstance(X, np.ndarray) else X.data.nbytes + X.indices.nbytes


def logistic(on, table):
    X, y, _, _ = table()
    A, b = on.put(X), on.put(y)

    def objective(model):
        z, squares = outputs(on, model, X)
        z = np.hstack([0 * z, z]) if z.shape[1] == 1 else z
        return np.mean(logsumexp(z, axis=1) - z[np.arange(len(y)), y]) + squares / 2 / len(y)

    def peer(cls, X, y):
        return cls(max_iter=3000).fit(X, y)

    peers = sklearn_peers(on, "linear_model", "LogisticRegression", peer, X, y)
    # The floor is twenty passes, the fewest in which any method here converges on images.
    return Race(
        lambda: anyfit.LogisticRegression().fit(A, b), peers, objective, bytes=20 * n_bytes(X)
    )


def squared_error(on, X, y, alpha=0.0):
    def objective(model):
        z, squares = outputs(on, model, X)
        return (np.sum((z - y) ** 2) + alpha * squares) / len(y)

    return objective


def least_squares(on, table, name="LinearRegression", only=None, gram=False):
    X, y, _, _ = table()
    y = y.astype(X.dtype)
    A, b = on.put(X), on.put(y)
    # On tensors scikit-learn has no other solver for ridge.
    options = {"solver": "svd"} if on.device == "gpu" else {}
    peers = sklearn_peers(
        on, "linear_model", name, lambda cls, X, y: cls(**options).fit(X, y), X, y, only=only
    )
    loss = squared_error(on, X, y, alpha=float(name == "Ridge"))
    if gram:
        wide = X.astype("f8")
        peers = {"float64 Gram product": lambda: wide.T @ wide}
    return Race(
        lambda: getattr(anyfit, name)().fit(A, b),
        peers,
        lambda result: loss(result) if hasattr(result, "coef_") else np.inf,
        operations={"f8": X.size * min(X.shape)} if isinstance(X, np.ndarray) else {},
        bytes=n_bytes(X),
    )


class PlainDescent:
    def fit(self, X, y, learning_rate, n_iterations):
        w, b, self.loss_history = np.zeros(X.shape[1], X.dtype), 0.0, []
        for _ in range(n_iterations):
            residual = X @ w + b - y
            self.loss_history.append(residual @ residual / len(y))
            w -= learning_rate * (residual @ X) / len(y)
            b -= learning_rate * float(residual.mean())
        self.coef_, self.intercept_ = w, np.float64(b)
        return self


def full_batch(on, table, learning_rate=0.01):
    X, y, _, _ = table()
    y = y.astype(X.dtype)
    A, b = on.put(X), on.put(y)
    return Race(
        lambda: anyfit.LinearRegressionGD(learning_rate, 1000).fit(A, b),
        {"NumPy loop": lambda: PlainDescent().fit(X, y, learning_rate, 1000)},
        squared_error(on, X, y),
        operations={"f8": X.size * X.shape[1]},
    )


def mini_batch(on, table):
    X, y, _, _ = table()
    y = y.astype(X.dtype)
    A, b = on.put(X), on.put(y)

    def peer(cls, X, y):
        return cls(penalty=None, random_state=0).fit(X, y)

    return Race(
        lambda: anyfit.SGDRegressor(random_state=0).fit(A, b),
        sklearn_peers(on, "linear_model", "SGDRegressor", peer, X, y),
        squared_error(on, X, y),
        slack=1e-3,
        bytes=n_bytes(X),
    )


add("softmax fit, MNIST", 10, logistic, mnist)
add("least squares, MNIST", 4, least_squares, mnist, only="scikit-learn")
add("least squares, MNIST, against its Gram product", 0.67, least_squares, mnist, gram=True)
add("gradient descent, 1,000 steps, 100,000 x 50", 5, full_batch, synthetic(100_000, 50, "f8"))
add("SGD, 100,000 x 50", 1, mini_batch, synthetic(100_000, 50, "f8"))
add("softmax fit, MNIST-sized", 15, logistic, mnist_sized, device="gpu")
add("ridge, 2,000,000 x 256", 10, least_squares, synthetic(2_000_000, 256), "Ridge", device="gpu")

for name, table in {
    "2,000 x 30 float64, 3 classes": synthetic(2000, 30, "f8", 3),
    "1,000,000 x 10 float64, 2 classes": synthetic(1_000_000, 10, "f8", 2),
    "100,000 x 200 float32, 5 classes": synthetic(100_000, 200, "f4", 5),
    "50,000 x 60 raw float64, 7 classes": synthetic(50_000, 60, "f8", 7, raw=True),
    "30,000 x 256 float32, 100 classes": synthetic(30_000, 256, "f4", 100),
    "2,000 x 20,000 float32, 2 classes": synthetic(2000, 20_000, "f4", 2),
    "text 50,000 x 50,000, 4 classes": text(50_000, 50_000, 4),
}.items():
    add(f"logistic fit, {name}", 2, logistic, table, suite="shapes")
for name, table in {
    "5,000 x 100 float64": synthetic(5000, 100, "f8"),
    "1,000,000 x 10 float32": synthetic(1_000_000, 10),
    "200,000 x 300 raw float64": synthetic(200_000, 300, "f8", raw=True),
    "2,000 x 20,000 float32": synthetic(2000, 20_000),
}.items():
    add(f"least squares, {name}", 2, least_squares, table, only="scikit-learn", suite="shapes")
    add(f"ridge, {name}", 2, least_squares, table, "Ridge", suite="shapes")
add("ridge, text 50,000 x 50,000", 2, least_squares, text(50_000, 50_000), "Ridge", suite="shapes")
for name, table in {
    "5,000 x 20 float64": synthetic(5000, 20, "f8"),
    "1,000,000 x 10 float32": synthetic(1_000_000, 10),
    "20,000 x 500 float32": synthetic(20_000, 500),
}.items():
    add(f"gradient descent, 1,000 steps, {name}", 5, full_batch, table, suite="shapes")
    add(f"SGD, {name}", 1, mini_batch, table, suite="shapes")
