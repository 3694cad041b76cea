import json

import nibabel
import numpy as np
import pandas as pd
import pytest
from making import USE_NOTES, changed, edited, read, records, series_cohort, write_cohort
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from neurocause import InputError, evaluate, load_cohort
from neurocause.evaluation.splits import make_folds
from neurocause.models.predictor import Predictor

EVERY_MODEL = "ensemble,mediad,voxels,clinical,demographics,hgnn,svm,rf,logistic,tangent+svm"


@pytest.fixture(scope="module")
def default_run(simulated, quick, tmp_path_factory):
    out = tmp_path_factory.mktemp("evaluation")
    return evaluate(simulated, out, settings=quick), out


def test_both_papers_and_the_references_run_on_the_same_folds(default_run):
    result, out = default_run
    predictions = read(out / "predictions.tsv")
    assert list(predictions) == [
        *("participant_id", "session_id", "pipeline", "split", "repeat", "fold", "diagnosis", "predicted"),
        *("p_CN", "p_MCI", "p_AD", "prediction_set", "inputs", "predicted_balanced"),
    ]
    assert set(predictions["pipeline"]) >= {
        "mediad",
        "tangent+hgnn",
        "clinical",
        "demographics",
        "voxels",
        "pearson+svm",
    }
    folds = predictions.pivot(index="participant_id", columns="pipeline", values="fold")
    assert len(folds) == 24 and (folds.nunique(axis=1, dropna=False) == 1).all()
    run = json.loads((out / "run.json").read_text())
    assert run["primary"] == result.primary == "ensemble" and "cdr" not in run["pipelines"]["mediad"]["fields"]


def documented_auc(rows, name):
    # From the other classes' sum, since a probability near one is written as one.
    others = rows.filter(regex="^p_").drop(columns=f"p_{name}").sum(axis=1)
    is_in, scores = rows["diagnosis"] == name, np.log(rows[f"p_{name}"] / others)
    for _, fold in rows.groupby("fold"):
        centred = scores[fold.index] - logit(is_in.drop(fold.index).mean())
        scores[fold.index] = centred / np.sqrt(np.mean(centred**2))
    return roc_auc_score(is_in, scores)


def test_the_written_auc_follows_from_the_written_predictions(default_run):
    predictions, metrics = (read(default_run[1] / name) for name in ("predictions.tsv", "metrics.tsv"))
    for name, rows in predictions.groupby("pipeline"):
        expected = np.mean([documented_auc(rows, name) for name in ("CN", "MCI", "AD")])
        assert metrics.set_index(["pipeline", "metric"])["value"][name, "auc"] == pytest.approx(expected, abs=1e-7)


def test_nothing_about_a_test_row_reaches_the_training(simulated, quick, tmp_path, monkeypatch):
    """With the folds held still, one test person's label and data change no one else's prediction."""
    folds = make_folds(load_cohort(simulated), np.arange(24), quick)[:1]
    monkeypatch.setattr("neurocause.evaluation.design.make_folds", lambda *_: folds)
    victim, donor = np.flatnonzero(folds[0].test)[:2]

    def corrupt(rows):
        rows.loc[victim, ["diagnosis", "age", "sex"]] = "AD" if rows["diagnosis"][victim] == "CN" else "CN", 119, "new"
        rows.loc[victim, ["site", "t1w", "timeseries"]] = "new", *rows.loc[donor, ["t1w", "timeseries"]]
        return rows

    before, after = (
        evaluate(table, models=EVERY_MODEL, settings=quick).predictions.set_index("participant_id").filter(regex="^p_")
        for table in (simulated, edited(simulated, tmp_path, corrupt))
    )
    victim = read(simulated)["participant_id"][victim]
    np.testing.assert_allclose(after.drop(victim), before.drop(victim), atol=1e-9)
    assert (np.abs(after.loc[victim] - before.loc[victim]).max(axis=1) > 1e-7).all()


