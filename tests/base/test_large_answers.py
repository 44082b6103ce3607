"""Queries of many blocks, where kernels and threads take over."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

from tests.cases import OTHERS, SUPERVISED, each, is_tree, richest_answer, task

COPIES = 1500


@each(SUPERVISED + OTHERS)
@pytest.mark.parametrize("order", ["C", "F"])
def test_many_rows_are_answered_as_few_are(model, order):
    model, X, y = task(model)
    many, answer = np.tile(X, (COPIES, 1)).copy(order), richest_answer(model.fit(X, y))
    assert_allclose(answer(many), np.concatenate([answer(X)] * COPIES), atol=1e-9)
    if is_classifier(model):
        assert_array_equal(model.predict(many), np.tile(model.predict(X), COPIES))
        assert getattr(model, "n_classes_", 3) == 3


@each([model for model in SUPERVISED + OTHERS if not is_tree(model)])
@pytest.mark.parametrize(("bad", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize("n_copies", [1, COPIES])
def test_a_bad_value_is_named_even_in_a_column_of_no_weight(model, bad, word, n_copies):
    model, X, y = task(model)
    X[:, 3] = 0
    queries = np.tile(X, (n_copies, 1))
    queries[-1, 3] = bad
    with pytest.raises(ValueError, match=f"{word}.* column 3"):
        richest_answer(model.fit(X, y))(queries)
