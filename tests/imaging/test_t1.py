import locale
from contextlib import ExitStack
from subprocess import CompletedProcess

import nibabel
import numpy as np
import pytest
import SimpleITK
from nibabel.affines import apply_affine
from nibabel.orientations import axcodes2ornt, io_orientation, ornt_transform
from nilearn import datasets, image
from raw_scans import made_atlas
from scipy import ndimage

from neurocause import InputError
from neurocause.cohort.formats.headers import FailedScan
from neurocause.imaging.brain import without_bias
from neurocause.imaging.dicom import as_image_file
from neurocause.imaging.quality import judge
from neurocause.imaging.t1 import preprocess_t1
from neurocause.imaging.template import T1_GRID, template
from neurocause.imaging.volume import Volume
from neurocause.scan_settings import Preprocessing
from neurocause.simulate import scanner

MARKER = np.array([-30.0, 10, 28])  # in the left frontal white matter
POSE = scanner.head_pose(np.random.default_rng(0))


@pytest.fixture(scope="module")
def head():
    """Simulated, with a dark ball at MARKER."""
    made = scanner.simulate_head(POSE, np.random.default_rng(0))
    voxels = np.asarray(made.dataobj).copy()
    places = apply_affine(np.linalg.inv(POSE) @ made.affine, np.indices(voxels.shape).T).T
    voxels[np.linalg.norm(places.T - MARKER, axis=-1).T < 9] //= 5
    return nibabel.Nifti1Image(voxels, made.affine)


@pytest.fixture(scope="module")
def aligned(head, tmp_path_factory):
    nibabel.save(head, path := tmp_path_factory.mktemp("t1") / "head.nii.gz")
    return preprocess_t1(path, warp=False)


def stored_as(head, axes):
    return head.as_reoriented(ornt_transform(io_orientation(head.affine), axcodes2ornt(axes)))


def write_dicom(head, folder, series=1, volumes=1, echo=1, description="t1"):
    """By ITK, which does its own conversion to DICOM's left-posterior-superior space."""
    folder.mkdir(exist_ok=True)
    nibabel.save(head, folder.parent / "for_itk.nii")
    volume = SimpleITK.ReadImage(folder.parent / "for_itk.nii")
    before = locale.setlocale(locale.LC_ALL)
    writer = SimpleITK.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for number in range(volumes * volume.GetDepth()):
        time, depth = divmod(number, volume.GetDepth())
        plane = volume[:, :, depth] + time
        for tag, value in {
            "0008|0020": "20200101",
            "0008|0030": "120000",
            "0008|0060": "MR",
            "0008|103e": description,
            "0018|0080": 3000,
            "0018|0081": 2 * echo,
            "0018|0086": echo,
            "0020|000d": "1.2.826.0.1.3680043.2.1125.1",
            "0020|000e": f"1.2.826.0.1.3680043.2.1125.1.{series}",
            "0020|0011": series,
            "0020|0013": number + 1 + 1000 * (echo - 1),
            "0020|0032": "\\".join(f"{x:.4f}" for x in volume.TransformIndexToPhysicalPoint((0, 0, depth))),
            "0020|0037": "\\".join(map(str, np.reshape(volume.GetDirection(), (3, 3)).T[:2].ravel())),
        }.items():
            plane.SetMetaData(tag, str(value))
        writer.SetFileName(str(folder / f"{series}-{number + 1000 * (echo - 1)}.dcm"))
        writer.Execute(plane)
    locale.setlocale(locale.LC_ALL, before)  # the writer changes it for the whole process
    return folder


def write_analyze(head, path):
    """Sagittal, as OASIS stores its scans, with nothing in the header that says so."""
    nibabel.save(nibabel.AnalyzeImage(np.asarray(stored_as(head, "ASL").dataobj), np.diag([3, 3, 3, 1])), path)


def reason(t1):
    return judge("t1w", t1.measures, Preprocessing(), 0.1).reason