def test_the_same_seed_gives_the_same_results_with_any_jobs_and_row_order(simulated, quick, default_run, tmp_path):
    shuffled = edited(simulated, tmp_path, lambda rows: rows[::-1])
    settings = changed(quick, jobs=2, cache=tmp_path / "cache")
    again = evaluate(shuffled, models="mediad,hgnn", settings=settings).predictions
    first = default_run[0].predictions.query("pipeline in ['mediad', 'tangent+hgnn']")
    pd.testing.assert_frame_equal(again, first.reset_index(drop=True), check_exact=True)


def test_repeated_visits_do_not_leak_identity(tmp_path, quick):
    people = records(60, effect=0).assign(**{f"x{n}": np.random.default_rng(n).normal(size=60) for n in range(80)})
    visits = pd.concat([people.assign(session_id=session) for session in "abc"])
    auc = evaluate(write_cohort(tmp_path, visits), models="clinical", settings=changed(quick, repeats=3)).metric("auc")
    assert auc["ci_low"] < 0.5 < auc["ci_high"] and auc["participants"] == 60


def test_a_label_under_another_name_is_left_out_unless_declared(tmp_path, quick):
    rows = records(effect=0).assign(status=lambda r: r["diagnosis"].map({"CN": 7, "AD": 3}))
    result = evaluate(write_cohort(tmp_path / "a", rows), models="clinical", settings=quick)
    assert result.metric("auc")["value"] < 0.7
    assert result.audit.query("check == 'label_copy'")["subject"].tolist() == ["status"]
    declared = write_cohort(tmp_path / "b", rows, {"status": {"Role": "feature"}})
    assert evaluate(declared, models="clinical", settings=quick).metric("auc")["value"] == 1


def test_a_subset_of_classes_logs_the_others(simulated, quick):
    result = evaluate(simulated, models="clinical", classes="ad,CN", settings=quick)
    assert list(result.predictions.filter(regex="^p_")) == ["p_CN", "p_AD"]
    assert result.cohort.excluded["reason"].tolist() == ["diagnosis is not one of CN, AD"] * 8


def test_a_holdout_fits_sixty_tunes_on_twenty_and_tests_twenty(tmp_path, quick, monkeypatch):
    sizes, fit = [], Predictor.fit_extracted

    def watched(predictor, visits, rows, checkpoint):
        sizes.append(((~rows.validation).sum(), rows.validation.sum()))
        return fit(predictor, visits, rows, checkpoint)

    monkeypatch.setattr(Predictor, "fit_extracted", watched)
    table = write_cohort(tmp_path, records(100))
    predictions = evaluate(table, models="clinical", settings=changed(quick, holdout=True, repeats=2)).predictions
    assert set(sizes) == {(60, 20)}
    first, second = (set(rows["participant_id"]) for _, rows in predictions.groupby("repeat"))
    assert len(first) == len(second) == 20 and first != second


def test_an_external_cohort_is_tested_on_the_shared_fields_and_never_trained_on(tmp_path, quick):
    training = write_cohort(tmp_path / "a", records())
    reversed_effect = write_cohort(tmp_path / "b", records(200, seed=1, effect=-2, prefix="q").drop(columns="sex"))
    result = evaluate(training, tmp_path / "out", models="clinical", external=reversed_effect, settings=quick)
    assert result.metric("auc", split="cv")["value"] > 0.85 and result.metric("auc", split="external")["value"] < 0.15
    assert json.loads((tmp_path / "out" / "run.json").read_text())["pipelines"]["clinical"]["fields"] == [
        "age",
        "score",
    ]


def test_an_external_cohort_may_share_no_participant_and_no_scan(tmp_path, quick):
    scans, labels = np.random.default_rng(0).normal(size=(8, 60, 4)), ["CN", "AD"] * 4
    training = series_cohort(tmp_path / "a", scans, diagnosis=labels)
    for ids, message in [
        ([f"sub-S{n}" for n in range(8)], "shares 8 participants"),
        (list("abcdefgh"), "under other ids"),
    ]:
        external = edited(training, tmp_path / "b", lambda rows, ids=ids: rows.assign(participant_id=ids))
        with pytest.raises(InputError, match=message):
            evaluate(training, models="pearson+svm", external=external, settings=quick)


