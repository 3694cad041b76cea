"""A number and the time to an event, through the workflows."""

import json

import numpy as np
import pandas as pd
import pytest
from making import changed, edited, follow_up, read, records, write_cohort
from sklearn.base import BaseEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score
from statsmodels.duration.hazard_regression import PHReg

from neurocause import Dataset, InputError, Predictor, check, evaluate, load_model, predict, train
from neurocause.features import Matrices, Transformer
from neurocause.features.leaks import leaking_fields
from neurocause.lazy_array import LazyArray
from neurocause.models import HGNN
from neurocause.tasks import Regression, Survival

RISK = {"time": "time", "event": "event", "horizon": 5}


def numbers(count=150, seed=0, prefix="p"):
    """Memory is 20 + 3 · score, with noise of one."""
    rows = records(count, seed, 0, prefix).drop(columns="diagnosis")
    return rows.assign(memory=(20 + 3 * rows["score"] + np.random.default_rng([seed, 1]).normal(size=count)).round(2))


class Cox(BaseEstimator):
    """With scikit-survival's interface."""

    def fit(self, X, y):
        self.coef_ = PHReg(y["time"], np.asarray(X)[:, :2], y["event"]).fit().params
        return self

    def predict(self, X):
        return np.asarray(X)[:, :2] @ self.coef_


def test_risks_are_near_the_true_ones_for_every_kind_of_model(quick):
    rows, truth = follow_up(400, seed=2)
    models = {name: name for name in ("clinical", "svm", "rf", "boosting")} | {"mine": Cox()}
    result = evaluate(rows.drop(columns="sex"), models=models, settings=quick, **RISK)
    tested = result.predictions.merge(rows[["participant_id"]].assign(truth=truth))
    errors = (tested["risk_5"] - tested["truth"]).abs().groupby(tested["pipeline"]).mean()
    assert errors[["clinical", "svm", "mine"]].max() < 0.045 and errors.max() < 0.11
    assert result.metric("predicted_5")["value"] == pytest.approx(truth.mean(), abs=0.03)
    effect = result.explanations["effects"].set_index(["pipeline", "field"]).loc["clinical", "score"]
    assert effect["effect"] == pytest.approx(1, abs=0.2) and effect["contrast"] == "log hazard ratio"


def test_numbers_come_in_their_units_with_intervals_that_hold(quick):
    models = {name: name for name in ("clinical", "svm", "rf", "boosting")} | {"mine": LinearRegression()}
    result = evaluate(numbers(200), models=models, outcome="Memory", settings=quick)
    for name, rows in result.predictions.groupby("pipeline"):
        assert result.metric("r2", name)["value"] == pytest.approx(r2_score(rows["observed"], rows["predicted"]))
        assert result.metric("r2", name)["value"] > 0.78 and 0.84 < result.metric("coverage", name)["value"] < 0.96
    effects = result.explanations["effects"].set_index(["pipeline", "field"])["effect"]
    assert effects["clinical", "score"] == pytest.approx(3 * numbers(200)["score"].std(), rel=0.1)
    assert "memory" not in set(result.fields["field"])


@pytest.mark.parametrize("options", [RISK, {"outcome": "time"}], ids=["risk", "number"])
def test_a_site_that_goes_with_the_outcome_is_not_learnt_from_a_field(quick, options):
    def cohort(seed, direction):
        (rows, _), random = follow_up(240, seed, 0, str(seed)), np.random.default_rng(seed)
        site = np.arange(240) % 2
        marker = direction * (2 * site - 1) + random.normal(0, 0.5, 240)
        rows = rows.assign(marker=marker, time=rows["time"] * (1 + 2 * site), site=np.array(["a", "b"])[site])
        return rows[["participant_id", "marker", "site", "time", "event"]]

    def spread(model, settings):
        table = train(cohort(0, 1), model=model, settings=settings, **options).predict(cohort(1, 1), quick).table
        by_site = table.iloc[:, 2].groupby(np.arange(240) % 2).mean()
        return abs(by_site[1] - by_site[0])

    for model in ("clinical", "boosting"):
        assert spread(model, quick) < spread(model, changed(quick, adjust=False)) / 2


