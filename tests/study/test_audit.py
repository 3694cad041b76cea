import re

import nibabel
import numpy as np
import pandas as pd
import pytest
from making import USE_NOTES, changed, edited, records, shortcut, write_cohort
from sklearn.metrics import roc_auc_score

from neurocause import InputError, check, evaluate, load_model, train
from neurocause.report.headline import headline


def findings(result, name):
    return result.audit[result.audit["check"] == name].set_index("subject")


def confounded(count, matching, seed, prefix="p"):
    features, _, sites = shortcut(count, matching, seed, width=30, effect=0.4)
    rows = records(count, seed, prefix=prefix)[["participant_id", "diagnosis"]]
    return rows.join(pd.DataFrame(features).add_prefix("x")).assign(site=prefix + sites["site"])


def test_by_default_a_site_shortcut_is_named_and_does_not_reach_new_sites(tmp_path, quick):
    training = write_cohort(tmp_path / "a", confounded(200, 0.9, 1))
    external = write_cohort(tmp_path / "b", confounded(300, 0.1, 2, "q"))
    default, plain = (evaluate(training, external=external, settings=s) for s in (quick, changed(quick, adjust=False)))
    assert default.metric("auc", split="external")["value"] > 0.8 > plain.metric("auc", split="external")["value"]
    assert default.probes.set_index("probe")["auc"]["site alone"] == pytest.approx(0.9, abs=0.06)
    assert findings(default, "alone")["level"]["site"] == "warning"
    percent = int(re.search(r"(\d+)%", findings(default, "adjustment")["finding"]["site"])[1])
    assert percent == pytest.approx(400 * 0.9 * 0.1, rel=0.15)
    assert "not adjusted" in findings(plain, "adjustment")["finding"]["site"]


def test_a_site_that_is_the_diagnosis_cannot_be_separated(tmp_path, quick):
    table = write_cohort(tmp_path, confounded(60, 1, 1))
    result = evaluate(table, settings=quick)
    assert result.audit.iloc[0][["check", "level", "subject"]].tolist() == ["inseparable", "warning", "site"]
    assert "cannot be separated from site" in headline(result)[0]
    assert any("cannot be separated" in remark for remark in check(table).remarks)
    train(table, tmp_path / "model", settings=quick)
    assert "cannot be separated" in load_model(tmp_path / "model").predict(table, quick).warnings[-1]
    with pytest.raises(InputError, match="one site only"):
        evaluate(table, settings=changed(quick, leave_site_out=True))


