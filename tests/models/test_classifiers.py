import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from neurocause.models.forest import Forest
from neurocause.models.hgnn import HGNN, PAPER
from neurocause.models.linear import SVM, Logistic
from neurocause.models.neural.training import rate_factor
from neurocause.models.references import Clinical
from neurocause.statistics.regression import softmax_regression

CLASSIFIERS = {
    "logistic": Logistic,
    "svm": SVM,
    "rf": lambda: Forest(trees=60),
    "hgnn": lambda: HGNN(inner_folds=2),
    "hgnn-paper": lambda: HGNN(**PAPER | {"epochs": 25, "inner_folds": 2}),
}


def networks(count, seed, effect=1.5):
    labels = np.arange(count) % 2
    weights = np.random.default_rng(seed).normal(size=(count, 12, 12)) * (1 - np.eye(12))
    weights[:, :3, 4:7] -= effect * labels[:, None, None]
    return weights, np.array(["CN", "MCI"])[labels]


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_planted_signal_is_learned_and_each_prediction_stands_alone(name):
    model = CLASSIFIERS[name]().fit(*networks(120, 0))
    weights, labels = networks(100, 1)
    weights[0, 3], weights[0, :, 3] = np.nan, np.nan
    probabilities = model.predict_proba(weights)
    assert roc_auc_score(labels, probabilities[:, 1]) > 0.8
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(model.predict_proba(weights[:1]), probabilities[:1], atol=1e-12)


def test_hgnn_can_tell_a_link_from_its_reverse():
    def turned(count, seed):
        weights, labels = networks(count, seed, effect=0)
        weights[:, :3, 4:7] += 2
        return np.where((labels == "CN")[:, None, None], weights, weights.mT), labels

    assert HGNN(inner_folds=2).fit(*turned(80, 0)).score(*turned(60, 1)) > 0.9


def test_prediction_sets_hold_nine_tenths_of_each_class():
    model = Logistic().fit(*networks(600, 0, effect=0.5))
    weights, labels = networks(2000, 1, effect=0.5)
    sets = model.predict_sets(weights)[1]
    for position, name in enumerate(model.classes_):
        assert sets[labels == name, position].mean() == pytest.approx(0.9, abs=0.05)


def test_softmax_regression_equals_scikit_learn():
    random = np.random.default_rng(0)
    features, labels, weights = random.normal(size=(80, 5)), np.arange(80) % 3, random.uniform(0.3, 1, 80)
    expected = LogisticRegression(C=0.5, tol=1e-9).fit(features, labels, weights)
    slopes = softmax_regression(features, np.ones((80, 1)), labels, weights, np.eye(3), penalty=2).slopes
    np.testing.assert_allclose(slopes, expected.coef_.T, atol=1e-3)


def test_the_svm_ranks_like_scikit_learns_and_survives_a_mislabelled_twin():
    (weights, labels), (new, new_labels) = networks(60, 0), networks(200, 1)
    flat = weights.reshape(60, -1)
    expected = SVC(C=0.01, kernel="linear").fit(flat, labels).decision_function(new.reshape(200, -1))
    odds = np.diff(np.log(SVM(C=0.01).fit(weights, labels).predict_proba(new)))[:, 0]
    assert np.corrcoef(odds, expected)[0, 1] > 0.9999
    weights[1] = weights[0] + 1e-2 * weights[1]
    assert roc_auc_score(new_labels, SVM().fit(weights, labels).predict_proba(new)[:, 1]) > 0.9


def test_the_stored_forest_equals_scikit_learns():
    (weights, labels), (new, _) = networks(60, 0), networks(30, 1)
    model = Forest(trees=30).fit(weights, labels)
    scaled, new_scaled = (model.scaling_(w.reshape(len(w), -1)) for w in (weights, new))
    expected = RandomForestClassifier(30, max_depth=3, random_state=0).fit(scaled, labels, np.ones(60))
    np.testing.assert_allclose(np.exp(model._scores(new)[:, 0]), expected.predict_proba(new_scaled).clip(min=1e-3))


def test_a_participants_repeated_rows_count_once():
    weights, labels = networks(40, 0)
    rows = np.array([*range(40), 0, 0, 0, 0, 3])
    once, repeated = Logistic().fit(weights, labels, np.arange(40)), Logistic().fit(weights[rows], labels[rows], rows)
    np.testing.assert_allclose(repeated.predict_proba(weights), once.predict_proba(weights), atol=1e-3)


def test_which_values_are_missing_tells_the_clinical_model_nothing():
    labels = np.arange(100) % 2
    record = pd.DataFrame({"test": np.where(labels, np.nan, np.random.default_rng(0).normal(size=100))})
    assert np.ptp(Clinical().fit(record, labels).predict_proba(record)[:, 1]) < 0.01


def test_the_learning_rate_warms_up_then_follows_a_cosine():
    assert [rate_factor(step, 100, 0.1, True) for step in (0, 9, 10, 55, 100)] == pytest.approx([0.1, 1, 1, 0.5, 0])
