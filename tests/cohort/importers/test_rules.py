"""Rules that all importers share."""

import pandas as pd
import pytest
from making import write_cohort

from neurocause import import_cohort, load_cohort
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.progression import label_progression
from neurocause.cohort.importers.scanners import preference, scan_kind
from neurocause.cohort.importers.visits import SCAN_LIST, pair
from neurocause.cohort.importers.vocabulary import FIELDS, OTHER_DEMENTIA


def test_every_field_is_a_feature_without_being_vouched_for(tmp_path):
    fields = {name: field for name, field in FIELDS.items() if field.role == "feature"}
    rows = {"participant_id": ["a"], **{name: next(iter(field.levels), 1) for name, field in fields.items()}}
    schema = load_cohort(write_cohort(tmp_path, rows, {name: field.entry() for name, field in fields.items()})).schema
    assert schema.features == list(fields) and not schema.declared_features


@pytest.mark.parametrize(
    ("course", "label"),
    [
        ([(12, "MCI"), (12, "AD"), (48, "MCI")], "stable"),
        ([(12, OTHER_DEMENTIA), (24, "AD")], None),
        ([(12, "AD"), (24, "MCI"), (36, "CN")], None),
        ([(12, "AD"), (24, "MCI"), (48, "AD")], "progressive"),
        ([(35, "MCI")], None),
        ([(35, "MCI"), (37, "AD")], None),
    ],
)
def test_only_a_clear_course_gets_a_label(course, label):
    history = pd.DataFrame([(0, "MCI"), *course], columns=["day", "diagnosis"]).assign(
        participant_id="a", session_id=""
    )
    history["day"] *= 30.44
    assert label_progression(history[:1], history, 36, Ledger(None))["diagnosis"].tolist() == [label] * bool(label)


def test_scans_far_apart_do_not_share_a_row():
    visit = pd.DataFrame({"participant_id": ["a"], "session_id": "bl", "day": 0.0, "diagnosis": "CN"})
    scans = visit.loc[[0, 0]].reset_index().assign(day=[-165, 170], kind=["bold", "t1w"], path="p", rank=0)
    assert pair(visit, scans.reindex(columns=SCAN_LIST), 183, Ledger(None))["days_to_scan"].tolist() == [-165, 170]


@pytest.mark.parametrize(
    ("kind", "descriptions"),
    [
        ("t1w", ["MP-RAGE", "Accelerated_Sag_IR-FSPGR", "MT1__N3m", "MPR-R; GradWarp; B1 Correction", "3DT1_TFE"]),
        ("bold", ["Axial rsfMRI (Eyes Open) -phase P to A", "Axial_fcMRI", "Extended_Resting_State_fMRI"]),
        (None, ["MoCoSeries", "MPR; N3; Mask", "Sagittal 3D FLAIR", "B1-Calibration Body", "Axial DTI", "T1 post"]),
        (None, ["Resting_Phase", "T1 MPRAGE +C", "T1_MPRAGE_postcontrast", "MPRAGE_Phase", "cor mpr"]),
    ],
)
def test_a_series_is_known_by_its_description(kind, descriptions):
    assert set(map(scan_kind, descriptions)) == {kind}


def test_an_original_is_preferred_to_its_reformat():
    assert preference("MPRAGE") < preference("MPRAGE_MPR_Cor")


def test_a_session_without_a_diagnosis_does_not_borrow_a_later_one(tmp_path):
    for session in "12":
        (folder := tmp_path / "in" / "sub-1" / f"ses-{session}" / "anat").mkdir(parents=True)
        (folder / f"sub-1_ses-{session}_T1w.nii").touch()
    (tmp_path / "in" / "participants.tsv").write_text("participant_id\tdiagnosis\nsub-1\tAD\n")
    (tmp_path / "in" / "sub-1" / "sub-1_sessions.tsv").write_text("session_id\tdiagnosis\nses-1\tn/a\nses-2\tAD\n")
    assert import_cohort("bids", tmp_path / "in", tmp_path / "a", visits="all").rows["diagnosis"].isna().tolist() == [
        1,
        0,
    ]
    assert import_cohort("bids", tmp_path / "in", tmp_path / "b").rows["session_id"].tolist() == ["ses-2"]
