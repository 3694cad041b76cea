import json
import subprocess
import sys

import numpy as np
import pytest
from making import edited, read, records, write_cohort

from neurocause import InputError, Settings, load_cohort, load_model, predict, train

KINDS = [
    "mediad",
    "braingan+hgnn",
    "tangent+svm",
    "granger+rf",
    "pearson+logistic",
    "voxels",
    "clinical",
    "neurosymad",
    "ensemble",
]


@pytest.fixture(scope="module", params=KINDS)
def saved(request, simulated, quick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "model"
    return train(simulated, folder, model=request.param, settings=quick), folder


@pytest.fixture
def clinical(tmp_path, quick):
    rows = records().assign(diagnosis=lambda r: r["diagnosis"].where(r.index > 0))
    train(write_cohort(tmp_path / "cohort", rows), tmp_path / "model", model="clinical", settings=quick)
    return tmp_path / "model"


def probabilities(table):
    return table.set_index("participant_id").filter(like="p_")


def test_a_reloaded_model_predicts_a_person_alike_in_any_company(saved, simulated, quick, tmp_path):
    model, folder = saved
    expected = probabilities(model.predict(simulated, quick).table)
    fresh = quick.model_copy(update={"cache": tmp_path / "cache"})
    for name, change in [("alone", lambda rows: rows[7:8]), ("reversed", lambda rows: rows[8:3:-1])]:
        table = edited(simulated, tmp_path / name, lambda rows, change=change: change(rows).drop(columns="diagnosis"))
        found = probabilities(load_model(folder).predict(table, fresh).table)
        np.testing.assert_allclose(found, expected.loc[found.index], atol=1e-9)


def test_a_model_folder_holds_no_pickle_and_no_participant(saved):
    files = {path.name: path.read_bytes() for path in saved[1].iterdir()}
    assert set(files) == {"model.json", "weights.safetensors", "run.json"}
    assert not any(b"sim0-" in content or b"north" in content for content in files.values())


@pytest.mark.parametrize("saved", ["ensemble"], indirect=True)
def test_a_new_process_gives_the_same_probabilities(saved, simulated, quick, tmp_path):
    table = edited(simulated, tmp_path / "one", lambda rows: rows[3:4])
    command = ["predict", saved[1], table, "--out", tmp_path / "out", "--cache", tmp_path / "cache", "--device", "cpu"]
    subprocess.run([sys.executable, "-m", "neurocause.cli.main", *command], check=True)
    found = probabilities(read(tmp_path / "out" / "predictions.tsv"))
    np.testing.assert_allclose(found, probabilities(saved[0].predict(simulated, quick).table)[3:4], atol=1e-7)


@pytest.mark.parametrize("saved", ["mediad"], indirect=True)
def test_each_prediction_names_the_inputs_it_used(saved, simulated, quick, tmp_path):
    def with_gaps(rows):
        rows = rows[:5].drop(columns="cdr")
        rows.loc[:3, "timeseries"] = None
        rows.loc[[1, 3], "t1w"], rows.loc[[2, 3], saved[0].fields] = None, None
        return rows

    prediction = saved[0].predict(edited(simulated, tmp_path, with_gaps), quick)
    assert prediction.table["inputs"].tolist() == ["t1w+record", "record", "t1w", "t1w+timeseries+record"]
    assert prediction.cohort.excluded["participant_id"].tolist() == ["sim0-0004"]


def test_exclusions_go_beside_the_model_and_overwrite_nothing(clinical, quick):
    beside = clinical.with_name("model_excluded.tsv")
    assert read(beside)[["participant_id", "reason"]].to_numpy().tolist() == [["p000", "no diagnosis"]]
    beside.write_text("mine")
    train(clinical.parent / "cohort" / "participants.tsv", clinical, model="clinical", settings=quick)
    assert beside.read_text() == "mine" and len(read(clinical.with_name("model_excluded_2.tsv"))) == 1


def test_absent_columns_and_unseen_categories_are_reported(clinical, quick, tmp_path):
    table = write_cohort(tmp_path / "new", records(3).drop(columns=["age", "diagnosis"]).assign(sex=["F", "m", "X"]))
    age, sex = predict(clinical, table, tmp_path / "out", settings=quick).warnings
    assert age.startswith("age: Not recorded") and "1 rows" in sex and "(X)" in sex


def test_a_model_that_needs_its_training_rows_is_not_saved(simulated, quick, tmp_path):
    with pytest.raises(InputError, match="evaluate only"):
        train(simulated, tmp_path / "model", model="chebconv", settings=quick)


def test_a_damaged_or_newer_model_is_refused(clinical):
    stored = json.loads((clinical / "model.json").read_text())
    (clinical / "model.json").write_text(json.dumps(stored | {"format_version": 99}))
    with pytest.raises(InputError, match="format version 99"):
        load_model(clinical)
    (clinical / "model.json").write_text(json.dumps(stored))
    weights = (clinical / "weights.safetensors").read_bytes()
    (clinical / "weights.safetensors").write_bytes(weights[:-1] + bytes([weights[-1] ^ 1]))
    with pytest.raises(InputError, match="damaged"):
        load_model(clinical)


def test_how_others_spell_a_category_does_not_change_a_prediction(tmp_path, quick):
    rows = records().assign(smoker=lambda r: np.where(r["score"] > 1, "Yes", "No")).drop(columns="score")
    model = train(write_cohort(tmp_path, rows), settings=quick)
    new = rows[:3].assign(age=70, sex="F")
    found = [
        model.predict(write_cohort(tmp_path / "new", new.assign(smoker=smoker)), quick).table["p_AD"][0]
        for smoker in ("Yes", "yes", ["Yes", "YES", "YES"], "No")
    ]
    assert found[0] == found[1] == found[2] > found[3] + 0.2


def test_a_cohort_object_keeps_its_column_names_and_may_not_be_edited_unseen(tmp_path, quick):
    table = write_cohort(tmp_path, records().rename(columns={"participant_id": "RID"}))
    cohort = load_cohort(table, Settings(columns={"participant_id": "RID"}))
    model = train(cohort, settings=quick)
    assert len(model.predict(cohort, quick).table) == 60
    cohort.rows["score"] = np.nan
    with pytest.raises(InputError, match="differ from"):
        model.predict(cohort, quick)


def test_a_models_record_names_only_the_confounders_that_were_adjusted_for(tmp_path, quick):
    rows = records().assign(site=lambda r: "clinic-" + r["diagnosis"], scanner=[*"aabb"] * 15)
    train(write_cohort(tmp_path / "cohort", rows), tmp_path / "model", settings=quick)
    assert json.loads((tmp_path / "model" / "run.json").read_text())["adjusted_for"] == ["scanner"]
