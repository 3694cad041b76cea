"""A model refuses what it cannot judge, and says no more of the rest than was measured."""

import json
import stat
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from making import changed, read, records, series_cohort, write_cohort
from sklearn.metrics import roc_auc_score

from neurocause import InputError, evaluate, load_cohort, load_model, predict, train
from neurocause.report.headline import headline

REGIONS = 20
MIXING = np.eye(REGIONS) + np.random.default_rng(9).normal(0, 0.25, (REGIONS, REGIONS))


def people(count, seed, prefix="p"):
    rows, random = records(count, seed, prefix=prefix), np.random.default_rng(seed + 100)
    ill = rows["diagnosis"] == "AD"
    return rows.assign(
        mmse=random.normal(28 - 5 * ill, 2.5).clip(0, 30).round(),
        carrier=1 + (random.random(count) < 0.25 + 0.4 * ill),
        tau=random.lognormal(5.4 + 0.5 * ill, 0.5).round(),
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory, quick):
    folder = tmp_path_factory.mktemp("trained")
    table = write_cohort(folder, people(200, 0))
    evaluate(table, folder / "e", models="clinical", settings=quick)
    train(table, folder / "model", evaluation=folder / "e", settings=quick)
    return table, folder / "model"


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("mmse", lambda cells: cells / 0.3),
        ("mmse", lambda cells: cells / 30),
        ("age", lambda cells: cells * 12),
        ("carrier", lambda cells: cells - 1),
        ("tau", lambda cells: cells / 1000),
        ("sex", lambda cells: cells.map({"F": 1, "M": 2})),
    ],
)
def test_a_table_in_other_units_or_codes_is_refused(trained, tmp_path, quick, column, change):
    rows = people(40, 1, "q")
    table = write_cohort(tmp_path, rows.assign(**{column: change(rows[column])}))
    with pytest.raises(InputError, match=f"column {column}: "):
        load_model(trained[1]).predict(table, quick)
    with pytest.raises(InputError, match=f"column {column}: "):
        evaluate(trained[0], external=table, settings=quick)


def test_a_field_under_another_spelling_is_not_taken_as_missing(trained, tmp_path, quick):
    table = write_cohort(tmp_path, people(5, 1).rename(columns={"mmse": "MMSE total"}))
    with pytest.raises(InputError, match="no column mmse, as in training, but there is mmse_total"):
        load_model(trained[1]).predict(table, quick)


def test_a_table_of_patients_is_predicted_and_one_that_differs_more_when_allowed(trained, tmp_path, quick):
    rows, model = people(200, 1, "q").query("diagnosis == 'AD'"), load_model(trained[1])
    assert len(model.predict(write_cohort(tmp_path, rows), quick).table) == 100
    young = write_cohort(tmp_path, rows.assign(age=rows["age"] - 40))
    with pytest.raises(InputError, match="allow_shift"):
        model.predict(young, quick)
    assert model.predict(young, changed(quick, allow_shift=["age"])).table["unusual"].str.contains("age").mean() > 0.5


def test_one_person_with_an_impossible_value_gets_a_reason_and_no_prediction(trained, tmp_path, quick):
    rows = people(20, 1, "q")
    rows.loc[0, "mmse"], rows.loc[1, "tau"], rows.loc[2, "carrier"], rows.loc[3, "score"] = 92, -12.5, 9, 999
    found = predict(trained[1], write_cohort(tmp_path, rows), tmp_path / "out", settings=quick).table
    assert found["participant_id"].tolist() == rows["participant_id"][4:].tolist()
    reasons = read(tmp_path / "out" / "excluded.tsv").sort_values("participant_id")["reason"]
    assert [reason.split()[0] for reason in reasons] == ["mmse", "tau", "carrier", "score"]
    with pytest.raises(InputError, match="mmse is outside its possible range of 0 to 30"):
        load_model(trained[1]).predict(write_cohort(tmp_path, rows[:1]), quick)


def test_a_few_severe_patients_are_predicted(trained, tmp_path, quick):
    table = write_cohort(tmp_path, people(3, 1, "q").assign(mmse=[11, 12, 28]))
    assert load_model(trained[1]).predict(table, quick).table["predicted"][:2].tolist() == ["AD", "AD"]


def test_an_external_cohort_with_other_names_for_its_classes_is_told_so(trained, tmp_path, quick):
    table = write_cohort(tmp_path, people(40, 1, "q").replace({"diagnosis": {"CN": "0", "AD": "1"}}))
    with pytest.raises(InputError, match="Name the classes alike"):
        evaluate(trained[0], external=table, settings=quick)


