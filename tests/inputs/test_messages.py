"""Messages that must name the true cause."""

import numpy as np
import pytest

import anyfit
from tests.optional import needs, pd

X = np.arange(22.0).reshape(11, 2)
RARE = np.array([0] * 10 + [1])


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda: anyfit.Ridge().fit(X, pd.Series(list("abcabcabcab"))),
            "^y holds text.*classifier",
        ),
        (lambda: anyfit.cross_val_score(anyfit.SVC(), X, RARE), "training rows of a fold"),
        (lambda: anyfit.GaussianNB().partial_fit(X, 0 * RARE), "as `classes`"),
        (lambda: anyfit.metrics.roc_auc_score([0, 0], [0.1, 0.2]), "ROC AUC needs 2 classes"),
        pytest.param(
            lambda: anyfit.Ridge().fit(np.array([[1], [pd.NA]]), [0, 1]),
            "missing.*TableEncoder",
            marks=needs("pandas"),
        ),
    ],
)
def test_the_message_names_the_cause(call, words):
    with pytest.raises(ValueError, match=words):
        call()
