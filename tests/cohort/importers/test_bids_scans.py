import random

import pytest
from cohort.importers.studies import Imported, dataset, touch

from neurocause import InputError
from neurocause.cohort.formats.fmriprep import confounds_file, is_fmriprep

MNI = "space-MNI152NLin6ASym"
MOTION = "framewise_displacement\nn/a\n0.1\n0.3\n"


def bids(tmp_path, files, **options):
    """A name is put in its participant's folder."""
    placed = {}
    for name, content in files.items():
        folder = "" if "/" in name else f"{name.split('_')[0]}/{'func' if 'task-' in name else 'anat'}/"
        placed[folder + name] = content
    return Imported("bids", dataset(tmp_path / "in", placed), tmp_path / "out", **options)


def chosen(done, column):
    return [[path.rpartition("/")[2] for path in cell.split("|") if path] for cell in done.rows[column]]


@pytest.mark.parametrize(
    ("best", "others", "remark"),
    [
        ("UNIT1", ["inv-1_MP2RAGE", "T1map"], "the T1 is MP2RAGE's UNIT1"),
        ("run-2_T1w", ["acq-a_UNIT1"], "both a T1w and a UNIT1"),
        ("echo-1_T1w", ["echo-2_T1w", "echo-10_T1w"], "first echo"),
        ("rec-RMS_T1w", ["echo-1_T1w", "echo-2_T1w"], ""),
        ("acq-memprageRMS_T1w", ["acq-memprage_T1w"], "1 other T1w"),
        ("run-1_T1w", ["echo-1_T1w"], ""),
        ("acq-MEMPRAGE_echo-1_MEGRE", ["acq-MEMPRAGE_echo-2_MEGRE", "acq-MEMPRAGE_echo-1_part-phase_MEGRE"], ""),
        ("UNIT1", ["echo-1_MEGRE"], "kinds of scans: MEGRE."),
        ("desc-head_T1w", ["desc-preproc_T1w", f"{MNI}_desc-head_T1w"], ""),
    ],
)
def test_which_scan_is_the_t1(tmp_path, best, others, remark):
    done = bids(tmp_path, {f"sub-1_{name}.nii.gz": "" for name in [*others, best]})
    assert chosen(done, "t1w") == [[f"sub-1_{best}.nii.gz"]] and remark in done.remarks


def test_what_is_passed_over_is_said(tmp_path):
    names = ["sub-1_T1w.nii", "sub-1_FLAIR.nii", "sub-1_task-rest_bold.nii", "sub-1_task-nback_bold.nii"]
    names += ["sub-1/dwi/sub-1_dwi.nii", "sourcedata/a.dcm", "./scores.tsv"]
    remarks = bids(tmp_path, dict.fromkeys(names, "")).remarks
    for part in ["scans: FLAIR.", "--task: nback.", "folders: sourcedata, sub-*/dwi.", "tables: scores.tsv."]:
        assert part in remarks


def test_confounds_are_found_whatever_the_order_of_entities_and_never_another_runs(tmp_path):
    shuffle = random.Random(0)

    def name(entities, ending):
        return "_".join(["sub-1", *shuffle.sample(entities, len(entities)), ending])

    for trial in range(40):
        folder = tmp_path / str(trial)
        versions = shuffle.sample(["echo-1", "part-mag", "res-2", "cohort-1"], shuffle.randrange(5))
        ending = shuffle.choice(["timeseries.tsv", "regressors.tsv"])
        shared = [*versions[: shuffle.randrange(5)], "task-rest", "desc-confounds"]
        for run in (["run-10"], [], ["run-1", "acq-b"]):
            touch(folder / name([*shared, *run], ending))
        scan = folder / name([*versions, "task-rest", "run-1", MNI, "desc-preproc"], "bold.nii.gz")
        assert confounds_file(scan) is None
        right = touch(folder / name([*shared, "run-1"], ending))
        assert is_fmriprep(scan) and confounds_file(scan) == right


