import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics as reference
from statsmodels.stats.proportion import proportion_confint

from neurocause.evaluation.auc import estimate_auc, on_one_scale
from neurocause.evaluation.metrics import scores, summarise


def table(truth, score, ids=None, repeat=1):
    names = np.array(["CN", "AD"])
    return pd.DataFrame(
        {
            "participant_id": [str(n) for n in (range(len(truth)) if ids is None else ids)],
            "pipeline": "p",
            "split": "cv",
            "repeat": repeat,
            "diagnosis": names[truth],
            "predicted": names[(score > 0.5).astype(int)],
            "p_CN": 1 - score,
            "p_AD": score,
        }
    )


def summary(rows):
    return summarise(rows, ["CN", "AD"], "AD", 0).set_index("metric")[["value", "ci_low", "ci_high"]]


@given(st.integers(0, 10_000), st.integers(2, 4))
def test_weighted_metrics_equal_scikit_learn(seed, classes):
    random = np.random.default_rng(seed)
    truth, predicted = np.arange(40) % classes, random.integers(classes, size=40)
    probabilities, weights = random.dirichlet(np.ones(classes), 40).round(1), random.uniform(0.2, 1, 40)
    options = {"sample_weight": weights, "average": "binary" if classes == 2 else "macro", "zero_division": 0}
    scored = [1] if classes == 2 else range(classes)
    expected = {
        "auc": np.mean(
            [reference.roc_auc_score(truth == k, probabilities[:, k], sample_weight=weights) for k in scored]
        ),
        "accuracy": reference.accuracy_score(truth, predicted, sample_weight=weights),
        "balanced_accuracy": reference.balanced_accuracy_score(truth, predicted, sample_weight=weights),
        "precision": reference.precision_score(truth, predicted, **options),
        "recall": reference.recall_score(truth, predicted, **options),
        "sensitivity": reference.recall_score(truth, predicted, **options),
        "specificity": np.mean(
            [reference.recall_score(truth != k, predicted != k, sample_weight=weights) for k in scored]
        ),
        "f1": reference.f1_score(truth, predicted, **options),
    }
    found = scores(truth, predicted, weights[None], 1 if classes == 2 else None)
    rows = pd.DataFrame(probabilities).add_prefix("p_").assign(diagnosis=truth.astype(str), weight=weights, repeat=1)
    found["auc"] = [estimate_auc(rows.assign(participant_id=rows.index), [*map(str, range(classes))]).value]
    assert {name: values[0] for name, values in found.items()} == pytest.approx(expected)


def test_how_sure_each_folds_model_is_does_not_change_the_auc():
    truth, fold = np.arange(200) % 2, np.arange(200) // 40
    odds = np.random.default_rng(0).normal(2 * truth - 1)
    alike, unlike = (table(truth, special.expit(odds * size)).assign(fold=fold) for size in (1, 3.0**-fold))
    found = [estimate_auc(on_one_scale(rows, ["CN", "AD"]), ["CN", "AD"]).value for rows in (alike, unlike)]
    assert found[0] == found[1] == pytest.approx(reference.roc_auc_score(truth, odds), abs=0.003)
    assert estimate_auc(unlike, ["CN", "AD"]).value < found[0] - 0.03


def test_identical_twins_count_as_one_in_an_interval():
    rows = table(np.arange(300) % 2, np.random.default_rng(0).random(300)).assign(group=np.arange(300))
    twins = pd.concat([rows, rows.assign(participant_id=rows["participant_id"] + "b")])
    np.testing.assert_allclose(summary(twins)[:3], summary(rows)[:3], atol=0.004)


def test_without_a_positive_class_metrics_are_means_over_both():
    rows = table(np.repeat([0, 0, 1, 1], [90, 10, 20, 20]), np.repeat([0.1, 0.9, 0.1, 0.9], [90, 10, 20, 20]))
    found = summarise(rows, ["CN", "AD"], None, 0).set_index("metric")
    assert found["value"][["sensitivity", "specificity"]].tolist() == pytest.approx([0.7, 0.7])
    assert set(found["positive_class"]) == {""}


def test_more_visits_change_neither_a_value_nor_its_interval():
    truth, score = np.arange(30) % 2, np.random.default_rng(0).random(30)
    rows = table(truth, score)
    pd.testing.assert_frame_equal(summary(pd.concat([rows, *[rows[:4]] * 5])), summary(rows))


