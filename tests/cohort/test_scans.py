import nibabel
import numpy as np
import pandas as pd
import pytest
import scipy.io
from making import series_cohort, write_cohort

from neurocause import InputError, Settings, load_cohort
from neurocause.cohort.series import read_series

VALUES = np.random.default_rng(0).normal(size=(60, 4)).round(5)
NAMES = ["a", "b", "c", "d"]
FRAME = pd.DataFrame(VALUES, columns=NAMES)


def noise(count, *shape):
    return list(np.random.default_rng(1).normal(size=(count, *shape)))


def conn(path):
    cells = np.empty(6, dtype=object)
    cells[:] = [VALUES[:, :1], np.ones((60, 5)), *VALUES.T[..., None]]
    scipy.io.savemat(path, {"data": cells, "names": np.array(["Grey Matter", "CSF", *NAMES], dtype=object)})


@pytest.mark.parametrize(
    ("name", "write", "names"),
    [
        ("s.npy", lambda p: np.save(p, VALUES), None),
        ("s.mat", lambda p: scipy.io.savemat(p, {"ROISignals": VALUES, "other": np.eye(2)}), None),
        ("conn.mat", conn, NAMES),
        ("s.txt", lambda p: np.savetxt(p, VALUES), None),
        ("s.txt", lambda p: np.savetxt(p, VALUES, header="a b c d"), NAMES),
        ("s.txt", lambda p: np.savetxt(p, VALUES, delimiter="\t", newline="\t\r\n"), None),
        ("s.1D", lambda p: np.savetxt(p, VALUES, delimiter="\t", header="#1\t#2\t#5\t#9", comments=""), list("1259")),
        ("s.tsv", lambda p: FRAME.to_csv(p, sep="\t", index=False), NAMES),
        ("s.csv", lambda p: FRAME.to_csv(p), NAMES),
        (
            "s.csv",
            lambda p: FRAME.set_axis([11.0, 12.0, 21.0, 9.0], axis=1).to_csv(p, index=False),
            ["11.0", "12.0", "21.0", "9.0"],
        ),
        ("s.csv", lambda p: pd.DataFrame(VALUES).to_csv(p), list("0123")),
        (
            "s.csv",
            lambda p: FRAME.set_axis([2001, 2002, 2101, 9], axis=1).to_csv(p, index=False),
            ["2001", "2002", "2101", "9"],
        ),
        ("s.csv", lambda p: FRAME.to_csv(p, sep=";", decimal=",", index=False), NAMES),
        ("s.csv", lambda p: p.write_text("Run 1,,,\n\n" + FRAME.to_csv(index=False)), NAMES),
    ],
)
def test_every_series_format_gives_the_same_numbers(tmp_path, name, write, names):
    write(tmp_path / name)
    series = read_series(tmp_path / name)
    np.testing.assert_allclose(series.values, VALUES)
    assert series.names == names


@pytest.mark.parametrize(
    ("name", "regions"),
    [
        ("Caltech_0051456_rois_aal.1D", 116),
        ("ROISignals_EC01.txt", 116),
        ("ROISignals_50003.mat", 116),
        ("*schaefer400*", 434),
    ],
)
def test_the_files_of_real_tools_are_read(shared, name, regions):
    assert read_series(next((shared / "formats").glob(name))).values.shape[1] == regions


def test_regions_are_matched_by_name(tmp_path):
    FRAME.to_csv(tmp_path / "1.csv", index=False)
    FRAME[NAMES[::-1]].to_csv(tmp_path / "2.csv", index=False)
    cohort = load_cohort(write_cohort(tmp_path, {"participant_id": ["a", "b"], "timeseries": ["1.csv", "2.csv"]}))
    np.testing.assert_allclose(cohort.rows["timeseries"].iloc[1].series(), VALUES)


def test_region_by_time_is_seen_from_the_cohort_and_can_be_overridden(tmp_path):
    arrays = [noise(1, 60, length)[0] for length in (70, 80, 90)]
    cohort = load_cohort(series_cohort(tmp_path, arrays))
    np.testing.assert_array_equal(cohort.rows["timeseries"].iloc[0].series(), arrays[0].T)
    assert "region by time" in cohort.remarks[0]
    with pytest.raises(InputError, match="80 regions where most have 70"):
        load_cohort(cohort.path, Settings(series_layout="time-by-region"))


def test_unequal_region_counts_and_corrupt_files_are_all_listed(tmp_path):
    table = series_cohort(tmp_path, [*noise(4, 60, 8), *noise(1, 60, 7)])
    (tmp_path / "s0.npy").write_bytes(b"\x93NUMPY junk")
    with pytest.raises(InputError, match=r"(?s)s0\.npy: cannot be read.*s4\.npy: it has 7 regions where most have 8"):
        load_cohort(table)


def test_unusable_series_are_excluded_with_their_reasons(tmp_path):
    arrays = noise(5, 60, 20)
    arrays[0][:, 0], arrays[0][3, 1] = 5, np.nan
    arrays[1][:, :3] = 0
    arrays[2][:15] = np.nan
    arrays[3][:, 4] = 3 * arrays[3][:, 2] + 1
    cohort = load_cohort(series_cohort(tmp_path, arrays))
    assert cohort.has("timeseries").tolist() == [True, False, False, False, True]
    for reason, expected in zip(cohort.excluded["reason"], ["3 of 20 regions", "45 usable", "collinear"], strict=True):
        assert expected in reason


def volume_cohort(folder, images, descriptions=True):
    for number, (voxels, affine) in enumerate(images):
        nibabel.save(nibabel.Nifti1Image(voxels.astype("f4"), affine), folder / f"{number}.nii.gz")
    rows = {"participant_id": range(len(images)), "t1w": [f"{n}.nii.gz" for n in range(len(images))]}
    return write_cohort(folder, rows, descriptions and {"t1w": {"Preprocessed": True}})


def test_volumes_must_be_marked_as_preprocessed(tmp_path):
    with pytest.raises(InputError, match="Preprocessed"):
        load_cohort(volume_cohort(tmp_path, [(noise(1, 8, 8, 8)[0], np.eye(4))], descriptions=False))


def test_truncated_misplaced_and_four_dimensional_volumes_are_listed(tmp_path):
    good = noise(1, 8, 8, 8)[0], np.eye(4)
    table = volume_cohort(
        tmp_path, [good, good, good, (good[0], np.diag([3, 3, 3, 1])), (np.ones((8, 8, 8, 2)), np.eye(4))]
    )
    (tmp_path / "0.nii.gz").write_bytes((tmp_path / "0.nii.gz").read_bytes()[:900])
    with pytest.raises(InputError, match=r"(?s)3 problems.*cannot be read.*three dimensions.*most volumes cover"):
        load_cohort(table)


def test_a_frame_of_empty_cells_is_censored_not_deleted(tmp_path):
    FRAME.reindex(FRAME.index.where(FRAME.index != 9, -1)).to_csv(tmp_path / "s.csv", index=False)
    values = read_series(tmp_path / "s.csv").values
    assert len(values) == 60 and np.isnan(values).all(axis=1).nonzero()[0].tolist() == [9]


@pytest.mark.parametrize(
    ("shapes", "message"),
    [([(150, 116)] * 4 + [(150, 115)] * 2, "115 regions where"), ([(166, 200)] * 3, "series_layout")],
)
def test_a_cohort_is_never_transposed_on_a_guess(tmp_path, shapes, message):
    with pytest.raises(InputError, match=message):
        load_cohort(series_cohort(tmp_path, [noise(1, *shape)[0] for shape in shapes]))
