import nibabel
import numpy as np
import pandas as pd
import pytest
from making import changed, read, write_cohort
from nibabel.affines import apply_affine
from nilearn.image import smooth_img
from scipy import stats

from neurocause import compare

AFFINE = nibabel.affines.from_matvec(np.diag([-4.0, 4, 4]), [30, -30, -30])  # stored towards the left
LOSS, GAIN = np.array([-14.0, 2, -10]), np.array([18.0, -14, 14])
ILL = np.arange(30) % 2


def maps(folder, loss=0.0, gain=0.0, sizes=1.0, **columns):
    points = apply_affine(AFFINE, np.indices((16,) * 3).T).transpose(2, 1, 0, 3)
    lost, gained = (np.linalg.norm(points - centre, axis=-1) < 7 for centre in (LOSS, GAIN))
    folder.mkdir()
    for number, (ill, size) in enumerate(zip(ILL, np.broadcast_to(sizes, 30), strict=True)):
        noise = np.random.default_rng(number).normal(0, 0.05, lost.shape)
        voxels = size * 0.5 + ill * (gain * gained - loss * lost) + noise
        nibabel.save(nibabel.Nifti1Image(voxels.astype("f4"), AFFINE), folder / f"{number}.nii")
    rows = {"participant_id": [f"p{n}" for n in range(30)], "diagnosis": np.array(["CN", "AD"])[ILL]}
    return write_cohort(folder, rows | {"grey": [f"{n}.nii" for n in range(30)]} | columns, {"grey": {"Map": "grey"}})


@pytest.fixture
def brief(quick):
    return changed(quick, permutations=199)


def test_a_loss_and_a_gain_are_found_where_they_were_planted_with_welchs_t(tmp_path, brief):
    compare(maps(tmp_path / "in", 0.15, 0.1), tmp_path / "out", settings=brief)
    clusters = read(tmp_path / "out" / "clusters.tsv")
    np.testing.assert_allclose(clusters[["x", "y", "z"]], [LOSS, GAIN], atol=4)
    assert list(np.sign(clusters["effect"])) == [-1, 1] and (clusters["mean_AD"] < clusters["mean_CN"])[0]
    smooth = np.array([smooth_img(tmp_path / "in" / f"{n}.nii", 8).get_fdata()[::-1] for n in range(30)])
    t, corrected = (nibabel.load(tmp_path / "out" / "maps" / f"grey_{name}.nii.gz") for name in ("t", "t_corrected"))
    expected = stats.ttest_ind(smooth[ILL == 1], smooth[ILL == 0], equal_var=False).statistic
    np.testing.assert_allclose(t.get_fdata(), expected, atol=0.05)
    assert np.count_nonzero(corrected.get_fdata()) == clusters["voxels"].sum()
    assert "2 clusters" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_smaller_heads_are_not_taken_for_atrophy(tmp_path, brief):
    sizes = np.random.default_rng(0).normal(1 - 0.15 * ILL, 0.07)
    table = maps(tmp_path / "in", sizes=sizes, icv=1500 * sizes)
    result = compare(table, tmp_path / "out", settings=brief)
    assert result.clusters.empty and read(tmp_path / "out" / "clusters.tsv").empty
    assert result.maps["grey"].head_size == "icv"
    pd.read_csv(table, sep="\t").drop(columns="icv").to_csv(table, sep="\t", index=False)
    assert len(compare(table, settings=brief).clusters)


@pytest.mark.parametrize("padding", [np.nan, 0])
def test_what_an_image_lacks_is_not_a_loss(tmp_path, brief, padding):
    table = maps(tmp_path / "in")
    for number in np.flatnonzero(ILL):
        voxels = nibabel.load(path := tmp_path / "in" / f"{number}.nii", mmap=False).get_fdata()
        voxels[:, :, :3] = padding
        nibabel.save(nibabel.Nifti1Image(voxels, AFFINE), path)
    result = compare(table, settings=brief)
    assert result.clusters.empty and any("19% of the brain is not tested" in note for note in result.notes)


def test_a_column_that_one_group_lacks_is_not_said_to_be_tested(tmp_path, brief):
    rows = read(maps(tmp_path / "in"))
    described = {"grey": {"Map": "grey"}, "pet": {"Map": "pet"}}
    result = compare(write_cohort(tmp_path / "in", rows.assign(pet=rows["grey"][ILL == 1]), described), settings=brief)
    assert list(result.maps) == ["grey"] and any("pet is not tested" in note for note in result.notes)
