import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import apply_affine
from raw_scans import made_atlas
from scipy import ndimage
from stand_in_gpu import stand_in_gpus

from neurocause import InputError
from neurocause.cohort.formats import anatomy_atlas
from neurocause.cohort.formats.anatomy_atlas import fetch_cerebra, read_anatomy_atlas
from neurocause.cohort.formats.headers import FailedScan
from neurocause.imaging import warp
from neurocause.imaging.carpet import temporal_snr
from neurocause.imaging.intracranial import cranium_of
from neurocause.imaging.lattice import indices, jacobian_determinant, smoothed
from neurocause.imaging.morphometry import measure_anatomy
from neurocause.imaging.quality import judge
from neurocause.imaging.regions import require_in_place
from neurocause.imaging.sharpness import with_usual_sharpness
from neurocause.imaging.t1 import preprocess_t1
from neurocause.imaging.template import BOLD_GRID, fine_template, template
from neurocause.imaging.tissues import LEVELS, tissue_fractions
from neurocause.imaging.volume import Volume, shift
from neurocause.scan_settings import Preprocessing

CPU, SIZE = torch.device("cpu"), 0.9
VENTRICLES = np.array([0.0, -10, 18])


def brain_with(displaced=lambda points: points):
    """The template at 3 mm and 90% of its size. `displaced` gives the place in the template of each point."""
    mni = template()
    affine = mni.t1.affine @ np.diag([3 / 2 / SIZE] * 3 + [1])
    shape = tuple(int(size * SIZE / 1.5) for size in mni.t1.voxels.shape)
    points = displaced(apply_affine(affine, np.indices(shape).reshape(3, -1).T))
    voxels = mni.t1.holding(mni.t1.voxels * mni.brain.voxels).at(points).reshape(shape)
    return Volume(np.where(voxels > 0.15, 500 * voxels, 0), np.diag([SIZE] * 3 + [1]) @ affine)


def measured(brain, device=CPU):
    return measure_anatomy(brain, brain, np.diag([SIZE] * 3 + [1]), made_atlas(), device)


def bulging(points):
    """Around the ventricles, everything is a quarter longer along each axis."""
    offsets = points - VENTRICLES
    return points - 0.2 * offsets * np.exp(-((np.linalg.norm(offsets, axis=1, keepdims=True) / 50) ** 4))


@pytest.fixture(scope="module")
def plain():
    return measured(brain_with())


def test_a_swelling_is_measured_and_the_warp_undoes_it_without_folding(plain):
    swollen, inside = measured(brain_with(bulging)), template().ventricles
    points = apply_affine(inside.affine, np.indices(inside.voxels.shape).reshape(3, -1).T)
    truth = inside.holding(inside.voxels.astype("f4")).at(bulging(points)).sum() / inside.voxels.sum()
    assert swollen.volumes["lateral_ventricle_left_ml"] / plain.volumes["lateral_ventricle_left_ml"] == pytest.approx(
        truth, rel=0.15
    )
    assert swollen.measures["least_jacobian"] > 0 and swollen.measures["warp_fit"] > 0.9
    points = inside.points()
    found = points + np.column_stack([Volume(each, BOLD_GRID.affine).at(points) for each in swollen.offsets])
    errors = [np.linalg.norm(bulging(each) - points, axis=1).mean() for each in (found, points)]
    assert errors[0] < errors[1] / 2


def test_volumes_are_the_persons_own_and_the_map_keeps_their_sum(plain):
    whole = template().brain
    assert plain.volumes["grey_ml"] + plain.volumes["white_ml"] == pytest.approx(
        0.91 * SIZE**3 * whole.voxels.sum() * whole.voxel_ml, rel=0.06
    )
    assert plain.grey.sum() * 0.008 == pytest.approx(plain.volumes["grey_ml"], rel=1e-3) and not plain.has_skull


def test_a_scan_without_a_t1s_contrast_fails():
    brain = brain_with()
    with pytest.raises(FailedScan, match="contrast"):
        measured(brain.holding(np.where(brain.voxels > 0, 600 - brain.voxels, 0)))


@pytest.mark.parametrize("measures", [{"warp_fit": 0.5}, {"warp_fit": np.nan}, {"least_jacobian": -0.1}])
def test_a_failed_warp_is_excluded(measures):
    assert "the warp failed" in judge("t1w", measures, Preprocessing(), 0.1).reason


def test_it_runs_on_a_gpu_as_on_the_cpu(monkeypatch):
    monkeypatch.setattr(warp, "_WHOLE_BRAIN", (warp.Stage(8, 2, 1, 0.5), warp.Stage(4, 2, 1, 0.5)))
    monkeypatch.setattr(warp, "_TEMPORAL", warp.Stage(3, 2, 1, 0.5))
    monkeypatch.setattr(warp, "_INVERSE_STEPS", 1)
    with stand_in_gpus():
        on_gpu = measured(brain_with(), torch.device("cuda:1"))
    assert on_gpu.volumes == pytest.approx(measured(brain_with()).volumes)


