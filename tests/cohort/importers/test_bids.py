import numpy as np
import pandas as pd
import pytest
from cohort.importers.studies import Imported, dataset, touch

from neurocause import InputError, load_cohort
from neurocause.cohort.series import censored_frames


def names(cell):
    return [path.rpartition("/")[2] for path in cell.split("|")]


RAW = {
    "participants.tsv": "participant_id,group,age,sex,cdr,score\n"
    "sub-01,CN,70,1,0,-1e-3\n02,AD,89+,2,1,n/a\n03,CN,1,1,0,2\n",
    "participants.json": {"sex": {"Levels": {"1": "male", "2": "female"}}, "score": {"CognitiveTest": True}},
    "task-rest_bold.json": {"RepetitionTime": 2.0, "Manufacturer": "Siemens"},
    "sub-01/sub-01_sessions.tsv": "session_id,acq_time,group,age\nses-a,2021-01-05,MCI,71\nses-b,2020-01-05,n/a,n/a\n",
    "sub-01/ses-a/anat/sub-01_ses-a_T1w.nii.gz": "",
    "sub-01/ses-b/anat/sub-01_ses-b_T1w.nii.gz": "",
    "sub-01/ses-b/func/sub-01_ses-b_task-rest_run-10_bold.nii.gz": "",
    "sub-01/ses-b/func/sub-01_ses-b_task-rest_run-2_bold.nii.gz": "",
    "sub-01/ses-b/func/sub-01_ses-b_task-rest_run-3_bold.nii.gz": "",
    "sub-01/ses-b/func/sub-01_ses-b_task-rest_run-3_bold.json": {"RepetitionTime": 0.8},
    "sub-01/ses-b/func/sub-01_ses-b_task-motor_bold.nii.gz": "",
    **{f"sub-02/func/sub-02_task-rest_echo-{echo}_bold.nii": "" for echo in (1, 2, 3)},
    "sub-02/sub-02_task-rest_bold.json": {"RepetitionTime": 3},
}


def test_raw_scans_are_joined_to_participants_and_sessions(tmp_path):
    root = dataset(tmp_path / "in", RAW)
    done = Imported("bids", root, tmp_path / "out", diagnosis="Group", visits="all")
    assert done.cells("participant_id", "session_id", "diagnosis", "age", "tr", "score") == [
        "sub-01,ses-b,,,2,-0.001",
        "sub-01,ses-a,MCI,71,,-0.001",
        "sub-02,,AD,89,3,",
    ]
    assert names(done.rows["bold"][0]) == [f"sub-01_ses-b_task-rest_run-{run}_bold.nii.gz" for run in (2, 10)]
    assert names(done.rows["bold"][2]) == ["sub-02_task-rest_echo-2_bold.nii"]
    assert "repetition time" in done.why("sub-01") and done.why("sub-03") == "no scan of this participant"
    schema = load_cohort(done.table, scans=[]).schema
    assert (schema.features, schema.declared_features) == (["age", "sex", "score"], [])
    assert schema.columns["sex"].described.levels["1"] == "male" and schema.columns["score"].described.cognitivetest
    assert Imported("bids", root, tmp_path / "first").cells("session_id") == ["ses-b", ""]


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({}, {"task": "nback"}, "Choose --task from: motor, rest"),
        ({}, {"diagnosis": "dx"}, "no column dx"),
        ({"task-rest_bold.json": {"RepetitionTime": 2000}}, {}, "in seconds"),
        ({"task-rest_bold.json": "{"}, {}, "task-rest_bold.json is not a valid JSON"),
        ({"participants.tsv": "participant_id,age\n01,70\nsub-01,71\n"}, {}, "rows 2, 3"),
    ],
)
def test_what_is_wrong_in_a_dataset_is_named(tmp_path, files, options, message):
    with pytest.raises(InputError, match=message):
        Imported("bids", dataset(tmp_path / "in", RAW | files), tmp_path / "out", **options)


def test_a_linked_scan_keeps_its_name_and_a_broken_link_is_listed(tmp_path):
    for number in (1, 2):
        link = touch(tmp_path / f"in/sub-{number}/anat/sub-{number}_T1w.json", b"{}").with_suffix(".nii")
        link.symlink_to(tmp_path / f"annex{number}")
    touch(tmp_path / "annex1")
    done = Imported("bids", tmp_path / "in", tmp_path / "out")
    assert done.cells("t1w") == ["../in/sub-1/anat/sub-1_T1w.nii"] and "link" in done.why("sub-2")


def test_fmripreps_own_listing_gives_its_mni_runs_and_their_motion(shared, tmp_path):
    listing = (shared / "formats" / "ds000001-fmriprep_listing.txt").read_text().split()
    files = {name: {} if name.endswith(".json") else "" for name in listing if "/sub-10/" in name}
    files |= {name: "framewise_displacement\nn/a\n0.1\n0.3\n" for name in files if name.endswith("timeseries.tsv")}
    root = dataset(tmp_path / "in" / "derivatives", files) / "ds000001-fmriprep"
    dataset(tmp_path / "in", {"participants.tsv": "participant_id,age\nsub-10,30\n"})
    done = Imported("bids", root, tmp_path / "out")
    assert names(done.rows["bold"][0]) == [
        f"sub-10_task-balloonanalogrisktask_run-{run}_space-MNI152NLin2009cAsym_res-2_desc-preproc_bold.nii.gz"
        for run in (1, 2, 3)
    ]
    assert names(done.rows["t1w"][0]) == ["sub-10_desc-preproc_T1w.nii.gz"]
    assert done.cells("age", "mean_fd") == ["30,0.2"]


def test_xcpd_without_an_atlas_has_nothing_to_import(shared, tmp_path):
    listing = (shared / "formats" / "xcpd_listing.txt").read_text().split()
    with pytest.raises(InputError, match="XCP-D with --atlases"):
        Imported("bids", dataset(tmp_path / "in", {name: "" for name in listing if "." in name}), tmp_path / "out")


@pytest.mark.parametrize(("entity", "interpolated"), [("seg", False), ("atlas", True)])
def test_xcpd_runs_are_joined_with_gaps_where_volumes_were_censored(tmp_path, entity, interpolated):
    truth = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=["a", "b", "c"])
    stem, ending = "sub-01/func/sub-01_task-rest", f"space-MNI152NLin6Asym_{entity}-Tian_stat-mean_timeseries.tsv"
    files = {
        f"{stem}_run-1_{ending}": (truth[:40] if interpolated else truth[:40].drop(5)).to_csv(index=False),
        f"{stem}_run-1_outliers.tsv": "framewise_displacement\n" + "0\n" * 5 + "1\n" + "0\n" * 34,
        f"{stem}_run-2_{ending}": truth[40:][["c", "a", "b"]].to_csv(index=False),
        f"{stem}_{ending}": truth.to_csv(index=False),
        f"{stem}_run-1_{ending.replace('Tian', 'Gordon')}": "",
    }
    root = dataset(tmp_path / "in", files)
    with pytest.raises(InputError, match="Choose --atlas from: Gordon, Tian"):
        Imported("bids", root, tmp_path / "out")
    series = (
        load_cohort(Imported("bids", root, tmp_path / "out", atlas="tian").table).rows["timeseries"].item().series()
    )
    assert np.flatnonzero(censored_frames(series)).tolist() == [5, 40]
    np.testing.assert_allclose(series[~censored_frames(series)], truth.drop(5))