def test_repeats_are_averaged_and_do_not_narrow_the_interval():
    truth, score = np.arange(30) % 2, np.random.default_rng(0).random(30)
    once = summary(table(truth, score))
    pd.testing.assert_frame_equal(summary(pd.concat([table(truth, score, repeat=r) for r in (1, 2, 3)])), once)
    opposed = summary(pd.concat([table(truth, score), table(truth, 1 - score, repeat=2)]))
    assert opposed["value"]["auc"] == pytest.approx(0.5)


def test_the_interval_matches_the_closed_form_for_chance_auc():
    auc = summary(table(np.arange(400) % 2, np.random.default_rng(0).random(400))).loc["auc"]
    assert auc["ci_high"] - auc["ci_low"] == pytest.approx(2 * 1.96 * (401 / (12 * 200 * 200)) ** 0.5, rel=0.08)


@pytest.mark.parametrize(("right", "wrong", "missed", "found"), [(190, 10, 3, 17), (200, 0, 0, 5), (100, 0, 90, 10)])
def test_a_proportion_gets_wilsons_interval(right, wrong, missed, found):
    counts = [right, wrong, missed, found]
    ours = summary(table(np.repeat([0, 0, 1, 1], counts), np.repeat([0.1, 0.9, 0.1, 0.9], counts)))
    shares = {"sensitivity": (found, missed), "specificity": (right, wrong), "precision": (found, wrong)}
    for metric, (hits, misses) in shares.items():
        expected = proportion_confint(hits, hits + misses, method="wilson")
        np.testing.assert_allclose(ours.loc[metric, ["ci_low", "ci_high"]], expected, atol=0.015)


def test_one_miss_in_five_repeats_is_no_surer_than_none():
    truth = np.repeat([0, 1], [50, 10])
    repeats = [table(truth, truth * 0.9, repeat=repeat) for repeat in range(4)]
    missing = table(truth, truth * 0.9 * (np.arange(60) < 59), repeat=4)
    assert (summary(pd.concat([*repeats, missing]))["ci_low"] <= summary(pd.concat(repeats))["ci_low"]).all()


def test_a_tiny_third_class_does_not_hide_a_good_auc():
    truth, classes = np.repeat([0, 1, 2], [200, 2, 200]), ["CN", "MCI", "AD"]
    scores = np.random.default_rng(0).normal(1.5 * np.eye(3)[truth])
    rows = table(truth * 0, scores[:, 0]).assign(diagnosis=np.take(classes, truth), p_CN=scores[:, 0])
    rows = rows.assign(predicted=np.take(classes, scores.argmax(axis=1)), p_MCI=scores[:, 1], p_AD=scores[:, 2])
    assert 0.55 < summarise(rows, classes, None, 0).set_index("metric")["ci_low"]["auc"] < 0.75


@pytest.mark.parametrize(("patients", "separation", "look_healthy"), [(10, 1, 0), (10, 2.4, 0), (30, 5, 0.05)])
def test_intervals_hold_the_true_value_also_with_a_small_class(patients, separation, look_healthy):
    random, truth, held = np.random.default_rng(0), np.repeat([0, 1], [5 * patients, patients]), []
    specificity = stats.norm.cdf(separation / 2)
    recall = (1 - look_healthy) * specificity + look_healthy * (1 - specificity)
    auc = (1 - look_healthy) * stats.norm.cdf(separation / 2**0.5) + look_healthy / 2
    true = pd.Series({"auc": auc, "balanced_accuracy": (recall + specificity) / 2, "sensitivity": recall})
    for chances in np.random.default_rng(1).random((200, len(truth))):
        looks_ill = truth * (chances >= look_healthy)
        score = stats.norm.cdf(random.normal(separation * (looks_ill - 0.5)))
        found = summarise(table(truth, score), ["CN", "AD"], "AD", 0, 200).set_index("metric").loc[true.index]
        held.append(true.between(found["ci_low"], found["ci_high"]))
    assert np.mean(held, axis=0).min() >= 0.9


@given(st.lists(st.sampled_from([0.1, 0.4, 0.9]), min_size=4, max_size=12))
def test_every_interval_has_a_width_and_holds_its_value(score):
    found = summarise(table(np.arange(len(score)) % 2, np.array(score)), ["CN", "AD"], "AD", 0, 100)
    assert found.eval("0 <= ci_low <= value <= ci_high <= 1 and ci_high - ci_low > 0.1").all()


def test_a_perfect_score_on_few_people_is_not_certain():
    sensitivity = summary(table(np.arange(20) % 2, np.arange(20) % 2 * 0.8 + 0.1))
    assert sensitivity["value"]["sensitivity"] == 1 and sensitivity["ci_low"]["sensitivity"] < 0.8
    assert sensitivity["ci_low"]["auc"] < 0.95
