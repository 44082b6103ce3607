"""From a CSV with text, categories and gaps to a ranked table, a saved model and a tree."""

import argparse

import pandas as pd
from sklearn.pipeline import make_pipeline

import anyfit


def run(table, target, model_path):
    """`table` is a pandas or a polars frame."""
    X, y = table[[name for name in table.columns if name != target]], table[target]
    result = anyfit.compare(X, y)
    print(result)
    anyfit.save(result.best_, model_path)

    encoder, tree = anyfit.TableEncoder(missing="keep"), anyfit.DecisionTreeClassifier(max_depth=2)
    make_pipeline(encoder, tree).fit(X, y)
    print(tree.export_text(encoder.get_feature_names_out()))
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="a CSV, such as penguins.csv")
    parser.add_argument("target", help="the column of classes, such as species")
    parser.add_argument("--output", default="best.safetensors")
    options = parser.parse_args()
    run(pd.read_csv(options.path), options.target, options.output)
