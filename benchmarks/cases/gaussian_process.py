import importlib.util
from dataclasses import replace

import numpy as np
import scipy.optimize
import sklearn.gaussian_process
from sklearn.gaussian_process import kernels as reference

import anyfit
from anyfit.kernels import RBF
from benchmarks.race import Race, add

MISSING = () if importlib.util.find_spec("gpytorch") else ("GPyTorch",)


def smooth_table(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    y = np.sin(X @ rng.uniform(0.1, 0.8, n_columns)) + X[:, 0] * X[:, 1] / 2
    y += 0.2 * rng.normal(size=n_rows)
    return X, (y - y.mean()) / y.std()


def gpytorch_cost(X, y):
    """The negative log likelihood a row and its gradient, by Cholesky, over the log parameters."""
    import gpytorch
    import torch

    kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(ard_num_dims=X.shape[1]))
    noise = gpytorch.likelihoods.GaussianLikelihood()
    parts = torch.nn.ModuleList([kernel, noise]).to(X)

    def cost(point):
        torch.nn.utils.vector_to_parameters(torch.as_tensor(point).to(X), parts.parameters())
        parts.zero_grad()
        with gpytorch.settings.fast_computations(False, False, False):
            prior = gpytorch.distributions.MultivariateNormal(torch.zeros_like(y), kernel(X))
            value = -noise(prior).log_prob(y) / len(y)
            value.backward()
        return value.item(), torch.cat([p.grad.ravel() for p in parts.parameters()]).cpu().numpy()

    return cost


def autograd_cost(X, y):
    """The same in plain PyTorch, with GPyTorch's parameters."""
    import torch

    def cost(point):
        raw = torch.as_tensor(point).to(X).requires_grad_()
        values = torch.nn.functional.softplus(raw)
        scaled = X / values[1:-1]
        half = (scaled**2).sum(dim=1) / 2
        K = values[0] * torch.exp(scaled @ scaled.T - half - half[:, None])
        K.diagonal().add_(values[-1] + 1e-4)
        L = torch.linalg.cholesky(K)
        whitened = torch.linalg.solve_triangular(L, y[:, None], upper=False)
        value = ((whitened**2).sum() / 2 + L.diagonal().log().sum()) / len(y)
        value.backward()
        return value.item() + np.log(2 * np.pi) / 2, raw.grad.cpu().numpy()

    return cost


def fit(on, n_rows, n_columns, peer):
    X, y = smooth_table(n_rows, n_columns)
    A, b, ones = on.put(X), on.put(y), np.ones(n_columns)

    def ours():
        model = anyfit.GaussianProcessRegressor(RBF(ones)).fit(A, b)
        return -model.log_marginal_likelihood_value_ / n_rows

    def with_sklearn():
        kernel = reference.ConstantKernel() * reference.RBF(ones) + reference.WhiteKernel(0.1)
        model = sklearn.gaussian_process.GaussianProcessRegressor(kernel).fit(X, y)
        return -model.log_marginal_likelihood_value_ / n_rows

    def with_gpytorch():
        import torch

        cost = gpytorch_cost(torch.as_tensor(X), torch.as_tensor(y))
        # It stops by the same rule as ours, which is looser than SciPy's default.
        return scipy.optimize.minimize(
            cost, np.zeros(n_columns + 2), jac=True, method="L-BFGS-B", options={"ftol": 1e-6}
        ).fun

    peers = {"scikit-learn": with_sklearn} if peer == "scikit-learn" else {}
    if peer == "GPyTorch" and not MISSING:
        peers = {peer: with_gpytorch}
    return Race(ours, peers, float, slack=1e-3, missing_peers=() if peers else MISSING)


def one_gradient(on, table):
    from anyfit._inputs.features import as_rows, read_features
    from anyfit.gaussian_process.exact import Exact

    X, y = table()
    n_rows, n_columns = X.shape
    features = read_features(on.put(X))
    rows = replace(as_rows(features, features.user_device), y=on.put(np.c_[y, 0 * y]))
    process = Exact(rows, on.put(X.mean(axis=0)))
    start = np.log(2)  # GPyTorch's values at zero

    def ours():
        value, _ = process.value_and_gradient(start * RBF([start] * n_columns), start + 1e-4)
        return -value / n_rows

    name, make = ("PyTorch autograd", autograd_cost) if MISSING else ("GPyTorch", gpytorch_cost)
    cost = make(on.tensor(X), on.tensor(y))
    peers = {name: lambda: cost(np.zeros(n_columns + 2))[0]}
    return Race(ours, peers, float, operations={"f8": float(n_rows) ** 3}, missing_peers=MISSING)


add("GP fit, 2,000 x 8, against scikit-learn", 5, fit, 2000, 8, "scikit-learn")
add("GP fit, 2,000 x 8, against GPyTorch", 2, fit, 2000, 8, "GPyTorch")
add(
    "GP likelihood and gradient, 20,000 x 8",
    2,
    one_gradient,
    lambda scale=1: smooth_table(round(scale * 20_000), 8),
    device="gpu",
)
add("GP fit, 300 x 3", 2, fit, 300, 3, "scikit-learn", suite="shapes")
add("GP fit, 800 x 20", 2, fit, 800, 20, "scikit-learn", suite="shapes")