def test_an_external_cohorts_gaps_are_reported(trained, tmp_path, quick):
    rows = people(50, 1, "q")
    table = write_cohort(tmp_path, rows.assign(score=rows["score"].where(rows.index < 15)))
    result = evaluate(trained[0], tmp_path / "out", models="clinical", external=table, settings=quick)
    assert result.audit.query("check == 'external_gaps'")["subject"].tolist() == ["score"]
    assert "in which 35 visits lacked" in (tmp_path / "out" / "report.html").read_text()


def test_measured_figures_are_quoted_only_for_those_with_the_inputs(trained, tmp_path, quick):
    rows = people(2, 1, "q").assign(mmse=[25, None])
    predict(trained[1], write_cohort(tmp_path, rows), tmp_path / "out", explain=True, settings=quick)
    whole, lacking = ((tmp_path / "out" / "explanations" / f"q00{n}.html").read_text() for n in (0, 1))
    assert "gave an AUC" in whole and "gave an AUC" not in lacking and "who lack mmse" in lacking
    assert not (tmp_path / "out" / "predictive_values.tsv").exists()


def networks(count, seed, order=slice(None)):
    random = np.random.default_rng(seed)
    return [(random.normal(size=(120, REGIONS)) @ MIXING)[:, order] for _ in range(count)]


ORDERS = [np.arange(REGIONS) ^ 1, np.r_[0:REGIONS:2, 1:REGIONS:2], np.random.default_rng(0).permutation(REGIONS)]


@pytest.mark.parametrize("order", ORDERS, ids=["sides swapped", "side by side", "shuffled"])
def test_regions_in_another_order_are_refused(tmp_path, quick, order):
    labels = ["CN", "AD"] * 15
    model = train(series_cohort(tmp_path / "a", networks(30, 0), diagnosis=labels), model="pearson+svm", settings=quick)
    with pytest.raises(InputError, match="order of regions"):
        model.predict(series_cohort(tmp_path / "b", networks(10, 1, order)), quick)
    one = model.predict(series_cohort(tmp_path / "c", networks(1, 1, order) + networks(9, 2)), quick)
    assert len(one.table) == 9 and "order of regions" in one.cohort.excluded["reason"].item()
    with pytest.raises(InputError, match="another order than the rest"):
        load_cohort(series_cohort(tmp_path / "d", networks(20, 0) + networks(10, 1, order), diagnosis=labels))


def test_real_series_from_another_site_are_predicted_unless_their_regions_are_reordered(shared, tmp_path, quick):
    rows = read(shared / "abide" / "participants.tsv")
    ours, theirs = rows[rows["site"] == "NYU"][::3], rows[rows["site"] == "LEUVEN_1"]
    ours_, theirs_ = ([np.load(shared / "abide" / name) for name in each["timeseries"]] for each in (ours, theirs))
    table = series_cohort(tmp_path / "a", ours_, diagnosis=ours["diagnosis"].tolist())
    model = train(table, model="pearson+svm", settings=quick)
    assert len(model.predict(series_cohort(tmp_path / "b", theirs_), quick).table) == len(theirs)
    with pytest.raises(InputError, match="order of regions"):
        model.predict(series_cohort(tmp_path / "c", [each[:, np.r_[0:111:2, 1:111:2]] for each in theirs_]), quick)


def test_a_model_is_private_and_says_how_much_it_shows_of_who_was_in_it(trained, tmp_path, quick):
    labels = ["CN", "AD"] * 20
    members, others = (series_cohort(tmp_path / str(n), networks(40, n), diagnosis=labels) for n in (0, 1))
    train(members, tmp_path / "model", model="pearson+svm", settings=quick)
    model = load_model(tmp_path / "model")
    margins = [(model.predict(t, quick).table["p_AD"] - 0.5) * np.tile([-1, 1], 20) for t in (members, others)]
    assert model.membership_auc == pytest.approx(roc_auc_score([1] * 40 + [0] * 40, np.ravel(margins)), abs=0.1)
    assert json.loads((tmp_path / "model" / "run.json").read_text())["membership_auc"] == model.membership_auc > 0.85
    assert load_model(trained[1]).membership_auc < 0.62
    for path in (tmp_path / "model", *(tmp_path / "model").iterdir(), tmp_path / "model_excluded.tsv"):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077


