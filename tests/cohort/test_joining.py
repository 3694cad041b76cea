"""Blocks and joined tables. All people are made up."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import records, write_cohort

from neurocause import InputError, Settings, check, load_cohort
from neurocause.cohort.blocks import RESERVED
from neurocause.cohort.head_size import head_size_column, volume_fields
from neurocause.cohort.matching import match_rows
from neurocause.connectivity.methods import METHODS
from neurocause.features.inputs import INPUTS
from neurocause.study.catalogue import MODELS


def keys(names):
    return pd.DataFrame([name.partition("@")[::2] for name in names], columns=["participant_id", "session_id"])


def joined(frame, **tables):
    return load_cohort(frame, Settings(tables=tables))


@pytest.mark.parametrize(
    ("ours", "theirs", "pairs"),
    [
        ("sub-007 AB12", "ab012 7", {0: 1, 1: 0}),
        ("007 7", "7", {1: 0}),
        ("007 7", "07", {}),
        ("007@a 7@b", "07@b", {}),
        ("7", "07 007", {}),
        ("OAS1_0001 OAS1_0002 OAS1_0003", "OAS1_0001_MR1 OAS1_0002_MR2 OAS1_0003_MR1 OAS1_0003_MR2", {0: 0}),
        ("OAS1_0001_MR1 OAS1_0002_MR1 OAS1_0002_MR2", "OAS1_0001 OAS1_0002", {0: 0}),
        ("OAS1_0001_MR1", "OAS1_0001_MR2", {}),
        ("OAS1_0001_MR1@bl", "OAS1_0001_MR2@bl", {}),
        ("OAS1_0001_MR2@bl", "OAS1_0001_MR2", {0: 0}),
        ("01@1 01@2", "sub-01_ses-02", {1: 0}),
        ("sub-01@ses-bl sub-01@ses-m12", "sub-01_ses-m12.long.sub-01 sub-01_ses-bl.long.sub-01", {0: 1, 1: 0}),
        ("a@bl a@m12", "a@m12", {1: 0}),
        ("a@bl a@m12", "A", {0: 0, 1: 0}),
        ("a b c", "a@bl b@m06 c@ses-01", {0: 0}),
        ("a b", "a@2019-03-01 b@2021-05-02", {}),
        ("a", "a@2yr", {}),
        ("a b", "a@mri b@mri", {0: 0, 1: 1}),
        ("a b", "a@0 b@1", {0: 0}),
        ("002_S_0295", "002_S_0296", {}),
    ],
)
def test_only_sure_partners_are_joined(ours, theirs, pairs):
    found = match_rows(keys(ours.split()), keys(theirs.split()))
    assert found.pairs.to_dict() == pairs
    assert set(found.ours_alone) == set(range(len(ours.split()))) - set(pairs)
    assert set(found.theirs_alone) == set(range(len(theirs.split()))) - set(pairs.values())


visits = st.lists(st.tuples(st.integers(1, 12), st.integers(1, 3)), min_size=1, unique=True)


@given(visits, visits, st.sampled_from(["sub-{:03d}_ses-{:02d}", "{}@{}", "SUB-{:02d}@ses-{}", "{}_ses-{}.long.base"]))
def test_visits_pair_up_exactly_however_they_are_spelt(ours, theirs, spelling):
    found = match_rows(keys(f"sub-{p:02d}@ses-{s}" for p, s in ours), keys(spelling.format(*key) for key in theirs))
    assert found.pairs.to_dict() == {row: theirs.index(key) for row, key in enumerate(ours) if key in theirs}


def freesurfer(path, corner, table, delimiter="\t", transpose=False):
    (table.T if transpose else table).rename_axis(corner).to_csv(path, sep=delimiter)
    return path


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("delimiter", "\t,; ")
def test_freesurfers_tables_are_read_as_written(tmp_path, delimiter, transpose):
    people, random = records(), np.random.default_rng(1)
    ids, ill = people["participant_id"].to_numpy(), (people["diagnosis"] == "AD").to_numpy()
    repeated = {"BrainSegVolNotVent": random.normal(1e6, 1e5, 60).round(), "eTIV": random.normal(1.5e6, 1e5, 60)}
    aseg = {
        "Left-Hippocampus": random.normal(3500, 300, 60).round(1),
        "5th-Ventricle": np.where(ill & (np.arange(60) < 44), 9.0, 0.0),
        "Left-WM-hypointensities": 0.0,
        "SurfaceHoles": np.arange(60),
        "BrainSegVol-to-eTIV": random.uniform(0.6, 0.8, 60).round(3),
        "BrainSegVolNotVent": repeated["BrainSegVolNotVent"],
    }
    thickness = np.append(0, random.normal(2.5, 0.2, 59).round(3))
    tables = {
        "Measure:volume": aseg,
        "lh.aparc.thickness": {"lh_V2_exvivo_thickness": thickness, **repeated},
        "rh.aparc.thickness": {"insula": thickness[::-1], **repeated},
    }
    files = [
        freesurfer(tmp_path / f"{number}.txt", corner, pd.DataFrame(table, ids)[::-1], delimiter, transpose)
        for number, (corner, table) in enumerate(tables.items())
    ]
    cohort = check(people, settings=Settings(tables={"FS": files}))
    assert not cohort.questions
    assert len(cohort.schema.blocks["fs"]) == 9 and "rh_insula_thickness" in cohort.rows
    assert cohort.rows["left_hippocampus"].tolist() == aseg["Left-Hippocampus"].tolist()
    assert cohort.has("lh_v2_exvivo_thickness").tolist() == [False] + [True] * 59
    assert head_size_column(cohort, "fs") == "etiv"
    assert volume_fields(cohort, "fs") == [
        *("left_hippocampus", "5th_ventricle", "left_wm_hypointensities", "brainsegvolnotvent")
    ]


def test_a_joined_table_neither_replaces_nor_leaks(tmp_path):
    people = records().rename(columns={"age": "age_at_scan"})
    other = people[["participant_id"]].assign(
        diagnosis="AD", age=50, CDR=np.arange(60) % 2, site=["x", "y", "z"] * 20, tau=np.linspace(1, 2, 60), t1w="a.nii"
    )
    cohort = joined(people, csf=write_cohort(tmp_path, other, {"tau": {"Missing": [1], "Units": "pg/mL"}}))
    assert cohort.rows["diagnosis"].tolist() == people["diagnosis"].tolist()
    assert cohort.schema.blocks == {"csf": ["tau"]} and cohort.schema.trait("age") == "age_at_scan"
    assert [cohort.schema.columns[name].role for name in ("cdr", "site")] == ["label_source", "confounder"]
    assert cohort.has("tau").sum() == 59 and "t1w" not in cohort.schema.columns
    assert "diagnosis (there already, and different in 30 rows)" in " ".join(cohort.remarks)


def test_equal_names_are_told_apart_in_training_and_after():
    people = records()
    csf, plasma = (people[["participant_id"]].assign(tau=np.linspace(low, low + 1, 60)) for low in (300, 2))
    trained = joined(people, csf=[csf[:20], csf[20:]], plasma=plasma)
    assert trained.schema.blocks == {"csf": ["tau"], "plasma": ["plasma_tau"]}
    assert trained.rows["tau"].tolist() == csf["tau"].tolist()
    new = load_cohort(people, Settings(tables={"plasma": plasma}), like=trained.schema)
    assert "tau" not in new.rows and new.rows["plasma_tau"].tolist() == plasma["tau"].tolist()
    with pytest.raises(InputError, match="no block blood in training"):
        load_cohort(people, Settings(tables={"blood": plasma}), like=trained.schema)
    with pytest.raises(InputError, match="other values in 60 rows"):
        joined(people, csf=[csf, plasma])


def test_ids_without_a_partner_are_listed_but_not_in_a_remark():
    table = pd.DataFrame({"participant_id": ["p000", "p001", "stranger"], "tau": [1.5, 2.5, 3.5]})
    cohort = joined(records(3), csf=table)
    assert cohort.origin.unmatched[["participant_id", "reason"]].to_numpy().tolist() == [
        ["p002", "the table has no such id"],
        ["stranger", "the cohort has no such id"],
    ]
    assert cohort.remarks and not any(name in " ".join(cohort.remarks) for name in ("p002", "stranger"))
    with pytest.raises(InputError, match="none of its rows"):
        joined(records(3), csf=table[2:])
    with pytest.raises(InputError, match="duplicate rows for p000"):
        joined(records(3), csf=pd.concat([table, table]))


def test_blocks_come_from_descriptions_and_patterns(tmp_path):
    people = records().assign(Abeta42=1.5, **{"p-tau": 2.5}, nfl=3.5)
    (tmp_path / "c.toml").write_text('[blocks]\nCSF = ["ABETA*", "*-tau"]')
    table = write_cohort(tmp_path, people, {"nfl": {"Block": "Plasma"}})
    schema = load_cohort(table, Settings.load(tmp_path / "c.toml")).schema
    assert schema.blocks == {"csf": ["abeta42", "p_tau"], "plasma": ["nfl"]}
    assert schema.clinical_columns == ["age", "sex", "score"]
    for blocks, message in [
        ({"csf": ["gfap*"]}, "no column matches"),
        ({"csf": ["nfl"]}, "in the blocks csf and plasma"),
        ({"csf": ["diagnosis"]}, "none of its columns is a feature"),
        ({"svm": ["score"]}, "cannot name a block"),
        ({"a+b": ["score"]}, "cannot name a block"),
    ]:
        with pytest.raises(InputError, match=message):
            load_cohort(table, Settings(blocks=blocks))


def test_no_block_can_take_a_name_from_a_registry():
    assert {*METHODS, *MODELS, *INPUTS} <= RESERVED


def test_only_volumes_are_taken_for_volumes():
    volumes = {"hippocampus_left_ml": 3.1, "Amygdala": 1500.5, "GM volume": 600.5}
    others = {"abeta_pg_ml": 900.5, "entorhinal_thickness": 3.1, "hippocampus_icv": 0.1, "ventricle_vol_ratio": 0.2}
    cohort = load_cohort(
        records().assign(**volumes, **others, ICV=1400.5), Settings(blocks={"mri": ["*_*l*", "amyg*", "*_icv"]})
    )
    assert volume_fields(cohort, "mri") == ["hippocampus_left_ml", "amygdala", "gm_volume"]
    pet = load_cohort(records().assign(hippocampus=1.2, icv=1400.5), Settings(blocks={"pet": "hippocampus"}))
    assert not volume_fields(pet, "pet") and "nothing is corrected" in pet.remarks[0]


@pytest.mark.parametrize(("column", "first", "later"), [("VISCODE", "bl", "m24"), ("Visit No", 1, 3)])
def test_a_follow_up_is_not_joined_to_the_baseline_for_the_name_of_its_column(column, first, later):
    people = records(4).assign(session_id=first)
    table = people[["participant_id"]].assign(**{column: [first, first, first, later]}, nfl=[1.5, 2.5, 3.5, 4.5], ses=3)
    settings = Settings(tables={"blood": table})
    with pytest.raises(InputError, match=rf"names later visits \({later}\)"):
        load_cohort(people, settings)
    assert load_cohort(people, settings, descriptions={column: {"Role": "ignore"}}).has("nfl").all()
    for accepted in (table[:3], table.rename(columns={column: "session_id"})):
        assert load_cohort(people, Settings(tables={"blood": accepted})).has("nfl").tolist() == [True] * 3 + [False]
