"""What a journal asks for, against scikit-learn, statsmodels and counts by hand."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from making import records
from scipy import special
from sklearn.metrics import brier_score_loss, roc_auc_score

from neurocause import evaluate, load_cohort
from neurocause.cohort.characteristics import characteristics
from neurocause.evaluation.by_class import class_results, pair_results
from neurocause.evaluation.calibration import calibration_metrics, net_benefit
from neurocause.evaluation.decision_curves import THRESHOLDS
from neurocause.report.flow_figure import flow_plot

STAGES = ["CN", "MCI", "AD"]


def predictions(count=300, seed=0, overconfidence=1.5):
    random = np.random.default_rng(seed)
    scores = random.normal(size=(count, 3))
    truth = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    rows = pd.DataFrame(special.softmax(overconfidence * scores, axis=1), columns=[f"p_{name}" for name in STAGES])
    called = np.array(STAGES)[scores.argmax(axis=1)]
    rows = rows.assign(diagnosis=np.array(STAGES)[truth], predicted=called, prediction_set=called)
    return rows.assign(participant_id=rows.index.astype(str), pipeline="p", split="cv", repeat=1, fold=1)


def test_a_class_has_the_figures_and_intervals_of_the_textbooks():
    rows = predictions()
    found, is_ad = class_results(rows, STAGES).set_index("class").loc["AD"], rows["diagnosis"] == "AD"
    assert found["auc"] == pytest.approx(roc_auc_score(is_ad, rows["p_AD"]))
    assert found["brier"] == pytest.approx(brier_score_loss(is_ad, rows["p_AD"]))
    odds = special.logit(rows["p_AD"].to_numpy())
    for name, design, offset in (("slope", sm.add_constant(odds), None), ("intercept", np.ones(len(odds)), odds)):
        fit = sm.GLM(is_ad.to_numpy(float), design, sm.families.Binomial(), offset=offset).fit(cov_type="HC0")
        ours = found[[f"calibration_{name}{end}" for end in ("", "_low", "_high")]].to_numpy(float)
        np.testing.assert_allclose(ours, [fit.params[-1], *fit.conf_int()[-1]], atol=3e-3)
    cleared = ~is_ad[rows["predicted"] != "AD"]
    wilson = sm.stats.proportion_confint(cleared.sum(), len(cleared), method="wilson")
    np.testing.assert_allclose(found[["npv_low", "npv_high"]].to_numpy(float), wilson, atol=1e-3)


def test_visits_again_make_no_interval_narrower():
    rows = predictions()
    pd.testing.assert_frame_equal(class_results(pd.concat([rows] * 3), STAGES), class_results(rows, STAGES), atol=2e-3)


@pytest.mark.parametrize("rescaled", [False, True])
def test_a_pairs_auc_is_that_of_the_ratio_of_its_probabilities(rescaled):
    rows = predictions()
    found = pair_results(rows, STAGES, rescaled).set_index(["first", "second"]).loc["MCI", "AD"]
    rows = rows[rows["diagnosis"] != "CN"]
    assert found["auc"] == pytest.approx(roc_auc_score(rows["diagnosis"] == "AD", rows["p_AD"] / rows["p_MCI"]))
    assert found["participants"] == len(rows) and found["ci_low"] < found["auc"] < found["ci_high"]


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 100)), min_size=1, max_size=30))
def test_net_benefit_is_the_count_by_hand(people):
    is_case, risks = np.array([case for case, _ in people]), np.array([percent for _, percent in people]) / 100
    by_hand = [np.mean((risks >= each) * np.where(is_case, 1, -each / (1 - each))) for each in THRESHOLDS]
    found = net_benefit(is_case, risks, np.full(len(people), 1 / len(people)), THRESHOLDS)
    np.testing.assert_allclose(found, by_hand, atol=1e-10)


def test_risks_that_part_the_cases_entirely_have_no_slope():
    found = calibration_metrics(np.arange(10) > 4, np.linspace(0.01, 0.99, 10), np.full(10, 0.1))
    assert np.isnan(found["calibration_slope"][0]) and found["calibration_intercept"][0] == pytest.approx(0, abs=1e-9)


def test_under_censoring_the_intercept_goes_with_the_two_risks_that_are_printed():
    is_case, risks = np.array([True, False, False, False]), np.array([0.1, 0.1, 0.1, 0.9])
    found = calibration_metrics(is_case, risks, np.array([0.25, 0.25, 0.5, 0]), np.full(4, 0.25))
    assert risks.mean() > 0.25 and found["calibration_intercept"][0] < 0


def test_table_1_and_the_flow_count_participants_once_and_name_no_rare_value():
    rows = records(60).assign(session_id="a")
    rows.loc[0, "sex"], rows.loc[1, "score"], rows.loc[2, "diagnosis"] = "Plantedname", np.nan, None
    cohort = load_cohort(pd.concat([rows, rows[10:20].assign(session_id="b", age=99)])).labelled()
    table, kept = characteristics(cohort).set_index(["characteristic", "level"]), rows.drop(2)
    ages = kept.loc[kept["diagnosis"] == "AD", "age"]
    assert table.loc[("age", "mean (SD)"), "AD"] == f"{ages.mean():.1f} ({ages.std():.1f})"
    assert table.loc[("score", "missing, n (%)"), "Everyone"] == "1 (2%)"
    assert table.loc[("sex", "other, n (%)"), "Everyone"] == "1 (2%)" and "Plantedname" not in table.to_csv()
    boxes = [text.get_text() for text in flow_plot(cohort).texts]
    assert boxes[:2] == ["In the table: 60 participants, 70 visits", "Excluded: 1 visit\n1: no diagnosis"]
    assert boxes[2].startswith("Analysed: 59 participants, 69 visits")


def test_stages_are_acted_on_from_each_upwards(quick):
    rows = records(90).assign(diagnosis=STAGES * 30)
    result = evaluate(rows, models="clinical", settings=quick)
    assert list(result.decision_curves["condition"].unique()) == ["MCI or AD", "AD"] and len(result.pairs) == 3
    tested, curve = result.predictions, result.decision_curves.query("condition == 'MCI or AD' and threshold == 0.5")
    by_hand = np.mean((tested["p_CN"] <= 0.5) * np.where(tested["diagnosis"] == "CN", -1, 1))
    assert list(curve.iloc[0][["net_benefit", "act_on_all"]]) == pytest.approx([by_hand, 1 / 3])


def test_people_who_lack_a_class_are_ranked_by_the_odds_among_theirs(quick):
    def staged(count, seed, prefix):
        rows = records(count, seed, 0, prefix).assign(diagnosis=STAGES * (count // 3))
        return rows.assign(score=rows["score"] + np.tile([0, 1.5, 1.8], count // 3))

    external = staged(150, 1, "q").query("diagnosis != 'AD'").assign(score=lambda rows: rows["score"] + 1)
    result = evaluate(staged(150, 0, "p")[["participant_id", "diagnosis", "score"]], external=external, settings=quick)
    expected = roc_auc_score(external["diagnosis"] == "MCI", external["score"])
    assert result.metric("auc", split="external")["value"] == pytest.approx(expected, abs=0.01)
    assert list(result.classes.query("split == 'external'")["auc"]) == pytest.approx([expected] * 2, abs=0.01)


@pytest.mark.parametrize("with_age", [False, True])
@pytest.mark.parametrize("sessions", [("sc", "m12"), ("V2", "V10")])
def test_table_1_takes_the_earliest_visit_and_any_name_of_a_class(sessions, with_age):
    rows = records(20).assign(diagnosis=["block", "Everyone"] * 10, age=70, rare=[3.5] + [np.nan] * 19)
    both = pd.concat([rows.assign(session_id=sessions[1], age=71, score=-9.5), rows.assign(session_id=sessions[0])])
    table = characteristics(load_cohort(both if with_age else both.drop(columns="age")).labelled())
    assert table.columns.is_unique and list(table.iloc[0, 3:]) == ["20", "10", "10"]
    assert "-9.5" not in table.to_csv() and "3.5" not in table.query("characteristic == 'rare'").to_csv()
