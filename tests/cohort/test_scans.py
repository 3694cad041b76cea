import errno
import gzip
import json
import tracemalloc

import nibabel
import numpy as np
import pandas as pd
import pytest
import scipy.io
from making import series_cohort, write_cohort

from neurocause import InputError, Settings, load_cohort
from neurocause.cohort.formats.series import read_series
from neurocause.cohort.formats.timing import Stated, Timing, read_timing
from neurocause.cohort.raw import RawScan
from neurocause.scan_settings import Preprocessing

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


def test_volumes_that_are_not_marked_as_preprocessed_wait_with_their_voxels_unread(tmp_path):
    table = volume_cohort(tmp_path, [(noise(1, 32, 32, 32)[0], np.eye(4))], descriptions=False)
    (tmp_path / "0.nii.gz").write_bytes((tmp_path / "0.nii.gz").read_bytes()[:20_000])
    cohort = load_cohort(table)
    assert cohort.rows["t1w"].iloc[0] == RawScan((tmp_path / "0.nii.gz",))
    assert "Awaiting preprocessing" in cohort.remarks[0]


def test_truncated_misplaced_and_four_dimensional_volumes_are_listed(tmp_path):
    good = noise(1, 8, 8, 8)[0], np.eye(4)
    table = volume_cohort(
        tmp_path, [good, good, good, (good[0], np.diag([3, 3, 3, 1])), (np.ones((8, 8, 8, 2)), np.eye(4))]
    )
    (tmp_path / "0.nii.gz").write_bytes((tmp_path / "0.nii.gz").read_bytes()[:900])
    with pytest.raises(InputError, match=r"(?s)3 problems.*cannot be read.*three dimensions.*most volumes cover"):
        load_cohort(table)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_preprocessed_volume_needs_known_sides_too(tmp_path, mirrored):
    image = nibabel.Nifti1Image(np.random.default_rng(0).random((8, 8, 8)), np.eye(4) if mirrored else None)
    if mirrored:
        image.header.set_qform(np.diag([-1, 1, 1, 1]), 1)
    nibabel.save(image, tmp_path / "a.nii")
    with pytest.raises(InputError, match="left and right"):
        load_cohort(write_cohort(tmp_path, {"participant_id": ["a"], "t1w": "a.nii"}, {"t1w": {"Preprocessed": True}}))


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


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def header_only(path, shape):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    header.set_sform(np.eye(4), 1)
    path.write_bytes(gzip.compress(header.binaryblock + bytes(2000)))


@pytest.mark.parametrize(
    ("column", "name", "write", "preprocessed"),
    [
        ("t1w", "s.nii.gz", lambda p: header_only(p, (4000, 4000, 4000)), True),
        ("t1w", "s.nii.gz", lambda p: header_only(p, (4000, 4000, 4000)), False),
        ("bold", "s.nii.gz", lambda p: header_only(p, (200, 200, 200, 9000)), False),
        ("timeseries", "s.npy", lambda p: np.lib.format.open_memmap(p, "w+", "i1", (9000, 9000)), False),
        (
            "timeseries",
            "s.mat",
            lambda p: scipy.io.savemat(p, {"x": np.ones((4000, 4000), "i1")}, do_compression=True),
            False,
        ),
        ("timeseries", "s.csv", lambda p: p.write_text(("1," * 3000 + "1\n") * 3000), False),
        ("timeseries", "s.txt", lambda p: p.write_text("1 2 3\n" * 2_000_000), False),
    ],
)
def test_what_is_too_large_is_refused_without_being_read(tmp_path, column, name, write, preprocessed):
    write(tmp_path / name)
    table = write_cohort(tmp_path, {"participant_id": ["a"], column: [name]}, {column: {"Preprocessed": preprocessed}})

    def load():
        with pytest.raises(InputError, match=rf"row 2, column {column}.*limit"):
            load_cohort(table)

    # scipy unpacks a block of a compressed .mat file to find its header; the numbers would take 128 MB.
    assert peak_bytes(load) < (60e6 if name == "s.mat" else 8e6)


def test_a_cell_array_that_unpacks_past_the_limit_is_refused_without_being_read(tmp_path, monkeypatch):
    cells = np.empty(3, dtype=object)
    cells[:] = [np.ones((40_000, 1))] * 3
    scipy.io.savemat(
        tmp_path / "s.mat", {"names": np.array([*"abc"], dtype=object), "data": cells}, do_compression=True
    )
    assert read_series(tmp_path / "s.mat").values.shape == (40_000, 3)
    monkeypatch.setattr("neurocause.cohort.formats.series.MAX_BYTES", 900_000)
    monkeypatch.delattr(scipy.io, "loadmat")
    with pytest.raises(InputError, match="larger than the limit"):
        read_series(tmp_path / "s.mat")


@pytest.mark.parametrize("code", [errno.EIO, errno.ESTALE, errno.EACCES, errno.ETIMEDOUT, errno.ENOTCONN])
@pytest.mark.parametrize(("name", "unreadable"), [("run.nii", "run.nii"), ("run.img", "run.hdr")])
def test_a_failing_file_system_is_an_error_and_no_exclusion(tmp_path, monkeypatch, code, name, unreadable):
    table, works = write_cohort(tmp_path, {"participant_id": ["a"], "bold": [save_run(tmp_path / name).name]}), open

    def failing(file, *arguments, **options):
        if str(file).endswith(unreadable):
            raise OSError(code, "no answer")
        return works(file, *arguments, **options)

    for opener in ("builtins.open", "io.open"):
        monkeypatch.setattr(opener, failing)
    with pytest.raises(InputError, match=r"cannot be opened \(no answer"):
        load_cohort(table)


