"""Draw docs/speed.svg from the tables in docs/performance.md: `python -m benchmarks.chart`."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent.parent / "docs"
SHOWN = (
    "softmax fit, MNIST",
    "least squares, MNIST",
    "Gaussian NB fit, MNIST",
    "Euclidean 5-NN, MNIST",
    "one tree, MNIST",
    "forest of 100, MNIST",
    "forest of 100, 100,000 x 50",
    "RBF SVC, MNIST",
    "linear SVM, hinge, MNIST",
    "MLP, 100 units, 20 epochs of MNIST",
    "GP fit, 2,000 x 8, against scikit-learn",
)


def draw():
    lines = (DOCS / "performance.md").read_text().splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in lines if line[:2] == "| "]
    bars = sorted(
        (float(row[4][:-1]), row[0].split(", against")[0], re.sub(r" \S+ \S+$", "", row[3]))
        for row in rows
        if row[0] in SHOWN and len(row) > 4
    )
    ratios, names, peers = zip(*bars, strict=True)
    figure, axes = plt.subplots(figsize=(7.5, 3.6), layout="constrained")
    labels = [f"{ratio:.1f}x {peer}" for ratio, peer in zip(ratios, peers, strict=True)]
    axes.bar_label(axes.barh(names, ratios, color="#0072b2"), labels, padding=3)
    axes.set(xlabel="times as fast as the peer, on two CPU cores", xlim=(0, 1.3 * max(ratios)))
    axes.axvline(1, color="0.6", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


if __name__ == "__main__":
    with plt.rc_context({"svg.hashsalt": "anyfit", "svg.fonttype": "none"}):
        draw().savefig(DOCS / "speed.svg", metadata={"Date": None})
