"""Naive Bayes against logistic regression, on the words of text messages.

The data are the SMS Spam Collection of Almeida, Gómez Hidalgo and Yamakami (2011): a CSV with the
column `label` and one of text.
"""

import argparse

import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

import anyfit


def run(path):
    table = pd.read_csv(path)
    labels, messages = table.pop("label"), table.iloc[:, 0]
    scores = {}
    for model in (anyfit.MultinomialNB(), anyfit.LogisticRegression()):
        pipeline = make_pipeline(CountVectorizer(), model)
        results = anyfit.cross_validate(pipeline, messages, labels, scoring=["accuracy", "recall"])
        accuracy, recall = results["test_accuracy"].mean(), results["test_recall"].mean()
        print(f"{model}: accuracy {accuracy:.3f}, and {recall:.1%} of the spam caught")
        scores[type(model).__name__] = accuracy
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the file sms_spam.csv.gz")
    run(parser.parse_args().path)