def test_each_site_is_left_out_in_turn_with_everyone_who_was_seen_there(tmp_path, quick):
    rows = records(90).assign(site=np.array([*"abc"])[np.arange(90) // 2 % 3], session_id="1")
    rows.loc[rows["site"].eq("c") & rows["diagnosis"].eq("AD"), "site"] = "b"
    rows = pd.concat([rows, rows[:1].assign(site="b", session_id="2")])
    result = evaluate(write_cohort(tmp_path, rows), settings=changed(quick, leave_site_out=True))
    tested = result.predictions.query("pipeline == 'clinical'").merge(rows, on=["participant_id", "session_id"])
    assert tested.groupby("site")["fold"].agg(set).tolist() == [{1}, {2}, {3}] and len(tested) == 91
    assert result.metric("auc")["value"] > 0.8 and "leave-one-site-out" in headline(result)[0]


def test_a_result_that_is_only_age_or_only_a_cognitive_test_is_shown_up(tmp_path, quick):
    rows, settings = records(200, effect=0), changed(quick, cognitive_tests="compare")
    older = rows.assign(age=rows["age"] + 12 * (rows["diagnosis"] == "AD"))
    result = evaluate(write_cohort(tmp_path, older), models="clinical", settings=settings)
    assert result.metric("auc")["value"] > 0.7 > 0.6 > result.subgroups.query("by == 'age'")["auc"].item()
    assert findings(result, "matched")["level"]["age"] == findings(result, "alone")["level"]["age"] == "warning"
    assert result.subgroups.query("by == 'sex' and group != 'matched'")["participants"].sum() == 200

    table = write_cohort(tmp_path, records(200).eval("score = score + 20").rename(columns={"score": "MMSE"}))
    result = evaluate(table, models="clinical", settings=settings)
    without = result.probes.set_index("probe")["auc"]["without cognitive tests"]
    assert findings(result, "cognitive_tests")["level"]["mmse"] == "warning" and set(
        result.predictions["pipeline"]
    ) == {"clinical"}
    assert (
        without
        == evaluate(table, models="clinical", settings=changed(quick, cognitive_tests="omit")).metric("auc")["value"]
        < 0.6
    )


@pytest.mark.parametrize(("effect", "significant"), [(2, True), (0, False)])
def test_the_permutation_test_tells_a_signal_from_chance(tmp_path, quick, effect, significant):
    settings = changed(quick, permutations=19, folds=2, estimators={"clinical": {"inner_folds": 2}})
    result = evaluate(write_cohort(tmp_path, records(effect=effect)), models="clinical", settings=settings)
    null = result.probes.set_index("probe").loc["shuffled labels"]
    assert null["auc"] == pytest.approx(0.5, abs=0.07) and (null["p_value"] == 0.05) == significant


def test_a_scan_saved_again_stays_in_one_fold_and_is_refused_as_external(simulated, quick, tmp_path):
    def with_copy(rows):
        image = nibabel.load(rows["t1w"][0])
        again = nibabel.Nifti1Image(image.get_fdata() * 0.37, image.affine).as_reoriented([[1, -1], [0, 1], [2, 1]])
        nibabel.save(again, tmp_path / "again.nii")
        return pd.concat([rows, rows[:1].assign(participant_id="twin", t1w=tmp_path / "again.nii")])

    doubled = edited(simulated, tmp_path / "a", with_copy)
    result = evaluate(doubled, models="voxels", settings=changed(quick, repeats=3))
    folds = result.predictions.pivot(index="repeat", columns="participant_id", values="fold")
    assert folds["twin"].equals(folds["sim0-0001"]) and "2 ids" in findings(result, "duplicate_scan")["finding"].item()
    assert result.probes["probe"].tolist() == [
        "site alone",
        "age alone",
        "sex alone",
        "the record alone",
        "with the record",
    ]
    training = edited(simulated, tmp_path / "b", lambda rows: rows[:18])
    external = edited(doubled, tmp_path / "c", lambda rows: rows[18:])
    with pytest.raises(InputError, match="scans of twin are also"):
        evaluate(training, models="voxels", external=external, settings=quick)


def test_notes_are_used_only_when_declared_and_then_audited(simulated, quick, tmp_path):
    words = {"CN": "健康对照", "MCI": "lievä muistihäiriö", "AD": "takes ebixa"}

    def with_notes(rows):
        return rows.drop(columns="timeseries").assign(notes="Seen by Dr Okonkwo, " + rows["diagnosis"].map(words))

    plain = evaluate(edited(simulated, tmp_path / "a", with_notes), models="mediad", settings=changed(quick, folds=2))
    assert not plain.predictions["inputs"].str.contains("notes").any() and "notes alone" not in set(
        plain.probes["probe"]
    )
    table = edited(simulated, tmp_path / "b", with_notes, USE_NOTES)
    declared = evaluate(table, models="mediad", settings=changed(quick, folds=2))
    assert declared.predictions["inputs"].str.contains("notes").all()
    assert declared.probes.set_index("probe")["auc"]["notes alone"] == 1
    assert "notes alone give an AUC of 1.00" in headline(declared)[0]
    train(table, tmp_path / "model", model="mediad", settings=quick)
    stored = "".join(path.read_text().casefold() for path in (tmp_path / "model").glob("*.json"))
    assert not re.search("okonkwo|ebixa|muisti|健康", stored)


def test_sites_with_unlike_classes_do_not_drag_a_left_out_sites_result_below_chance(tmp_path, quick):
    ill = np.concatenate([np.arange(30) < count for count in (0, 30, 5, 25, 15, 15)])
    rows = records(180, effect=0).assign(site=np.arange(180) // 30, diagnosis=np.where(ill, "AD", "CN"))
    rows["score"] += ill
    result = evaluate(
        write_cohort(tmp_path, rows.drop(columns=["age", "sex"])), settings=changed(quick, leave_site_out=True)
    )
    assert result.metric("auc")["value"] == pytest.approx(roc_auc_score(ill, rows["score"]), abs=0.06)


def test_a_fold_with_hardly_any_overlap_is_still_adjusted(tmp_path, quick):
    site = np.arange(103) >= 53
    rows = records(103).assign(diagnosis=np.where(np.arange(103) < 50, "CN", "AD"), site=site)
    rows = rows.assign(score=np.random.default_rng(0).normal(3 * site)).drop(columns=["age", "sex"])
    result = evaluate(write_cohort(tmp_path, rows), settings=changed(quick, folds=5))
    assert findings(result, "adjustment")["level"]["site"] == "warning"
    assert result.predictions["p_AD"].between(0.1, 0.9).mean() > 0.9


def test_a_known_measure_that_nearly_gives_the_label_is_used_and_named(tmp_path, quick):
    rows = records(200, effect=0)
    rows["amyloid"] = (rows["diagnosis"] == "AD") != (np.arange(200) < 20)
    result = evaluate(write_cohort(tmp_path, rows), settings=quick)
    assert list(findings(result, "near_copy").index) == ["amyloid"] and result.metric("auc")["value"] > 0.85
    assert "weighs most: amyloid." in headline(result)[0]


def test_repeated_holdouts_with_small_sites_have_subgroups(tmp_path, quick):
    table = write_cohort(tmp_path, records(120).assign(site=np.arange(120) // 20))
    subgroups = evaluate(table, models="clinical", settings=changed(quick, holdout=True, repeats=5)).subgroups
    assert subgroups["auc"].between(0.6, 1).all() and (subgroups["by"] == "site").sum() > 3
