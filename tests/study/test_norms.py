import numpy as np
import pandas as pd
import pytest
from making import changed, read, records

from neurocause import InputError, evaluate, load_model, predict, train
from neurocause.cohort.cohort import Schema

VOLUMES = ["hippocampus_left_ml", "lateral_ventricle_left_ml"]


def cohort(count=160):
    """Patients have smaller hippocampi. So do the old, women and small heads."""
    rows, random = records(count), np.random.default_rng(1)
    rows["icv_ml"] = random.normal(1500, 150, count)
    usual = 4 - 0.03 * (rows["age"] - 75) + 0.2 * (rows["sex"] == "M") + 0.002 * (rows["icv_ml"] - 1500)
    rows[VOLUMES[0]] = usual - 0.5 * (rows["diagnosis"] == "AD") + random.normal(0, 0.2, count)
    return rows.assign(**{VOLUMES[1]: np.exp(random.normal(2.5, 0.4, count))})


@pytest.fixture(scope="module")
def settings(quick):
    return changed(quick, blocks={"anatomy": ["*_ml"]})


def test_centiles_are_among_the_controls_and_only_where_they_were_seen(settings, quick, tmp_path):
    train(cohort(), tmp_path / "model", model="anatomy+logistic", settings=settings)
    new = pd.DataFrame(
        [
            ("usual", 75, "F", 1500, 4.0),
            ("old man with a small head", 85, "M", 1250, 3.4),
            ("atrophy", 65, "F", 1700, 4.0),
            ("too young", 45, "F", 1500, 4.0),
            ("no sex", 75, None, 1500, 4.0),
            ("no head size", 75, "F", np.nan, 4.0),
        ],
        columns=["participant_id", "age", "sex", "icv_ml", VOLUMES[0]],
    ).assign(**{VOLUMES[1]: 12.0})
    result = predict(tmp_path / "model", new, tmp_path / "out", explain=True, settings=quick)
    found = read(tmp_path / "out" / "centiles.tsv").set_index("participant_id")[VOLUMES[0]]
    assert list(found.index) == list(result.table["participant_id"])
    assert found.iloc[:2].between(20, 80).all() and found["atrophy"] < 1 and found.iloc[3:].isna().all()
    assert sum("Centiles are left out in 1 row" in warning for warning in result.warnings) == 3
    pages = {name: (tmp_path / "out" / "explanations" / f"{name}.html").read_text("utf-8") for name in found.index}
    assert "centile curves" in pages["usual"] and "centile curves" not in pages["too young"]
    assert "the controls were aged 60 to 89" in pages["too young"]
    assert load_model(tmp_path / "model").norms.controls == "CN"


def test_the_hippocampus_is_a_default_reference_and_no_member_of_the_ensemble(settings):
    result = evaluate(cohort(60), settings=settings)
    assert set(result.pipelines.loc[["hippocampus", "anatomy+logistic"], "role"]) == {"reference"}
    assert "hippocampus" not in result.pipelines.loc["ensemble", "members"]
    assert set(result.explanations["effects"].query("pipeline == 'hippocampus'")["field"]) == {VOLUMES[0]}
    assert result.blocks.set_index("block").loc["anatomy", "pipeline"] == "anatomy+logistic"


def test_a_measure_in_other_units_gets_no_centile(settings, quick):
    model = train(cohort(), model="hippocampus", settings=settings)
    new = cohort(20).assign(**{VOLUMES[1]: lambda rows: 1000 * rows[VOLUMES[1]]})
    with pytest.raises(InputError, match=VOLUMES[1]):
        model.predict(new, quick)


@pytest.mark.parametrize(
    ("trained", "warned"),
    [(None, ["no"]), (["no"], ["yes"]), (["no", "no", "yes"], [])],
    ids=["whole", "stripped", "both"],
)
def test_a_skull_unlike_those_in_training_is_warned_of(settings, quick, monkeypatch, trained, warned):
    monkeypatch.setattr(Schema, "has_anatomy", True)
    rows = cohort(60) if trained is None else cohort(60).assign(t1w_skull=np.resize(trained, 60))
    model = train(rows, model="hippocampus", settings=settings)
    warnings = {skull: model.predict(cohort(1).assign(t1w_skull=skull), quick).warnings for skull in ("no", "yes")}
    assert [skull for skull, own in warnings.items() if "Prepare all scans alike" in " ".join(own)] == warned


def test_an_early_stage_is_no_norm(settings):
    rows = cohort(60).replace({"diagnosis": {"CN": "MCI"}})
    assert train(rows, model="hippocampus", settings=settings).norms is None
