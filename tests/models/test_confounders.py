import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from making import shortcut
from sklearn.metrics import roc_auc_score

from neurocause.models.confounders import comparable, design
from neurocause.models.forest import Forest
from neurocause.models.hgnn import HGNN
from neurocause.models.linear import SVM, Logistic
from neurocause.models.targets import Targets
from neurocause.statistics.regression import softmax_regression


def reversed_auc(model, training, adjusted, **test):
    (features, labels, sites), (new, truth, _) = training, shortcut(400, 0.1, seed=9, **test)
    if isinstance(model, HGNN):
        features, new = (each[:, :144].reshape(-1, 12, 12) for each in (features, new))
    model.fit(features, labels, confounders=sites if adjusted else None)
    return roc_auc_score(truth, model.predict_proba(new)[:, 1])


@pytest.mark.parametrize("model", [Logistic(), SVM(), Forest(trees=100), HGNN(inner_folds=3)], ids=repr)
def test_a_shortcut_misleads_a_model_unless_it_is_adjusted_for(model):
    training = shortcut(300, 0.9, seed=1, effect=0.3)
    unadjusted, adjusted = (reversed_auc(model, training, flag, effect=0.3) for flag in (False, True))
    assert adjusted > max(0.7, unadjusted + 0.05)


def test_sixty_small_sites_with_empty_cells_are_adjusted_for():
    training = shortcut(360, 0.85, seed=1, sites=60)
    assert (pd.crosstab(training[2]["site"], training[1]) == 0).sum().sum() > 10
    unadjusted, adjusted = (reversed_auc(Logistic(), training, flag, sites=60) for flag in (False, True))
    assert adjusted > unadjusted + 0.05


def test_adjustment_costs_little_without_a_shortcut():
    training = shortcut(300, 0.5, seed=1)
    assert reversed_auc(Logistic(), training, True) > reversed_auc(Logistic(), training, False) - 0.02


def test_the_slopes_beside_covariates_are_those_of_statsmodels():
    features, labels, sites = shortcut(400, 0.7, seed=1, width=3)
    covariates = design(sites)
    expected = sm.Logit(labels, np.hstack([features, covariates[:, :2]])).fit(disp=0).params[:3]
    found = softmax_regression(features, covariates, labels, np.ones(400), np.array([[-0.5, 0.5]]), 1e-6)
    np.testing.assert_allclose(np.diff(found.slopes)[:, 0], expected, atol=2e-3)


@given(st.sampled_from([0.7, 0.8, 0.9]), st.integers(0, 99))
def test_weights_and_matching_untie_the_site_from_the_label(matching, seed):
    _, labels, sites = shortcut(400, matching, seed, width=1)
    targets, second = Targets.of(labels, confounders=sites, folds=2), (sites["site"] == "1").to_numpy()
    rows = targets.adjustment.matched(labels, targets.weights, np.random.default_rng(seed))
    for label in (0, 1):
        assert np.average(second, weights=targets.balanced_weights * (labels == label)) == pytest.approx(0.5, abs=0.06)
        assert second[rows][labels[rows] == label].mean() == pytest.approx(0.5, abs=0.07)
    # Kish's size under inverse-probability weights.
    size = targets.adjustment.effective_size(labels, targets.weights)
    assert size == pytest.approx(4 * 400 * matching * (1 - matching), rel=0.15)


@pytest.mark.parametrize(
    ("values", "groups"),
    [
        ([*"a" * 20, *"b" * 20, *"c" * 20], [[0], [1], [2]]),
        ([*"a" * 40, *"b" * 20], [[0, 1], [2]]),
        ([*"a" * 30, *"b" * 30], [[0, 1, 2]]),
        (np.arange(60.0), [[0], [1], [2]]),
        (np.arange(60.0) % 7, [[0, 1, 2]]),
    ],
)
def test_classes_are_comparable_only_where_they_share_values(values, groups):
    assert comparable(pd.Series(values), np.arange(60) // 20, np.ones(60)) == groups


def test_a_scanner_effect_that_resembles_the_disease_is_taken_out_of_the_score():
    def scans(count, matching, seed):
        features, labels, sites = shortcut(count, matching, seed, effect=0.3)
        disease = np.random.default_rng(0).normal(size=(3, 150))[-1]
        return features + 0.6 * sites.astype(int).to_numpy() * disease, labels, sites

    (features, labels, sites), (new, truth, _) = scans(300, 0.9, 1), scans(400, 0.1, 2)
    assert roc_auc_score(truth, Logistic().fit(features, labels, confounders=sites).predict_proba(new)[:, 1]) > 0.9


def test_a_single_score_is_kept_although_it_differs_by_site():
    random, (_, labels, sites) = np.random.default_rng(0), shortcut(400, 0.5, seed=1)
    score = random.normal(2 * labels + 2 * sites["site"].astype(int))[:, None]
    assert roc_auc_score(labels, Logistic().fit(score, labels, confounders=sites).predict_proba(score)[:, 1]) > 0.8
