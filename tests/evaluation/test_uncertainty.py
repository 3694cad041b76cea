import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_score
from statsmodels.stats.multitest import multipletests

from neurocause.evaluation.auc import estimate_auc, on_one_scale
from neurocause.evaluation.by_class import class_results
from neurocause.evaluation.comparisons import compare, holm
from neurocause.evaluation.metrics import auc_with_interval
from neurocause.evaluation.permutation import Shuffler
from neurocause.evaluation.reliability import reliability
from neurocause.evaluation.stability import instability
from neurocause.evaluation.subgroups import matched

CLASSES = ["CN", "AD"]


def predictions(scores, labels, name="a", folds=5):
    chance, rows = 1 / (1 + np.exp(-scores)), np.arange(len(labels))
    predicted = np.array(CLASSES)[(scores > 0) * 1]
    place = {"pipeline": name, "split": "cv", "repeat": 1, "fold": rows // 2 % folds, "session_id": ""}
    return pd.DataFrame(
        {"participant_id": rows.astype(str), "diagnosis": np.array(CLASSES)[labels], "predicted": predicted}
    ).assign(p_CN=1 - chance, p_AD=chance, prediction_set=np.where(abs(scores) < 1, "CN|AD", predicted), **place)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holms_correction_is_that_of_statsmodels(p_values):
    np.testing.assert_allclose(holm(pd.Series(p_values)), multipletests(p_values, method="holm")[1])


def cross_validated(features, labels, random):
    """The difference of the classes' means as a classifier, with five folds inside five."""

    def scores(fit, test):
        own = features[fit]
        return features[test] @ (own[labels[fit] == 1].mean(axis=0) - own[labels[fit] == 0].mean(axis=0))

    rows = np.arange(len(labels))
    fold, tested, held_out = rows // 2 % 5, np.zeros(len(rows)), np.full((5, len(rows), 1), np.nan)
    for k in range(5):
        train, inner = rows[fold != k], random.permutation(np.arange((fold != k).sum() // 2) % 5).repeat(2)
        tested[fold == k] = scores(train, rows[fold == k])
        for j in range(5):
            held_out[k, train[inner == j], 0] = scores(train[inner != j], train[inner == j])
    return on_one_scale(predictions(tested, labels), CLASSES).assign(instability=instability(held_out, labels, 0.8))


@pytest.mark.parametrize(("count", "width", "distance"), [(60, 5, 0), (200, 30, 0), (200, 5, 1.2), (100, 100, 2)])
def test_under_cross_validation_an_interval_holds_the_mean_auc_and_is_no_wider_than_that_needs(count, width, distance):
    random, labels = np.random.default_rng(0), np.arange(count) % 2
    draws = (random.normal(size=(count, width)) + labels[:, None] * distance / width**0.5 for _ in range(300))
    auc, low, high = np.transpose([auc_with_interval(cross_validated(x, labels, random), CLASSES) for x in draws])
    true = auc.mean() if distance else 0.5
    assert abs(auc.mean() - true) < 0.01 and ((low <= true) & (true <= high)).mean() >= 0.92
    assert (high - low).mean() < 1.2 * 2 * 1.96 * auc.std()


def test_a_gap_of_a_tenth_is_found_in_200_people_and_none_where_there_is_none():
    random, labels, found = np.random.default_rng(0), np.arange(200) % 2, []
    for _ in range(200):
        first, second, twin = (random.normal(size=(200, 1)) + labels[:, None] * size for size in (0.74, 0.94, 0.74))
        inputs = {"first": first, "both": np.hstack([first, second]), "twin": twin}  # AUCs of 0.70, 0.80 and 0.70
        rows = pd.concat(cross_validated(x, labels, random).assign(pipeline=name) for name, x in inputs.items())
        found.append(compare(rows, "first", CLASSES)["p_value"].to_numpy() < 0.05)
    power, false_positives = np.mean(found, axis=0)
    assert power >= 0.7 and false_positives <= 0.07


@pytest.mark.parametrize("folds", [5, 1])
def test_only_a_really_better_pipeline_is_called_better(folds):
    random, labels = np.random.default_rng(0), np.arange(400) % 2
    effects = {"a": 2, "equal": 2, "worse": 0.3}
    rows = pd.concat(
        predictions(random.normal(size * (labels - 0.5)), labels, name, folds) for name, size in effects.items()
    )
    table = compare(rows, "a", CLASSES).set_index("against")
    assert table["p_corrected"]["worse"] < 0.05 < table["p_corrected"]["equal"]
    assert table["ci_low"]["worse"] < stats.norm.cdf(2**0.5) - stats.norm.cdf(0.3 / 2**0.5) < table["ci_high"]["worse"]


def test_a_single_splits_comparison_has_delongs_error():
    random, labels = np.random.default_rng(0), np.repeat([0, 1], [60, 8])
    scores = {"a": random.normal(labels), "b": random.normal(labels / 2)}
    ahead = [each[labels == 1, None] > each[labels == 0] for each in scores.values()]
    gains = ahead[0] * 1.0 - ahead[1]
    error = (gains.mean(axis=1).var() / 8 + gains.mean(axis=0).var() / 60) ** 0.5
    found = compare(pd.concat(predictions(scores[name], labels, name, 1) for name in "ab"), "a", CLASSES).iloc[0]
    assert found["test"] == "paired DeLong"
    assert found[["ci_low", "ci_high"]].tolist() == pytest.approx(
        stats.t.interval(0.95, 7, gains.mean(), error), abs=0.015
    )
    assert found["p_value"] == pytest.approx(2 * stats.t.sf(abs(gains.mean()) / error, 7), rel=0.1)


@pytest.mark.parametrize(("pairs", "folds", "chance"), [(1, 1, 1 / 2), (2, 1, 1 / 6), (6, 1, 1 / 924), (5, 5, 1 / 32)])
def test_few_people_without_any_spread_prove_no_more_than_luck_could(pairs, folds, chance):
    """`chance` is that of a perfect order within each fold."""
    labels = np.arange(2 * pairs) % 2
    scores = {"perfect": labels - 0.5, "constant": labels * 0.0, "twin": labels - 0.4}
    rows = pd.concat(predictions(score, labels, name, folds) for name, score in scores.items())
    found = compare(rows, "perfect", CLASSES).set_index("against")
    assert found["p_value"]["constant"] > chance and found["p_value"]["twin"] == 1
    assert (found["ci_high"] - found["ci_low"] > 0.5).all()


def test_reliability_and_predictive_values_are_those_of_scikit_learn():
    random = np.random.default_rng(0)
    scores = random.normal(size=500)
    labels = (random.random(500) < 1 / (1 + np.exp(-2 * scores))) * 1
    rows = predictions(scores, labels)
    observed, predicted = calibration_curve(labels, rows["p_AD"], n_bins=10, strategy="quantile")
    np.testing.assert_allclose(reliability(rows["p_AD"].to_numpy(), labels, np.ones(500))["observed"], observed)
    found = class_results(rows, CLASSES).set_index("class").loc["AD"]
    assert found["calibration_error"] == pytest.approx(np.abs(observed - predicted).mean())
    assert [found["npv"], found["ppv"]] == pytest.approx(precision_score(labels, scores > 0, average=None))
    assert found["set_coverage"] == pytest.approx((scores[labels == 1] > -1).mean())


def test_matching_leaves_nothing_to_a_score_that_is_only_age():
    labels = np.arange(600) % 2
    band = np.floor(np.random.default_rng(0).normal(1.5 * labels))
    rows = predictions(band, labels)
    assert estimate_auc(rows, CLASSES).value > 0.8
    assert estimate_auc(matched(rows, pd.Series(band)), CLASSES).value == pytest.approx(0.5)


@given(st.integers(0, 999))
def test_a_shuffle_keeps_each_sites_labels_and_each_participants_rows_alike(seed):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(60), random.integers(1, 4, 60))
    labels, sites = random.integers(2, size=60)[groups], random.integers(3, size=60)[groups]
    shuffled = Shuffler(groups, sites)(labels, random)
    assert (shuffled != labels).any() and (pd.Series(shuffled).groupby(groups).nunique() == 1).all()
    assert pd.crosstab(sites, shuffled).equals(pd.crosstab(sites, labels))


def test_tiny_folds_do_not_outvote_a_large_one():
    labels, fold = np.arange(224) % 2, np.maximum(np.arange(224) // 4 - 49, 0)
    good = labels - 0.5
    rows = [
        predictions(np.where((fold > 0) == flag, good, -good), labels, name).assign(fold=fold)
        for name, flag in [("a", True), ("b", False)]
    ]
    assert compare(pd.concat(rows), "a", CLASSES)["ci_high"].item() < 0