def test_a_head_is_put_where_it_came_from_and_loses_its_skull(aligned):
    points = template().brain.points()
    assert np.linalg.norm(apply_affine(aligned.to_scan, points) - apply_affine(POSE, points), axis=1).mean() < 1.5
    scalp = Volume(aligned.brain, T1_GRID.affine).at(np.array([[-82.0, -30, 10], [0, 82, 10], [0, -30, 92]]))
    assert not scalp.any() and np.median(aligned.brain[aligned.brain > 0]) == pytest.approx(1)
    assert not reason(aligned)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("pir.nii", lambda head, path: nibabel.save(stored_as(head, "PIR"), path)),
        ("lia.mgz", lambda head, path: nibabel.save(nibabel.MGHImage.from_image(stored_as(head, "LIA")), path)),
        ("asl.img", write_analyze),
        ("-x $(a folder); %n", write_dicom),
    ],
)
def test_left_stays_left_in_every_format_and_axis_order(head, aligned, tmp_path, name, write):
    write(head, tmp_path / name)
    with as_image_file(tmp_path / name, 3, tmp_path) as file:
        t1 = preprocess_t1(file, name.endswith(".img"), atlas := made_atlas())
    left, right = Volume(t1.brain, T1_GRID.affine).at(np.array([MARKER, MARKER * (-1, 1, 1)]))
    assert left < 0.4 and right > 0.9
    assert np.corrcoef(t1.brain.ravel(), aligned.brain.ravel())[0, 1] > 0.98
    assert bool(t1.notes) == name.endswith(".img")
    if t1.anatomy:  # the head was turned upright, and its labels must be turned back
        labels = t1.anatomy.labels.voxels == 1 + atlas.names.index("hippocampus_left")
        upright = stored_as(head, "ASL")
        assert labels.shape == upright.shape
        place = apply_affine(np.linalg.inv(POSE) @ upright.affine, np.argwhere(labels).mean(axis=0))
        np.testing.assert_allclose(place, [-27, -20, -15], atol=4)


def test_a_head_whose_header_turns_it_over_is_not_accepted(head, tmp_path):
    nibabel.save(nibabel.Nifti1Image(head.dataobj, np.diag([1, 1, -1, 1]) @ head.affine), tmp_path / "t.nii")
    assert "poor registration" in reason(preprocess_t1(tmp_path / "t.nii", warp=False))


@pytest.mark.parametrize("padding", [0, 20])
def test_a_brain_that_is_cut_off_is_not_accepted(head, tmp_path, padding):
    voxels = np.pad(head.dataobj[:, :, :44], [(0, 0), (0, 0), (0, padding)])
    nibabel.save(nibabel.Nifti1Image(voxels, head.affine), tmp_path / "t.nii")
    assert "cut off" in reason(preprocess_t1(tmp_path / "t.nii", warp=False))


def test_shading_is_evened_out():
    mni = template()
    even = (mni.t1.voxels * mni.brain.voxels).astype(np.float32)
    slope = np.linspace(0.6, 1.4, len(even), dtype=np.float32)[:, None, None]

    def right_over_left(voxels):
        return voxels[55:].sum() / voxels[:44].sum()

    assert right_over_left(even * slope) > 1.25
    assert right_over_left(without_bias(mni.t1.holding(even * slope)).voxels) == pytest.approx(1, abs=0.06)


def test_a_dicom_folder_must_hold_one_whole_series(head, tmp_path):
    small = head.slicer[24:40, 24:40, 30:40]
    gap, two = write_dicom(small, tmp_path / "gap"), write_dicom(small, write_dicom(small, tmp_path / "two"), series=2)
    (gap / "1-4.dcm").unlink()
    (tmp_path / "text").mkdir()
    (tmp_path / "text" / "a.dcm").write_text("not an image")
    for folder, message in [(gap, "slices are missing"), (two, "2 series"), (tmp_path / "text", "no DICOM image")]:
        with pytest.raises(FailedScan, match=message), as_image_file(folder, 3, tmp_path):
            pass