def test_someone_without_a_scan_leaves_only_the_pipelines_that_need_it(simulated, quick, tmp_path):
    def with_gaps(rows):
        rows.loc[[0, 1], "t1w"], rows.loc[[1, 2, 3], "timeseries"] = None, None
        return rows

    result = evaluate(edited(simulated, tmp_path, with_gaps), models="voxels,pearson+svm,clinical", settings=quick)
    assert result.predictions["pipeline"].value_counts().to_dict() == {"clinical": 23, "voxels": 22, "pearson+svm": 21}
    assert len(result.cohort.excluded) == 4


def test_methods_by_models_and_the_pooling_sweep_reach_the_report(simulated, quick, tmp_path):
    result = evaluate(simulated, tmp_path / "a", models="svm,rf", methods="pearson,granger", settings=quick)
    assert list(result.pipelines.index) == ["pearson+svm", "granger+svm", "pearson+rf", "granger+rf"]
    assert "Each method with each classifier" in (tmp_path / "a" / "report.html").read_text()
    settings = changed(quick, holdout=True)
    swept = evaluate(
        simulated, tmp_path / "b", models="pearson+hgnn", sweeps=["pooling"], settings=settings
    ).predictions
    by_ratio = swept.pivot(index="participant_id", columns="pipeline", values="p_AD")
    assert by_ratio.shape[1] == 10 and by_ratio.T.drop_duplicates().shape[0] > 5
    assert by_ratio["pearson+hgnn[pool_ratio=0.4]"].equals(by_ratio["pearson+hgnn"])
    assert "sweep: pearson+hgnn by pool_ratio" in (tmp_path / "b" / "report.html").read_text()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows.assign(diagnosis="CN"), {}, "only one class"),
        (lambda rows: rows[:5], {}, "class AD has 2 usable participants, too few for 3 folds"),
        (lambda rows: rows.drop(columns="diagnosis"), {}, "no diagnosis"),
        (lambda rows: rows[["participant_id", "diagnosis"]], {}, "nothing to predict from"),
        (lambda rows: rows, {"models": "mediad"}, "needs t1w"),
        (lambda rows: rows, {"models": "forest"}, "Choose from: hgnn"),
        (lambda rows: rows, {"methods": "pearsn"}, "Choose from: braingan"),
        (lambda rows: rows, {"classes": "CN,MCI"}, "no class MCI"),
        (lambda rows: rows, {"sweeps": ["pooling"]}, "not being evaluated"),
    ],
)
def test_an_impossible_request_is_explained(tmp_path, quick, change, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(write_cohort(tmp_path, change(records())), settings=quick, **options)


@pytest.mark.parametrize(
    ("estimators", "message"),
    [
        ({"hgnn": {"pool_ratio": 4}}, "hgnn.pool_ratio is 4"),
        ({"hgnn": {"pool": 1}}, "pool_ratio"),
        ({"gnn": {}}, "gnn"),
    ],
)
def test_a_wrong_estimator_setting_is_named(simulated, quick, estimators, message):
    with pytest.raises(InputError, match=message):
        evaluate(simulated, settings=changed(quick, estimators=estimators))


def test_the_clinical_reference_on_oasis_does_not_use_the_cdr(shared, quick):
    result = evaluate(shared / "oasis1" / "participants.tsv", models="clinical", settings=changed(quick, folds=5))
    assert result.cohort.schema.features == ["age", "sex", "education", "ses", "mmse"]
    found = result.audit.groupby("check")["subject"].agg(list)
    assert found["label_source"] == ["cdr"] and found["missingness"] == ["ses"] and "label_copy" not in found
    assert 0.8 < result.metric("auc")["value"] < 0.9


def test_mediad_also_tests_those_who_lack_a_scan(simulated, quick, tmp_path):
    table = edited(simulated, tmp_path, lambda rows: rows.drop(columns="timeseries").assign(t1w=rows["t1w"][3:]))
    predictions = evaluate(table, models="mediad,voxels", settings=quick).predictions
    assert predictions.groupby(["pipeline", "inputs"]).size().to_dict() == {
        ("mediad", "record"): 3,
        ("mediad", "t1w+record"): 21,
        ("voxels", "t1w"): 21,
    }


def test_a_diagnosis_in_the_notes_changes_no_prediction(simulated, quick, tmp_path):
    settings = changed(quick, holdout=True)
    silent = edited(simulated, tmp_path / "a", lambda rows: rows.assign(notes="Walks daily."), USE_NOTES)
    telling = edited(
        silent,
        tmp_path / "b",
        lambda r: r.assign(notes="Walks daily. " + r["diagnosis"] + " at " + r["age"].astype(str)),
    )
    one, other = (evaluate(table, models="mediad", settings=settings) for table in (silent, telling))
    pd.testing.assert_frame_equal(one.predictions, other.predictions)
    assert "24 sentences of notes were withheld" in other.audit["finding"].iloc[-1]
    assert "diagnosis_in_notes" in set(other.audit["check"]) - set(one.audit["check"])


def test_each_ablation_changes_the_model_and_reaches_the_report(simulated, quick, tmp_path):
    sweeps, settings = ["ablation", "mediad.batch_size=1,2"], changed(quick, holdout=True)
    predictions = evaluate(simulated, tmp_path, models="mediad", sweeps=sweeps, settings=settings).predictions
    assert len(predictions.pivot(index="pipeline", columns="participant_id", values="p_AD").drop_duplicates()) == 7
    report = (tmp_path / "report.html").read_text()
    assert all(text in report for text in ("sweep: ablations", "sweep: mediad by batch_size", "front_door=none"))


def test_a_map_from_bold_can_be_the_visual_input(tmp_path, quick):
    rows, random = records(30, effect=0)[["participant_id", "diagnosis"]], np.random.default_rng(0)
    for name, diagnosis in rows.itertuples(index=False):
        scan = random.normal(size=(6, 6, 6, 50))
        scan[:3, :3] *= 1 + (diagnosis == "AD")
        drift = random.normal(size=(6, 6, 6, 1)) * np.arange(50)
        nibabel.save(nibabel.Nifti1Image(100 + scan + drift, np.diag([3, 3, 3, 1])), tmp_path / f"{name}.nii")
    table = write_cohort(tmp_path, rows.assign(bold=rows["participant_id"] + ".nii"), {"bold": {"Preprocessed": True}})
    settings = changed(quick, visual_input="bold", estimators={"mediad": {"inner_folds": 2}})
    result = evaluate(table, models="mediad", settings=settings)
    assert result.metric("auc")["value"] > 0.9 and set(result.predictions["inputs"]) == {"bold"}


def test_a_default_reference_with_no_usable_field_is_dropped(tmp_path, quick):
    rows = records().drop(columns="sex").assign(age=[70, 71] + [None] * 58)
    assert list(evaluate(write_cohort(tmp_path, rows), settings=quick).pipelines.index) == ["clinical"]


def test_scans_that_the_external_cohort_lacks_are_not_trained_on(simulated, quick, tmp_path):
    training = edited(simulated, tmp_path / "a", lambda rows: rows[:18].drop(columns="t1w"))
    external = edited(simulated, tmp_path / "b", lambda rows: rows[18:].drop(columns=["t1w", "timeseries"]))
    assert evaluate(training, external=external, settings=quick).primary == "clinical"
    with pytest.raises(InputError, match=r"b/participants.tsv: pearson\+svm needs timeseries"):
        evaluate(training, models="pearson+svm", external=external, settings=quick)
