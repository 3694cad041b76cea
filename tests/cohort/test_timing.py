"""Repetition times and slice times, from sidecars and from the table."""

import json

import nibabel
import numpy as np
import pytest
from making import write_cohort

from neurocause import InputError, load_cohort
from neurocause.cohort.formats.timing import Stated, read_timing, sidecar_tr
from neurocause.scan_settings import Preprocessing

PHILIPS = {"RepetitionTime": 1.794, "RepetitionTimeExcitation": 2}


def write_run(path, **sidecar):
    nibabel.save(nibabel.Nifti1Image(np.zeros((8, 8, 8, 60), "i2"), np.eye(4)), path)
    path.with_suffix(".json").write_text(json.dumps({"RepetitionTime": 2} | sidecar))
    return path


def test_a_sidecar_with_two_repetition_times_is_settled_by_the_table(tmp_path):
    rows = {"participant_id": ["a"], "bold": [write_run(tmp_path / "a.nii", **PHILIPS).name]}
    for stated in ({}, {"tr": [3]}):
        with pytest.raises(InputError, match=r"two repetition times.*1\.794.* 2\. .*column tr"):
            load_cohort(write_cohort(tmp_path, rows | stated))
    assert (sidecar_tr(PHILIPS, 2), sidecar_tr(PHILIPS, 1.8)) == (2, 1.794)


@pytest.mark.parametrize("excitation", [0.06, 1, 2.001])
def test_a_volume_of_several_excitations_is_no_contradiction(excitation):
    assert sidecar_tr({"RepetitionTime": 2, "RepetitionTimeExcitation": excitation}) == 2


@pytest.mark.parametrize(
    ("cell", "ranks"),
    [
        ("Ascending", [0, 1, 2, 3, 4, 5, 6, 7]),
        ("descending", [7, 6, 5, 4, 3, 2, 1, 0]),
        ("interleaved", [0, 4, 1, 5, 2, 6, 3, 7]),
        ("interleaved even", [4, 0, 5, 1, 6, 2, 7, 3]),
        ("[0, 0.75, 1.5, 0.25, 1, 1.75, 0.5, 1.25]", [0, 3, 6, 1, 4, 7, 2, 5]),
    ],
)
def test_slice_times_can_be_supplied(tmp_path, cell, ranks):
    run = write_run(tmp_path / "a.nii")
    timing = read_timing(run, nibabel.load(run), Stated(slice_times=cell), True, Preprocessing())
    assert timing.slice_times == tuple(rank / 4 for rank in ranks)


def test_slice_times_for_some_runs_only_are_remarked_until_the_rest_are_supplied(tmp_path):
    runs = [write_run(tmp_path / "a.nii", SliceTiming=[0] * 8).name, write_run(tmp_path / "b.nii").name]
    rows = {"participant_id": ["a", "b"], "bold": runs}

    def is_remarked(**more):
        return any("slice_correction" in text for text in load_cohort(write_cohort(tmp_path, rows | more)).remarks)

    assert is_remarked() and not is_remarked(slice_times=["", "ascending"])
    with pytest.raises(InputError, match="its 8 slices' times, in seconds"):
        is_remarked(slice_times=["", "1 3 5 7 2 4 6 8"])
