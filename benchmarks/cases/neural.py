import warnings

import sklearn.neural_network

import anyfit
from benchmarks.data import mnist, mnist_sized, synthetic
from benchmarks.race import Race, add


def torch_loop(on, X, y, n_hidden, n_epochs):
    torch = on.torch
    X, y = on.tensor(X), on.tensor(y)

    class Loop:
        def fit(self):
            torch.manual_seed(0)
            layers = torch.nn.Linear(X.shape[1], n_hidden), torch.nn.Linear(n_hidden, 10)
            self.net = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1]).cuda()
            optimiser = torch.optim.Adam(self.net.parameters())
            for _ in range(n_epochs):
                for rows in torch.randperm(len(X), device="cuda").split(200):
                    optimiser.zero_grad()
                    torch.nn.functional.cross_entropy(self.net(X[rows]), y[rows]).backward()
                    optimiser.step()
            return self

        def score(self, X, y):
            return (self.net(on.tensor(X)).argmax(dim=1) == on.tensor(y)).float().mean().item()

    return {"torch.nn loop": lambda: Loop().fit()}


def epochs(on, table, hidden=(100,), n_epochs=20):
    X, y, X_test, y_test = table()
    A, b = on.put(X), on.put(y)
    name = "MLPClassifier" if y.dtype.kind == "i" else "MLPRegressor"

    def fit(library, X, y):
        model = getattr(library, name)(
            hidden, max_iter=n_epochs, n_iter_no_change=999, random_state=0
        )
        with warnings.catch_warnings(action="ignore"):
            return model.fit(X, y)

    if on.device == "gpu":
        peers = torch_loop(on, X, y, hidden[0], n_epochs)
    else:
        peers = {"scikit-learn": lambda: fit(sklearn.neural_network, X, y)}
    return Race(
        lambda: fit(anyfit, A, b),
        peers,
        lambda model: 1 - model.score(X_test, y_test),
        slack=0.1,  # the seed alone moves a test error by this much of itself
        operations={X.dtype.str[1:]: 4.0 * n_epochs * X.size * hidden[0]},
    )


add("MLP, 100 units, 20 epochs of MNIST", 2, epochs, mnist)
add("MLP, 100 units, 20 epochs, MNIST-sized", 3, epochs, mnist_sized, device="gpu", replays=True)
add("MLP, 100 units, 20,000 x 10 float64", 2, epochs, synthetic(20_000, 10, "f8"), suite="shapes")
table = synthetic(20_000, 100, "f4", 10)
add("MLP, 256 x 256 units, 20,000 x 100 float32", 2, epochs, table, (256, 256), suite="shapes")