def test_a_sidecar_with_two_repetition_times_gives_the_table_neither(tmp_path):
    sidecar = {"RepetitionTime": 1.794, "RepetitionTimeExcitation": 2}
    found = bids(tmp_path, {"sub-1_task-rest_bold.nii": "", "sub-1_task-rest_bold.json": sidecar})
    assert "tr" not in found.rows and "two repetition times" in found.remarks


def test_one_persons_bad_confounds_cost_only_that_run(tmp_path):
    tables = {"1_task-rest": MOTION, "2_task-rest_run-1": "", "2_task-rest_run-2": MOTION, "3_task-rest": "csf\n1\n"}
    files = {f"sub-{run}_desc-confounds_part-mag_timeseries.tsv": text for run, text in tables.items()}
    files |= {f"sub-{run}_{MNI}_desc-preproc_part-mag_bold.nii": "" for run in [*tables, "4_task-rest"]}
    files |= {f"sub-1_task-rest_echo-{echo}_{MNI}_desc-preproc_bold.nii": "" for echo in (1, 2)}
    done = bids(tmp_path, files)
    assert chosen(done, "bold") == [
        [f"sub-{run}_{MNI}_desc-preproc_part-mag_bold.nii"] for run in ("1_task-rest", "2_task-rest_run-2")
    ]
    assert done.cells("mean_fd") == ["0.2", "0.2"] and "Preprocessed" not in done.described["bold"]
    assert "no readable" in done.why("sub-2") and "no readable" in done.why("sub-3") and "missing" in done.why("sub-4")


def test_fmripreps_minimal_level_is_said_to_hold_no_bold(tmp_path):
    references = {f"sub-1_task-rest_desc-{step}_boldref.nii.gz": "" for step in ("hmc", "coreg")}
    with pytest.raises(InputError, match="no resampled BOLD"):
        bids(tmp_path, references)
    done = bids(tmp_path, references | {"sub-1_desc-preproc_T1w.nii.gz": ""})
    assert "bold" not in done.rows and "no resampled BOLD" in done.remarks


def denoised(run, strategy):
    return f"sub-{run}_{MNI}_reg-{strategy}_desc-preproc_bold.nii.gz"


def test_cpacs_strategies_are_neither_mixed_nor_joined_as_runs(tmp_path):
    runs = ["1_task-rest_run-1", "1_task-rest_run-2", "2_task-rest"]
    files = {denoised(run, "aCompCor"): "" for run in runs} | {denoised(runs[0], "36Parameter"): ""}
    files |= {
        f"sub-{runs[0]}_{MNI}_desc-preproc_bold.nii.gz": "",
        "sub-2_task-rest_desc-FDPower_motion.1D": "0\n.2\n.4\n",
    }
    done = bids(tmp_path, files)
    assert chosen(done, "bold") == [[denoised(run, "aCompCor") for run in some] for some in (runs[:2], runs[2:])]
    assert done.described["bold"]["Preprocessed"] and done.cells("mean_fd") == ["", "0.3"]
    assert "another --strategy: 36Parameter." in done.remarks
    other = bids(tmp_path, files, strategy="36parameter")
    assert chosen(other, "bold") == [[denoised(runs[0], "36Parameter")]] and "36Parameter" in other.why("sub-2")


def test_without_a_strategy_in_its_name_a_run_is_denoised_only_if_its_sidecar_shows_it(tmp_path):
    stem = f"sub-1_task-rest_{MNI}_desc-preproc_bold"
    unknown = bids(tmp_path, {f"{stem}.nii": ""})
    assert "Preprocessed" not in unknown.described["bold"] and "No run has fMRIPrep's" in unknown.remarks
    with pytest.raises(InputError, match="without nuisance regression"):
        bids(tmp_path, {f"{stem}.json": {"CpacProvenance": ["desc-preproc_bold:func_reorient"]}})
    steps = [["desc-preproc_bold:func_reorient"], "desc-preproc_bold:nuisance_regression_template"]
    assert bids(tmp_path, {f"{stem}.json": {"CpacProvenance": steps}}).described["bold"]["Preprocessed"]