def test_a_multi_echo_t1_is_the_scanners_combination_or_the_root_mean_square(head, tmp_path):
    small = head.slicer[24:40, 24:40, 30:40]
    voxels, folder = np.asarray(small.dataobj), tmp_path / "scan"

    def converted_mean():
        with as_image_file(folder, 3, tmp_path) as file:
            return nibabel.load(file).get_fdata().mean() / voxels.mean()

    for echo, gain in ((1, 7), (2, 1)):
        write_dicom(nibabel.Nifti1Image(voxels * gain, small.affine), folder, echo=echo)
    assert converted_mean() == pytest.approx(5)
    write_dicom(nibabel.Nifti1Image(voxels * 3, small.affine), folder, series=2, description="t1 RMS")
    assert converted_mean() == pytest.approx(3)


@pytest.mark.parametrize("kind", ["whole head", "masked", "standardised"])
def test_a_signed_image_keeps_its_brain(head, aligned, tmp_path, kind):
    voxels = head.get_fdata(dtype="f4")
    signed = (voxels - voxels.mean()) / voxels.std() if kind == "standardised" else voxels / voxels.max() - 0.5
    if kind == "masked":
        signed *= ndimage.binary_fill_holes(voxels > 0.2 * voxels.max())
    nibabel.save(nibabel.Nifti1Image(signed, head.affine), tmp_path / "t.nii")
    t1 = preprocess_t1(tmp_path / "t.nii", warp=False)
    assert t1.measures["brain_ml"] == pytest.approx(aligned.measures["brain_ml"], rel=0.01)
    assert np.corrcoef(t1.brain.ravel(), aligned.brain.ravel())[0, 1] > 0.99


def test_a_crash_on_windows_is_the_scans_fault(head, tmp_path, monkeypatch):
    folder = write_dicom(head.slicer[24:40, 24:40, 30:40], tmp_path / "scan")
    monkeypatch.setattr("subprocess.run", lambda command, **_: CompletedProcess(command, 0xC0000005, "", ""))
    with pytest.raises(FailedScan, match="crashed"), as_image_file(folder, 3, tmp_path):
        pass


def test_a_full_disk_or_a_killed_converter_is_not_blamed_on_the_scan(head, tmp_path, monkeypatch):
    resource = pytest.importorskip("resource")
    folder = write_dicom(head.slicer[8:56, 8:56, 30:40], tmp_path / "scan")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"), ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
        stack.enter_context(as_image_file(folder, 3, tmp_path))

    (doomed := tmp_path / "doomed").touch(0o700)
    monkeypatch.setattr("dcm2niix.bin", doomed)
    for end in ("kill -KILL $$", "kill -USR1 $$", "exit 6", "exit 127"):
        doomed.write_text(f"#!/bin/sh\n{end}")
        with pytest.raises(InputError, match="stopped or could not work"), as_image_file(folder, 3, tmp_path):
            pass


def test_a_dicom_run_comes_out_in_order_with_its_repetition_time(head, tmp_path):
    with as_image_file(write_dicom(head.slicer[24:40, 24:40, 30:40], tmp_path / "run", volumes=6), 4, tmp_path) as file:
        means = nibabel.load(file).get_fdata().mean(axis=(0, 1, 2))
        assert '"RepetitionTime": 3' in file.with_suffix(".json").read_text()
    np.testing.assert_allclose(means - means[0], range(6), atol=1e-6)


def test_a_real_head_overlaps_the_template(shared):
    t1 = preprocess_t1(shared / "scans" / "uts01_T1w.nii.gz", warp=False)
    mask = datasets.load_mni152_brain_mask(resolution=2)
    found = nibabel.Nifti1Image((t1.brain > 0).astype("u1"), T1_GRID.affine)
    ours, theirs = image.resample_to_img(found, mask, "nearest").get_fdata(), mask.get_fdata()
    assert 2 * (ours * theirs).sum() / (ours.sum() + theirs.sum()) > 0.93 and not reason(t1)
