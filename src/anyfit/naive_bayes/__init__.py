"""Naive Bayes: the columns are independent within a class."""

from anyfit.naive_bayes.counts import BernoulliNB, MultinomialNB
from anyfit.naive_bayes.gaussian import GaussianNaiveBayes

GaussianNB = GaussianNaiveBayes

__all__ = ["BernoulliNB", "GaussianNB", "GaussianNaiveBayes", "MultinomialNB"]
