import nibabel
import numpy as np
import pytest
from nibabel.affines import apply_affine
from raw_scans import write_atlas
from scipy import ndimage

from neurocause.cohort.formats.atlas import read_atlas
from neurocause.cohort.formats.confounds import MOTION
from neurocause.cohort.formats.headers import FailedScan
from neurocause.cohort.formats.timing import Stated, Timing
from neurocause.files import write_json
from neurocause.imaging import motion
from neurocause.imaging.cleaning import clean, join_runs
from neurocause.imaging.quality import judge
from neurocause.imaging.raw_bold import correct_slice_timing, preprocess_raw_run
from neurocause.imaging.volume import Volume
from neurocause.scan_settings import Preprocessing
from neurocause.simulate import scanner


@pytest.fixture(scope="module")
def atlas(tmp_path_factory):
    return read_atlas(write_atlas(tmp_path_factory.mktemp("atlas")))


def test_signals_and_motion_are_recovered_from_a_simulated_run(tmp_path, atlas):
    random = np.random.default_rng(0)
    truth = ndimage.gaussian_filter1d(random.normal(size=(110, 16)), 0.7, axis=0)
    moved = scanner.head_motion(110, random)
    moved[:6] = 0
    moved[60:, 2] += 1
    run, sidecar = scanner.simulate_run(scanner.head_pose(random), truth, moved, scanner.area_labels(), random)
    nibabel.save(run, tmp_path / "run.nii")
    write_json(tmp_path / "run.json", sidecar)

    found = preprocess_raw_run(tmp_path / "run.nii", Stated(), None, atlas, True, Preprocessing())
    kept = np.isfinite(found.series).all(axis=1)
    assert len(kept) == 105 and not kept[55] and kept.sum() > 90
    matches = np.corrcoef(found.series[kept].T, truth[5:][kept].T)[:16, 16:]
    assert np.median(np.diag(matches)) > 0.9 and matches.argmax(axis=1).tolist() == list(range(16))
    assert np.abs(found.motion * np.repeat([1, 180 / np.pi], 3) - moved[5:]).max() < 0.3
    active = scanner.area_labels().onto(found.amplitude.voxels.shape, found.amplitude.affine, order=0) > 0
    quiet = ~active & (found.amplitude.voxels > 0)
    assert np.median(found.amplitude.voxels[active]) > 1.15 * np.median(found.amplitude.voxels[quiet])


def test_realignment_follows_a_shift_of_whole_voxels():
    blob = ndimage.gaussian_filter(np.pad(np.random.default_rng(0).random((14, 14, 14)) + 1, 8), 1).astype("f4")
    run = np.stack([blob, blob, 1.1 * np.roll(blob, 1, axis=0)])
    matrices = motion.realign(run, np.diag([-3.0, 3, 3, 1]))
    np.testing.assert_allclose(apply_affine(matrices[2], [-45, 45, 45]), [-48, 45, 45], atol=0.02)
    run[2] = 0
    with pytest.raises(FailedScan, match="blank"):
        motion.realign(run, np.diag([-3.0, 3, 3, 1]))


def test_principal_regressors_span_the_motion_that_is_kept_and_no_more():
    random, kept = np.random.default_rng(0), np.arange(100) != 50
    nod, moved = random.normal(size=100), random.normal(0, 0.001, (100, 6)) / np.repeat([1, 50], 3)
    moved += np.outer(nod, [0, 0, 0.2, 0.01, 0, 0]) + np.outer(~kept, [30, 0, 0, 0, 0, 0])
    [found] = motion.regressors(moved, kept, "principal").T
    assert abs(np.corrcoef(found[kept], nod[kept])[0, 1]) > 0.98
    assert np.linalg.matrix_rank(motion.regressors(moved, kept, 24)) == 24