@pytest.mark.parametrize("fluid", [0.05, 0.25], ids=["as dark as bone", "brighter"])
def test_the_cranium_does_not_shrink_with_the_brain(fluid):
    affine = np.diag([1.5, 1.5, 1.5, 1]) @ shift([-55] * 3)
    radii = np.linalg.norm(apply_affine(affine, np.indices((111,) * 3).T), axis=-1)
    for brain_radius in (58, 54):
        layers = np.digitize(radii, [brain_radius, 60, 64.5, 70])
        head = Volume(ndimage.gaussian_filter(np.array([0.7, fluid, 0.05, 1, 0], "f4")[layers], 0.5), affine)
        cranium, has_skull = cranium_of(head, head.holding(layers == 0), fluid, 1)
        assert has_skull and cranium.voxels.sum() * cranium.voxel_ml == pytest.approx(4 / 3 * np.pi * 6**3, rel=0.03)


@given(st.floats(0.1, 0.95), st.lists(st.floats(0.05, 1), min_size=3, max_size=3))
def test_fractions_add_up_and_explain_the_intensity(value, prior):
    fractions = tissue_fractions(torch.tensor([value]), torch.tensor(prior)[:, None] / sum(prior))[:, 0].numpy()
    assert fractions.sum() == pytest.approx(1) and fractions @ LEVELS == pytest.approx(value, abs=0.02)


def test_the_rim_of_a_ventricle_is_not_grey_matter():
    rim, cortex = tissue_fractions(torch.tensor([0.6, 0.6]), torch.tensor([[0.5, 0.05], [0, 0.9], [0.5, 0.05]])).T
    np.testing.assert_allclose(rim, [0.4, 0, 0.6], atol=0.02)
    assert cortex[1] > 0.97


def test_the_jacobian_of_a_linear_map_is_its_determinant():
    matrix = torch.tensor(np.random.default_rng(0).normal(0, 0.4, (3, 3)), dtype=torch.float32)
    displacement = torch.einsum("ij,jxyz->ixyz", matrix, indices(torch.empty(4, 5, 6)))
    np.testing.assert_allclose(jacobian_determinant(displacement), np.linalg.det(np.eye(3) + matrix.numpy()), rtol=1e-4)


def test_tsnr_is_the_mean_over_the_noise_whatever_the_drift():
    voxels = np.random.default_rng(0).normal(1000, 20, (200, 300)) + np.linspace(-50, 50, 200)[:, None]
    assert temporal_snr(voxels) == pytest.approx(50, rel=0.02)


def test_a_traced_hippocampus_is_found(shared):
    atlas = read_anatomy_atlas(shared / "cerebra" / "cerebra.nii.gz")
    labels = preprocess_t1(shared / "traced" / "1128_brain.nii.gz", True, atlas, "cpu").anatomy.labels.voxels
    traced = nibabel.load(shared / "traced" / "1128_labels.nii.gz").get_fdata()
    for name, code in {"hippocampus_left": 48, "hippocampus_right": 47, "lateral_ventricle_left": 52}.items():
        ours, theirs = labels == 1 + atlas.names.index(name), traced == code
        assert 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()) > 0.72
    assert np.isin(traced[labels == 1 + atlas.names.index("hippocampus_left")], [49, 50]).mean() < 0.05


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setenv("NILEARN_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(anatomy_atlas, "CEREBRA_URL", (tmp_path / "hosted").as_uri())
    return tmp_path / "hosted"


def test_cerebra_is_fetched_once_and_named_as_its_table_names_it(shared, host):
    shutil.copyfile(shared / "cerebra" / "cerebra.nii.gz", host)
    fetched = fetch_cerebra()
    host.unlink()
    assert fetched == fetch_cerebra() == read_anatomy_atlas(shared / "cerebra" / "cerebra.nii.gz")


def test_a_page_in_place_of_the_atlas_is_not_kept(host, tmp_path):
    host.write_text("<html>Access denied</html>")
    assert fetch_cerebra() is None and not list((tmp_path / "data").rglob("*.gz"))


def test_names_become_columns(tmp_path):
    nibabel.save(made_atlas().image(), tmp_path / "a.nii")
    table = pd.DataFrame({"index": made_atlas().codes, "name": ["Hippocampus_L", "ctx-rh-insula", "CSF", "3rd Vent"]})
    table.to_csv(tmp_path / "a.csv", index=False)
    expected = ["hippocampus_left", "insula_right", "region_csf", "region_3rd_vent"]
    assert read_anatomy_atlas(tmp_path / "a.nii").names == expected
    table.replace("CSF", "Left hippocampus").to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match="hippocampus_left"):
        read_anatomy_atlas(tmp_path / "a.nii")


@pytest.mark.parametrize("moved", [shift([0, 18, -18]), np.diag([-1, 1, 1, 1])], ids=["shifted", "mirrored"])
def test_an_atlas_in_another_place_is_refused(moved):
    require_in_place(atlas := made_atlas())
    with pytest.raises(InputError, match="does not fit"):
        require_in_place(replace(atlas, affine=moved @ atlas.affine))


def test_a_blurred_brain_is_brought_back_to_the_same_sharpness_on_any_device():
    sharp = torch.from_numpy(fine_template().voxels[60:130, 80:150, 60:120].clip(min=0.01))[None]
    blurred = smoothed(sharp, 0.7)
    one, other = (with_usual_sharpness(each)[0, 10:-10, 10:-10, 10:-10] for each in (sharp, blurred))
    assert (one - other).std() < 0.6 * (sharp - blurred)[0, 10:-10, 10:-10, 10:-10].std()
    with stand_in_gpus():
        assert with_usual_sharpness(blurred.to("cuda")).device.type == "cuda"
