import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_score
from statsmodels.stats.multitest import multipletests

from neurocause.evaluation.comparisons import compare, corrected_t_test, holm
from neurocause.evaluation.metrics import pooled_auc
from neurocause.evaluation.permutation import Shuffler
from neurocause.evaluation.reliability import class_results, reliability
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


def test_the_corrected_test_is_students_with_a_wider_error():
    differences = np.random.default_rng(0).normal(0.02, 0.03, 10)
    plain = stats.ttest_1samp(differences, 0)
    assert corrected_t_test(differences, np.ones(10), 0)[-1] == pytest.approx(plain.pvalue)
    assert corrected_t_test(differences, np.ones(10), 0.25)[-1] == pytest.approx(
        2 * stats.t.sf(plain.statistic / 3.5**0.5, 9)
    )


@pytest.mark.parametrize("folds", [5, 1])
def test_only_a_really_better_pipeline_is_called_better(folds):
    random, labels = np.random.default_rng(0), np.arange(400) % 2
    effects = {"a": 2, "equal": 2, "worse": 0.3}
    rows = pd.concat(
        predictions(random.normal(size * (labels - 0.5)), labels, name, folds) for name, size in effects.items()
    )
    table = compare(rows, "a", CLASSES, seed=0).set_index("against")
    assert table["p_corrected"]["worse"] < 0.05 < table["p_corrected"]["equal"]
    assert table["ci_low"]["worse"] < stats.norm.cdf(2**0.5) - stats.norm.cdf(0.3 / 2**0.5) < table["ci_high"]["worse"]


def test_a_single_splits_comparison_has_delongs_error():
    random, labels = np.random.default_rng(0), np.repeat([0, 1], [60, 8])
    scores = {"a": random.normal(labels), "b": random.normal(labels / 2)}
    ahead = [each[labels == 1, None] > each[labels == 0] for each in scores.values()]
    gains = ahead[0] * 1.0 - ahead[1]
    error = (gains.mean(axis=1).var() / 8 + gains.mean(axis=0).var() / 60) ** 0.5
    found = compare(pd.concat(predictions(scores[name], labels, name, 1) for name in "ab"), "a", CLASSES, 0).iloc[0]
    assert found["test"] == "paired bootstrap"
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
    found = compare(rows, "perfect", CLASSES, 0).set_index("against")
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
    assert pooled_auc(rows, CLASSES) > 0.8
    assert pooled_auc(matched(rows, pd.Series(band)), CLASSES) == pytest.approx(0.5)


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
    assert compare(pd.concat(rows), "a", CLASSES, seed=0)["ci_high"].item() < 0