@pytest.mark.parametrize("healthy", ["CN", "NL", "No dementia"])
def test_a_prevalence_is_that_of_the_patients(tmp_path, quick, healthy):
    rows = records(90).replace({"diagnosis": {"CN": healthy}})
    table = write_cohort(tmp_path, rows, {"diagnosis": {"Levels": ["AD", healthy]}})
    model = train(table, model="clinical", settings=quick)
    even, rare = (model.predict(table, quick, prevalence).table["p_AD"] for prevalence in (None, 0.1))
    np.testing.assert_allclose(rare, even / (even + 9 * (1 - even)))


def test_a_bare_prevalence_is_a_question_where_no_class_is_known_to_be_healthy(tmp_path, quick):
    table = write_cohort(tmp_path, records().replace({"diagnosis": {"CN": "B", "AD": "A"}}))
    with pytest.raises(InputError, match="of which class"):
        train(table, model="clinical", settings=quick).predict(table, quick, 0.1)
    stated = train(table, model="clinical", classes="B,A", settings=quick)
    assert (
        stated.predict(table, quick, 0.1).prevalence.tolist() == pytest.approx([0.9, 0.1]) and stated.classes[1] == "A"
    )


def test_the_predicted_class_is_the_most_probable_and_both_rules_are_scored(tmp_path, quick):
    ill = np.arange(300) % 10 == 0
    rows = records(300, effect=0).assign(diagnosis=np.where(ill, "AD", "NL"), score=lambda r: r["score"] + 1.5 * ill)
    result = evaluate(write_cohort(tmp_path, rows), tmp_path / "out", models="clinical", settings=quick)
    found, points = result.predictions, read(tmp_path / "out" / "operating_points.tsv")
    assert (found["predicted"] == "AD").equals(found["p_AD"] > 0.5)
    sensitivities = (found[found["diagnosis"] == "AD"][["predicted", "predicted_balanced"]] == "AD").mean().tolist()
    stated = points.query("metric == 'sensitivity'").set_index("decision")["value"]
    assert stated[["most-probable", "balanced"]].tolist() == pytest.approx(sensitivities)
    assert result.metric("sensitivity")["value"] == sensitivities[0] < sensitivities[1]
    assert set(result.metrics["positive_class"]) == set(points["positive_class"]) == {"AD"}


def test_train_from_refuses_rows_that_the_evaluation_left_out(tmp_path, quick):
    table = write_cohort(tmp_path, records(80))
    whole = load_cohort(table, quick)
    part = replace(whole, rows=whole.rows[:60])
    evaluate(part, tmp_path / "e", settings=quick)
    with pytest.raises(InputError, match="other rows"):
        train(table, evaluation=tmp_path / "e", settings=quick)
    assert train(part, evaluation=tmp_path / "e", settings=quick).performance["metrics"]["participants"][0] == 60


def test_what_scans_add_is_measured_on_top_of_the_record(tmp_path, quick):
    """The series are noise, so they add nothing, and take nothing away."""
    rows = records(80).drop(columns="participant_id")
    table = series_cohort(tmp_path, networks(80, 0), **rows)
    result = evaluate(table, models="pearson+logistic", settings=quick)
    probe = result.probes.set_index("probe").loc["the record alone"]
    assert result.metric("auc")["value"] < probe["auc"] - 0.2 and probe["gain_low"] < 0 < probe["gain_high"]
    assert abs(probe["gain"]) < 0.04 and "weigh" not in headline(result)[0]


def test_the_methods_say_only_what_the_run_did_and_people_are_counted(tmp_path, quick):
    rows = records(60).assign(session_id="a", copy=lambda r: r["diagnosis"], rare=[1.5, 2.5] + [None] * 58)
    rows.loc[:6, "score"] = None
    later = rows[:9].assign(session_id="b", diagnosis="AD", copy="AD")
    described = {"diagnosis": {"Description": "Consensus of two neurologists"}}
    table = write_cohort(tmp_path, pd.concat([rows, later]), described)
    result = evaluate(table, tmp_path / "out", models="clinical", settings=quick)
    methods = (tmp_path / "out" / "report.html").read_text().partition('id="methods">')[2].partition("</p>")[0]
    assert "clinical fields (age, sex, score)" in methods and "beforehand" not in methods
    assert "Consensus of two neurologists" in methods and "14 visits lacked a value" in methods
    assert result.classes["participants"].tolist() == [30, 35]
