import numpy as np

import anyfit
from benchmarks.data import mnist, mnist_sized, synthetic
from benchmarks.peers import sklearn_peers
from benchmarks.race import Race, add


def torch_route(on, X, queries, k, p):
    X, queries = on.tensor(X), on.tensor(queries)
    step = 2**29 // len(X)

    def search():
        tiles = (on.torch.cdist(block, X, p) for block in queries.split(step))
        return on.torch.cat([tile.topk(k, largest=False).indices for tile in tiles])

    return {"torch.cdist + topk": search}


def search(on, table, metric="euclidean", n_queries=None, k=5, only=None):
    """Fit and query, since libraries divide the work between the two differently."""
    X, _, queries, _ = table()
    queries = queries[:n_queries]
    A, Q = on.put(X), on.put(queries)
    p = {"manhattan": 1, "chebyshev": np.inf}.get(metric, 2)

    def work(cls, X, queries, **options):
        model = cls(n_neighbors=k, metric=metric, **options).fit(X)
        return model.kneighbors(queries, return_distance=False)

    def mean_distance(rows):
        some, found = queries[:2000, None].astype("f8"), X[on.get(rows)[:2000]].astype("f8")
        if metric == "cosine":
            some, found = (a / np.linalg.norm(a, axis=2, keepdims=True) for a in (some, found))
        return np.linalg.norm(found - some, p, axis=2).mean()

    def peer(cls, X, queries):
        return work(cls, X, queries, n_jobs=-1)

    if on.device == "gpu":
        peers = torch_route(on, X, queries, k, p)
    else:
        peers = sklearn_peers(on, "neighbors", "NearestNeighbors", peer, X, queries, only=only)
    # The floor is that of a search that prunes nothing.
    operations = {"f4": 2.0 * X.size * len(queries)} if X.shape[1] > 10 else {}
    return Race(
        lambda: work(anyfit.NearestNeighbors, A, Q), peers, mean_distance, 1e-12, operations
    )


random_images = synthetic(60_000, 784, n_test=10_000)
add("Euclidean 5-NN, MNIST", 3, search, mnist)
add("Euclidean 5-NN, random 60,000 x 784", 1.5, search, random_images)
add("Manhattan 5-NN, MNIST, 500 queries", 1.5, search, mnist, "manhattan", 500)
points = synthetic(1_000_000, 3, "f8", n_test=100_000)
add("5-NN, 1,000,000 x 3, against scikit-learn", 2, search, points, only="scikit-learn")
add("5-NN, 1,000,000 x 3", 2, search, points, suite="shapes")

million = synthetic(2**20, 128, n_test=10_000)
add("Euclidean 10-NN, 1,048,576 x 128", 8, search, million, k=10, device="gpu")
add("Euclidean 10-NN, MNIST-sized", 3, search, mnist_sized, k=10, device="gpu")
add(
    "Manhattan 10-NN, MNIST-sized, 1,024 queries",
    10,
    search,
    mnist_sized,
    "manhattan",
    1024,
    10,
    device="gpu",
)

for name, table in {
    "3,000 x 40 float64": synthetic(3000, 40, "f8"),
    "200,000 x 32 float32": synthetic(200_000, 32, n_test=5000),
    "100,000 x 8 float32": synthetic(100_000, 8, n_test=20_000),
    "50,000 x 200 raw float64": synthetic(50_000, 200, "f8", n_test=3000, raw=True),
    "2,000 x 20,000 float32": synthetic(2000, 20_000),
}.items():
    add(f"Euclidean 5-NN, {name}", 1.5, search, table, suite="shapes")
embeddings = synthetic(50_000, 384, n_test=2000)
add("cosine 20-NN, 50,000 x 384 float32", 1.5, search, embeddings, "cosine", k=20, suite="shapes")
for metric in ("manhattan", "chebyshev"):
    table = synthetic(100_000, 50, "f8")
    add(f"{metric.title()} 5-NN, 100,000 x 50 float64", 1.5, search, table, metric, suite="shapes")