def test_follow_up_is_evaluated_trained_saved_and_explained(quick, tmp_path):
    rows, described = follow_up(150)[0], {"time": {"Units": "years"}, "score": {"Block": "csf"}}
    table = write_cohort(
        tmp_path, rows.assign(family_id=np.arange(150) // 2 + 500), described | {"family_id": {"Role": "group"}}
    )
    other = write_cohort(tmp_path / "other", follow_up(120, 1, prefix="q")[0], described)
    settings = changed(quick, permutations=2)
    result = evaluate(
        table, tmp_path / "out", external=other, time="time", event="event", horizon="5,3", settings=settings
    )
    written = read(tmp_path / "out" / "predictions.tsv")
    assert (
        list(written)[6:] == ["time", "event", "risk_3", "risk_5", "inputs"]
        and (written["risk_3"] < written["risk_5"]).all()
    )
    internal = written.query("split == 'cv' and pipeline == 'ensemble'").sort_values("participant_id")
    assert (internal.groupby(np.arange(150) // 2)["fold"].nunique() == 1).all()
    block = read(tmp_path / "out" / "blocks.tsv").iloc[0]
    assert (block["block"], block["metric"]) == ("csf", "c_index") and block["gain_low"] > 0
    assert result.metric("c_index", split="external")["ci_low"] > 0.55
    assert result.probes.set_index("probe").loc["shuffled labels", "c_index"] < 0.6
    report = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "within 5 years" in report and "cv incidence" in report and "diagnos" not in report

    train(table, tmp_path / "model", evaluation=tmp_path / "out", settings=changed(quick, permutations=2))
    new = read(other).drop(columns=["time", "event"])
    found = load_model(tmp_path / "model").predict(new, quick)
    external = written.query("split == 'external' and pipeline == 'ensemble'")
    np.testing.assert_allclose(found.table["risk_5"], external["risk_5"], atol=1e-6)
    np.testing.assert_allclose(found.risks[3.0], found.table["risk_3"])
    predict(tmp_path / "model", new[:1], tmp_path / "new", explain=True, settings=quick)
    page = (tmp_path / "new" / "explanations" / "q000.html").read_text("utf-8")
    assert f"by 5 years at <strong>{found.table['risk_5'][0]:.0%}" in page and "The risk curve" in page
    with pytest.raises(InputError, match="--prevalence is for classes"):
        load_model(tmp_path / "model").predict(new, quick, prevalence=0.1)
    with pytest.raises(InputError, match="in the same unit"):
        evaluate(table, external=read(other).assign(time=lambda own: 12 * own["time"]), settings=quick, **RISK)


def test_a_number_is_saved_kept_within_its_range_and_explained(quick, tmp_path):
    rows = numbers().assign(mmse=lambda own: (own["memory"] + 6).clip(0, 30).round()).drop(columns="memory")
    train(rows, tmp_path / "model", outcome="mmse", settings=quick)
    assert json.loads((tmp_path / "model" / "run.json").read_text())["outcome"]["column"] == "mmse"
    new = rows[:2].assign(score=[3.0, -1.0])
    table = predict(tmp_path / "model", new, tmp_path / "out", explain=True, settings=quick).table
    assert table["upper"][0] == 30 and table["predicted"][1] == pytest.approx(23, abs=0.7)
    assert "The 90% interval runs from" in (tmp_path / "out" / "explanations" / "p001.html").read_text("utf-8")


@pytest.mark.parametrize("options", [RISK, {"outcome": "age"}], ids=["risk", "number"])
def test_the_default_pipelines_take_scans_and_resume(simulated, quick, tmp_path, monkeypatch, options):
    table = edited(simulated, tmp_path, lambda rows: rows.assign(time=np.arange(24) % 11 + 1, event=np.arange(24) % 3))
    result = evaluate(table, settings=changed(quick, explain="outcome" in options, folds=2), **options)
    assert {"ensemble", "mediad", "tangent+hgnn", "voxels", "pearson+svm"} <= set(result.pipelines.index)
    assert result.metrics.query("metric in ['r2', 'c_index']")["value"].notna().all()
    assert "time" in options or {"connections", "peaks"} <= set(result.explanations)
    monkeypatch.setattr(Predictor, "fit_extracted", None)
    again = evaluate(table, settings=changed(quick, explain="outcome" in options, folds=2), **options)
    assert again.predictions.equals(result.predictions)


@pytest.mark.parametrize("is_number", [True, False])
def test_a_network_learns_either_task(is_number):
    random = np.random.default_rng(0)
    severity, networks = random.normal(size=160), random.normal(0, 0.1, (160, 6, 6))
    networks[:, 0, 1] += 0.3 * severity
    times = random.exponential(5 * np.exp(-1.5 * severity))
    task = Regression(severity) if is_number else Survival(times.clip(max=8), times < 8, (5,))
    X = Dataset({"networks": Matrices(LazyArray.of(networks), directed=True)})
    fitted = Predictor(HGNN(inner_folds=2), {"networks": Transformer()}).fit(X[:120], task[:120])
    assert np.corrcoef(fitted.predictions(X[120:]).scores[:, 0], severity[120:])[0, 1] > 0.6


def test_what_gives_an_outcome_away_is_left_out_and_a_good_predictor_is_not():
    rows, random = follow_up(200)[0], np.random.default_rng(0)
    fair, ones = rows[["age", "score"]], np.ones(200)
    task, later = Survival(rows["time"], rows["event"], (5,)), rows["age"] + rows["time"]
    leaks = {
        "months": 12 * rows["time"],
        "flag": rows["event"] == 1,
        "end": later.round(2),
        "when": later.where(rows["event"] == 1),
    }
    for name, cells in leaks.items():
        assert leaking_fields(fair.assign(**{name: cells.astype(float)}), task, ones) == [name]
    total = (parts := pd.DataFrame(random.integers(1, 9, (200, 3)), columns=[*"abc"])).sum(axis=1)
    assert sorted(leaking_fields(fair.join(parts), Regression(total), ones)) == [*"abc"]
    assert sorted(leaking_fields(fair.join(parts), Regression(parts["a"] / parts["b"]), ones)) == [*"ab"]
    record = fair.assign(
        band=np.where(total > 13, "high", "low"), z=np.log(total), retest=total + random.normal(0, 2, 200)
    )
    assert leaking_fields(record, Regression(total), ones) == ["band", "z"]


def test_a_count_of_visits_is_asked_about_and_dropout_by_risk_is_warned_of(quick):
    rows, random = follow_up(300)[0], np.random.default_rng(0)
    seen = rows.assign(contacts=rows["time"] + random.normal(0, 1.5, 300))
    assert [each.column for each in check(seen, settings=quick.with_options(**RISK)).questions] == ["contacts"]
    leaving = random.exponential(6 * np.exp(-rows["score"]))
    rows = rows.assign(time=np.minimum(rows["time"], leaving), event=rows["event"].where(rows["time"] < leaving, 0))
    assert "dropout" in set(evaluate(rows, models="clinical", settings=quick, **RISK).audit["check"])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"time": lambda rows: rows["time"] - 1}, {}, "time is negative in rows"),
        ({"time": lambda rows: rows["time"].mask(rows.index < 4, 999)}, {}, "999 is far from the other times"),
        ({"event": 0}, {}, "no one has the event"),
        ({"event": lambda rows: (rows.index < 5) * 1}, {}, "5 usable participants have the event, too few for 3 folds"),
        ({"event": lambda rows: rows["event"] + 1}, {}, "unknown event codes"),
        ({"event": lambda rows: rows["event"].clip(1)}, {}, "1 and 2 but no 0"),
        ({}, {"horizon": 36}, "horizon 36 is beyond the follow-up"),
        ({}, {"horizon": 0.001}, "too early"),
        ({}, {"horizon": "3,x"}, "horizon"),
        ({}, {"event": None}, "needs both --time and --event"),
        ({}, {"outcome": "score"}, "--outcome predicts a number"),
        ({}, {"time": "years"}, "no column years"),
        ({}, {"models": "chebconv"}, "chebconv can only tell classes apart"),
        ({}, {"models": {"mine": LogisticRegression()}}, "is a classifier, and the outcome is the time to an event"),
        ({}, {"outcome": "sex", "time": None, "event": None, "horizon": None}, "it must hold numbers"),
    ],
)
def test_bad_outcomes_are_refused_by_name(quick, change, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(follow_up(80)[0].assign(**change), settings=quick, **RISK | options)


def test_other_spellings_give_the_same_follow_up(quick, tmp_path):
    rows = follow_up(60)[0].assign(event=lambda own: own["event"] % 2, diagnosis=["MCI"] * 59 + ["CN"])
    typed = rows.assign(event=rows["event"].map({0: "No", 1: "YES"})).rename(columns={"time": "Years to event"})
    typed.to_csv(tmp_path / "typed.csv", sep=";", decimal=",", index=False)
    settings = quick.with_options(time="Years to event", event="Event", horizon=5)
    task = check(tmp_path / "typed.csv", classes="MCI", settings=settings).task
    np.testing.assert_allclose([task.times, task.events], rows[["time", "event"]][:59].T)


def test_a_short_external_study_in_months_is_not_taken_for_a_long_one_in_years(quick, tmp_path):
    rows, external = follow_up(150)[0], follow_up(150, 1, prefix="q")[0]
    external = external.assign(time=4 * external["time"])
    years = {"time": {"Units": "years"}}
    table, options = write_cohort(tmp_path, rows, years), {"models": "clinical", "settings": quick, **RISK}
    with pytest.raises(InputError, match="same unit"):
        evaluate(table, external=write_cohort(tmp_path / "bare", external), **options)
    assert evaluate(table, external=write_cohort(tmp_path / "stated", external, years), **options).external
