import numpy as np
import pytest
import sklearn.naive_bayes
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import StratifiedKFold

import anyfit
from tests.cases import column, each, public_data
from tests.optional import pd

MODELS = [anyfit.GaussianNB(), anyfit.MultinomialNB(), anyfit.BernoulliNB()]


def counts(n_rows=120):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 3
    return rng.poisson(rng.uniform(0.5, 3, (3, 8))[y]).astype("f8"), y, rng.random(n_rows)


def second_class(backend, X, y, query, **options):
    model = backend.fit(anyfit.GaussianNB(**options), X, y)
    return backend.call(model.predict_proba, query)[:, 1]


@pytest.mark.parametrize(
    ("name", "options", "attribute"),
    [
        ("GaussianNB", {}, "var_"),
        ("GaussianNB", {"priors": [0.2, 0.7, 0.1], "var_smoothing": 0}, "theta_"),
        ("MultinomialNB", {"alpha": 0.3}, "feature_log_prob_"),
        ("MultinomialNB", {"fit_prior": False}, "feature_count_"),
        ("BernoulliNB", {"binarize": 1.0}, "feature_log_prob_"),
        ("BernoulliNB", {"class_prior": [0.2, 0.7, 0.1]}, "class_log_prior_"),
    ],
)
def test_matches_scikit_learn(backend, small_blocks, name, options, attribute):
    X, y, weight = counts(6000)
    ours = backend.fit(getattr(anyfit, name)(**options), X, y, sample_weight=weight)
    theirs = getattr(sklearn.naive_bayes, name)(**options).fit(X, y, weight)
    assert_allclose(backend.get(getattr(ours, attribute)), getattr(theirs, attribute), 1e-7)
    assert_allclose(backend.call(ours.predict_log_proba, X), theirs.predict_log_proba(X), atol=1e-6)


@each(MODELS)
def test_partial_fit_equals_fit_even_when_batches_lack_a_class(backend, model):
    X, y, weight = counts()
    streamed = clone(model)
    for rows in np.split(np.argsort(y, kind="stable"), [1, 30, 70]):
        streamed.partial_fit(backend.put(X[rows]), y[rows], {2, 1, 0}, weight[rows])
        assert_allclose(backend.call(streamed.predict_proba, X).sum(axis=1), 1)
    expected = clone(model).fit(X, y, weight).predict_proba(X)
    with pytest.raises(ValueError, match=r"labels \[3\]"):
        streamed.partial_fit(backend.put(X), y + 1)
    assert_allclose(backend.call(streamed.predict_proba, X), expected, atol=1e-10)


@pytest.mark.parametrize("constant", [5, 0.1, 1.7e9 + 0.1])
def test_a_constant_column_is_ignored(backend, constant):
    X = np.c_[[-1, 1, 1, 3] * 3, np.full(12, constant)]
    chances = second_class(backend, X, [0, 0, 1, 1] * 3, [[1.5, constant], [1.5, constant + 1]])
    assert_allclose(chances, expit(1), rtol=1e-8)


def test_a_sum_of_shares_is_a_constant(backend):
    X = np.c_[[-1, 1, 1, 3] * 30, np.random.default_rng(0).dirichlet([1, 1, 1], 120).sum(axis=1)]
    assert_allclose(second_class(backend, X, [0, 0, 1, 1] * 30, [[1.5, 1 + 1e-7]]), expit(1), 1e-8)


def test_sparse_float32_is_binarized_as_dense_is(backend):
    X = column([0.1, 0.5], "f4")
    model = anyfit.BernoulliNB(binarize=0.1).fit(backend.sparse(X), [0, 1])
    assert_allclose(backend.get(model.feature_count_), [[0], [1]])


def test_a_rate_beside_a_price(backend):
    X = np.c_[[0.01, 0.03, 0.03, 0.05], [2e5, 8e5, 2e5, 8e5]]
    assert_allclose(second_class(backend, X, [0, 0, 1, 1], [[0.035, 5e5]]), expit(1), rtol=1e-8)


def test_a_far_query(backend):
    model = backend.fit(anyfit.GaussianNB(), column([-1, 1, 1, 3]), [0, 0, 1, 1])
    assert_allclose(backend.call(model.predict_log_proba, column([60])), [[-118, 0]], atol=1e-5)
    with pytest.raises(ValueError, match="overflows"):
        backend.call(model.predict, column([1e200]))


def test_many_offset_float32_readings(backend):
    y = np.repeat([0, 1], 20_000)
    X = column(101325 + 2 * y + np.tile([-1, 1], 20_000), "f4")
    assert_allclose(second_class(backend, X, y, column([101326.5], "f4")), expit(1), rtol=1e-6)


def test_tight_classes_far_from_a_third(backend):
    X, y = column([-1, 1, 1, 3, 1e9 - 1, 1e9 + 1]), [0, 0, 1, 1, 2, 2]
    assert_allclose(second_class(backend, X, y, [[1.5]], var_smoothing=0), expit(1), rtol=1e-6)


def test_textbook_names(backend):
    model = backend.fit(anyfit.GaussianNaiveBayes(), column([0, 2, 4, 8, 6]), [0, 0, 1, 1, 1])
    assert_allclose(backend.get(model.class_priors), [0.4, 0.6])
    assert_allclose(backend.get(model.means), [[1], [6]])
    assert_allclose(backend.get(model.variances), [[1], [8 / 3]])


@each(MODELS[1:])
def test_no_smoothing_gives_no_nan(backend, model):
    model = backend.fit(clone(model).set_params(alpha=0), np.eye(3)[:2], [0, 1])
    assert_allclose(
        backend.call(model.predict_proba, np.eye(3)), [[1, 0], [0, 1], [0.5, 0.5]], 0, 1e-9
    )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (anyfit.MultinomialNB(), "Negative values .* column 1"),
        (anyfit.BernoulliNB(binarize=None), "from 0 to 1"),
        (anyfit.GaussianNB(var_smoothing=0), "positive var_smoothing"),
        (anyfit.GaussianNB(priors=[0.5, 0.6]), "sum to 1"),
    ],
)
def test_refusals(backend, model, message):
    with pytest.raises(ValueError, match=message):
        backend.fit(model, [[1.0, -1], [0, 2]], [0, 1])


def test_sms_spam_cross_validates_at_98_percent(backend):
    table = pd.read_csv(public_data("sms_spam.csv.gz"))
    y = table.pop("label").to_numpy()
    X = CountVectorizer().fit_transform(table.iloc[:, 0])
    scores = []
    for train, test in StratifiedKFold(5).split(X, y):
        model = anyfit.MultinomialNB().fit(backend.sparse(X[train]), y[train])
        scores.append(model.score(backend.sparse(X[test]), y[test]))
    assert np.mean(scores) == pytest.approx(0.98, abs=0.005)