def test_displacement_is_as_fmriprep_computes_it(shared):
    table = np.genfromtxt(next((shared / "formats").glob("*confounds_timeseries.tsv")), names=True, delimiter="\t")
    ours = motion.framewise_displacement(np.column_stack([table[name] for name in MOTION]))
    np.testing.assert_allclose(ours, table["framewise_displacement"], atol=1e-4)


def test_slices_are_shifted_to_the_middle_of_their_volume():
    starts, offsets = 2.0 * np.arange(60), np.array([0, 1, 0.5, 1.5])
    volumes = np.sin(0.4 * (starts[:, None] + offsets)).reshape(60, 1, 4, 1)
    correct_slice_timing(volumes, Timing(2.0, tuple(offsets), 1))
    assert np.abs(volumes[2:-2, 0, :, 0] - np.sin(0.4 * (starts[2:-2, None] + 0.75))).max() < 0.01


def test_a_filter_neither_spreads_a_censored_spike_nor_lets_confounds_back_in():
    seconds = 2.0 * np.arange(200)
    slow, fast, other = (np.sin(2 * np.pi * hertz * seconds) for hertz in (0.03, 0.2, 0.05))
    kept = np.arange(200) != 100
    values = slow + fast + other + 100 * ~kept
    cleaned = clean(values[:, None], (other + 3 * fast)[:, None], kept, 2.0, Preprocessing(low_pass_hz=0.1))[:, 0]
    assert np.isnan(cleaned).tolist() == (~kept).tolist()
    assert np.corrcoef(cleaned[kept][10:-10], slow[kept][10:-10])[0, 1] > 0.97


def test_joining_runs_makes_no_correlation_out_of_their_means_and_no_signal_out_of_a_flat_region():
    runs = np.random.default_rng(0).normal(size=(2, 200, 3)) + np.array([0, 500])[:, None, None]
    runs[1, :, 2] = 0.1
    joined = join_runs(list(runs))
    assert np.isnan(joined[200]).all() and np.isnan(joined[201:, 2]).all()
    assert abs(np.corrcoef(np.delete(joined, 200, axis=0)[:, :2].T)[0, 1]) < 0.15


def test_a_real_run_passes_quality_control(shared, tmp_path, atlas):
    voxels = nibabel.load(shared / "scans" / "filtered_func_data.nii.gz").get_fdata(dtype="f4")
    nibabel.save(nibabel.Nifti1Image(voxels, np.diag([-4, 4, 6, 1])), tmp_path / "run.nii")
    run = preprocess_raw_run(tmp_path / "run.nii", Stated(3), None, atlas, False, Preprocessing())
    assert not judge("bold", run.measures, Preprocessing(), 0.1).reason and np.median(run.coverage) > 0.95


@pytest.mark.parametrize(
    ("kind", "measures", "expected"),
    [
        ("t1w", {"slice_mm": 6, "fit": 0.1}, "too thick: 6.0 mm (max_slice_mm = 4)"),
        ("t1w", {"brain_ml": 500}, "too small"),
        ("t1w", {"brain_ml": 2600}, "too large"),
        ("t1w", {"fit": np.nan}, "poor registration"),
        ("bold", {"mean_fd": 0.1, "movement": 8}, "moved by 8.0"),
        ("bold", {"volumes": 49}, "49 volumes are left"),
        ("bold", {"regions_missing": 0.2}, "20% of regions"),
    ],
)
def test_a_measure_past_its_limit_gives_the_reason(kind, measures, expected):
    assert expected in judge(kind, measures, Preprocessing(), 0.1).reason


def test_a_gradient_is_per_millimetre_in_space_however_the_axes_are_stored():
    affine = np.array([[0, -2.0, 0, 5], [0, 0, 3, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
    ramp = Volume((apply_affine(affine, np.indices((4, 5, 6)).T) @ [1, 2, 3]).T, affine)
    np.testing.assert_allclose([each.voxels.mean() for each in ramp.gradient()], [1, 2, 3], rtol=1e-5)
