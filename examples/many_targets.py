"""Ridge for 2,000 targets, each with its own alpha, chosen on whole recording sessions."""

import numpy as np

import anyfit
from anyfit.metrics import correlation


def run(convert=np.asarray):
    rng = np.random.default_rng(0)
    X, sessions = rng.normal(size=(600, 40)), np.repeat(np.arange(6), 100)
    noise = np.geomspace(0.3, 10, 2000)
    Y = X @ rng.normal(size=(40, 2000)) / 40**0.5 + noise * rng.normal(size=(600, 2000))
    model = anyfit.RidgeCV(np.logspace(0, 4, 9), alpha_per_target=True, scoring="correlation")
    model.fit(convert(X[:500]), convert(Y[:500]), groups=sessions[:500])
    scores = correlation(Y[500:], model.predict(X[500:]), multioutput="raw_values")
    alphas = model.to("numpy").alpha_
    for name, part in (("cleanest", slice(200)), ("noisiest", slice(-200, None))):
        print(f"{name}: median alpha {np.median(alphas[part]):.3g}, r = {scores[part].mean():.2f}")
    return alphas, scores


if __name__ == "__main__":
    run()
