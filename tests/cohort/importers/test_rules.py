"""Rules that all importers share."""

import nibabel
import numpy as np
import pandas as pd
import pytest
from making import write_cohort

from neurocause import InputError, import_cohort, load_cohort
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
    ("description", "kind"),
    [
        ("Axial rsfMRI (Eyes Open) -phase P to A", "bold"),
        ("Resting_Phase", None),
        ("T1 MPRAGE +C", None),
        ("T1_MPRAGE_postcontrast", None),
        ("MPRAGE_Phase", None),
        ("cor mpr", None),
        ("MPR; GradWarp; N3", "t1w"),
    ],
)
def test_a_series_is_known_by_its_description(description, kind):
    assert scan_kind(description) == kind and preference("MPRAGE") < preference("MPRAGE_MPR_Cor")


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


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_preprocessed_volume_needs_known_sides_too(tmp_path, mirrored):
    image = nibabel.Nifti1Image(np.random.default_rng(0).random((8, 8, 8)), np.eye(4) if mirrored else None)
    if mirrored:
        image.header.set_qform(np.diag([-1, 1, 1, 1]), 1)
    nibabel.save(image, tmp_path / "a.nii")
    with pytest.raises(InputError, match="left and right"):
        load_cohort(write_cohort(tmp_path, {"participant_id": ["a"], "t1w": "a.nii"}, {"t1w": {"Preprocessed": True}}))