def test_screening_keeps_no_series_in_memory(tmp_path):
    table = series_cohort(tmp_path, noise(60, 1000, 50))
    assert peak_bytes(lambda: load_cohort(table)) < 60 * 1000 * 50 * 8 / 4


def save_run(path, shape=(8, 8, 8, 60), step=2.0, unit="sec", affine=None):
    image = nibabel.Nifti1Image(np.zeros(shape, "i2"), np.eye(4) if affine is None else affine)
    image.header.set_xyzt_units("mm", unit)
    image.header["pixdim"][4] = step
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(image, path)
    return path


def test_every_run_with_a_doubtful_header_is_named_at_once(tmp_path):
    save_run(tmp_path / "ms.nii", step=2000)
    save_run(tmp_path / "none.nii", step=1, unit="unknown")
    save_run(tmp_path / "fine.nii", step=2000, unit="msec")
    nibabel.save(nibabel.Nifti1Image(np.zeros((8, 8, 8, 60), "i2"), None), tmp_path / "lost.nii")
    mirrored = nibabel.load(save_run(tmp_path / "m.nii"))
    mirrored.header.set_qform(np.diag([-1, 1, 1, 1]), 1)
    nibabel.save(mirrored, tmp_path / "mirrored.nii")
    save_run(tmp_path / "sub-1_space-T1w_desc-preproc_bold.nii")
    expected = {
        "ms.nii": "may be in milliseconds",
        "none.nii": "not recorded",
        "lost.nii": "no affine",
        "mirrored.nii": "disagree about left and right",
        "gone.nii": "no such file",
        "sub-1_space-T1w_desc-preproc_bold.nii": "not in adult MNI space",
    }
    rows = {"participant_id": range(7), "bold": [*expected, "fine.nii"], "tr": [None] * 6 + [2000]}
    with pytest.raises(InputError) as raised:
        load_cohort(write_cohort(tmp_path, rows))
    *files, cell = raised.value.problems
    assert "row 8, column tr" in cell
    for problem, (name, text) in zip(files, expected.items(), strict=True):
        assert name in problem and text in problem


def test_scans_of_the_wrong_shape_or_length_are_excluded_without_their_names(tmp_path):
    for name, shape in {"good": (8, 8, 8, 60), "flat": (8, 8, 8), "short": (8, 8, 8, 54), "cut": (8, 8, 8, 60)}.items():
        save_run(tmp_path / f"{name}.nii", shape)
    (tmp_path / "cut.nii").write_bytes((tmp_path / "cut.nii").read_bytes()[:5000])
    cells = ["flat.nii", "short.nii", "cut.nii", "cut.nii|good.nii"]
    cohort = load_cohort(write_cohort(tmp_path, {"participant_id": list("abcd"), "bold": cells}))
    assert cohort.has("timeseries").tolist() == [False, False, False, True]
    for reason, expected in zip(
        cohort.excluded["reason"], ["wrong dimensions", "55 are needed", "truncated"], strict=True
    ):
        assert expected in reason and ".nii" not in reason


def test_sidecars_are_inherited_from_higher_levels(tmp_path):
    run = save_run(tmp_path / "sub-1/ses-a/func/sub-1_ses-a_task-rest_run-1_bold.nii.gz", step=1)
    times = [n / 4 for n in range(8)]
    for name, content in {
        "task-rest_bold.json": {"RepetitionTime": 3, "SliceTiming": times},
        "task-other_bold.json": {"SliceTiming": [0] * 8},
        "sub-1/sub-1_task-rest_bold.json": {"RepetitionTime": 2.5},
        "sub-1/ses-a/func/sub-1_ses-a_task-rest_run-1_bold.json": {"SliceEncodingDirection": "j-"},
        "sub-1/ses-a/func/sub-1_ses-a_task-rest_run-2_bold.json": {"RepetitionTime": 9},
    }.items():
        (tmp_path / name).write_text(json.dumps(content))
    assert read_timing(run, nibabel.load(run), Stated(), True, Preprocessing()) == Timing(2.5, tuple(times[::-1]), 1)
    with pytest.raises(InputError, match="column tr has 2"):
        read_timing(run, nibabel.load(run), Stated(2), True, Preprocessing())
    (tmp_path / "task-rest_bold.json").write_text(json.dumps({"SliceTiming": [1000 * time for time in times]}))
    with pytest.raises(InputError, match="8 times, in seconds"):
        read_timing(run, nibabel.load(run), Stated(), True, Preprocessing())


def test_a_scan_that_misses_the_atlas_is_an_error(tmp_path):
    save_run(tmp_path / "far.nii", affine=nibabel.affines.from_matvec(20 * np.eye(3), [300, 0, 0]))
    table = write_cohort(tmp_path, {"participant_id": ["a"], "bold": ["far.nii"]}, {"bold": {"Preprocessed": True}})
    with pytest.raises(InputError, match=r"far\.nii.*does not overlap the atlas"):
        load_cohort(table)


def test_a_bad_cell_does_not_turn_the_first_time_point_into_a_header(tmp_path):
    rows = np.random.default_rng(0).normal(size=(60, 4)).round(4).astype(str).tolist()
    rows[0][2] = "O.25"
    (tmp_path / "s.csv").write_text("\n".join(map(",".join, rows)))
    with pytest.raises(InputError, match="line 1 is not all numbers"):
        read_series(tmp_path / "s.csv")
