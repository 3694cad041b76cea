import nibabel
import numpy as np
import pandas as pd
import pytest
from making import changed, read, series_cohort, write_cohort
from nilearn.datasets import load_mni152_template
from nilearn.mass_univariate import permuted_ols

from neurocause import evaluate
from neurocause.cohort.formats.volumes import FieldOfView
from neurocause.explain import connections, maps
from neurocause.explain.embedding import held_out_features
from neurocause.imaging.grid import Grid
from neurocause.imaging.volume import Volume
from neurocause.models.mediad.classifier import MediAD
from neurocause.models.visits import Visits
from neurocause.simulate import Atrophy, t1
from neurocause.statistics.design import Design

LABELS = np.arange(80) % 2


def p_values(networks, covariates=None, seed=0):
    return connections.corrected_p_values(networks, Design(np.arange(len(networks)) % 2, covariates), seed)


def test_corrected_p_values_agree_with_nilearn_and_allow_for_covariates():
    """nilearn takes the variances to be equal, so the two agree only in a large sample."""
    random, labels = np.random.default_rng(0), np.arange(800) % 2
    age, networks = random.normal(1.5 * labels), random.normal(size=(800, 5, 5))
    networks[:, 0, 1] += 0.4 * labels
    networks[:, 0, 2] += 2 * age
    networks += networks.mT
    found = p_values(networks, age)
    edges = networks[:, *np.triu_indices(5, 1)]
    expected = permuted_ols(labels[:, None] * 1.0, edges, age[:, None], n_perm=2000, random_state=0)["logp_max_t"]
    np.testing.assert_allclose(found, 10 ** -expected[0], atol=0.1)
    assert p_values(networks)[1] < 0.05 < found[1]


def test_noise_seldom_has_a_significant_connection(monkeypatch):
    monkeypatch.setattr(connections, "PERMUTATIONS", 99)
    noise = np.random.default_rng(0).normal(size=(100, 80, 6, 6))
    assert 0 < sum(p_values(each, seed=seed).min() <= 0.05 for seed, each in enumerate(noise)) <= 10


@pytest.mark.parametrize("model", ["granger+svm", "granger+hgnn", "granger+rf"])
def test_planted_connections_come_first_with_their_direction(tmp_path, quick, model):
    series = np.random.default_rng(0).normal(size=(40, 200, 8))
    for source, target in [(5, 1), (2, 6)]:
        series[:, 1:, target] += (0.3 + 0.4 * LABELS[:40, None]) * series[:, :-1, source]
    table = series_cohort(tmp_path, series, diagnosis=np.array(["CN", "AD"])[LABELS[:40]])
    settings = changed(quick, explain=True, estimators={"hgnn": {"inner_folds": 2}, "rf": {"trees": 50}})
    found = evaluate(table, models=model, settings=settings).explanations
    top = found["connections"][:2]
    assert set(top["source"] + top["target"]) == {"region_6region_2", "region_3region_7"}
    assert top["arrow"].all() and (top["stability"] == 1).all() and (top["mean_AD"] > top["mean_CN"]).all()
    assert (found["connections"]["p_corrected"] <= 0.05).tolist()[:4] == [True, True, False, False]
    if "pooling" in found:
        assert found["pooling"].filter(like="kept").sum().tolist() == pytest.approx([4, 2, 1])


def test_the_map_finds_the_atrophy_until_the_weights_are_random():
    random, grid = np.random.default_rng(0), Grid(FieldOfView((0, 0, 0), (96, 96, 96)), (16, 16, 16))
    volumes, planted = random.normal(0.9, 0.1, size=(80, 16, 16, 16)), np.zeros(grid.shape, dtype=bool)
    planted[2:6, 8:14, 4:8] = True
    volumes[:, planted] -= 0.2 * LABELS[:, None]
    visits = Visits(pd.DataFrame(index=range(80)), volumes=volumes)
    model = MediAD(inner_folds=2, epochs=3).fit(visits, LABELS)

    def concentration():
        slope = model.attribute(visits[:8], np.array([-1.0, 1]))["volumes"].slope
        importance = maps.importance_map(slope[None, None], np.ones(grid.shape), grid)
        return maps.by_region(importance, importance, np.ones(grid.shape), 1 + planted, ["rest", "planted"]).set_index(
            "region"
        )["importance"]

    assert concentration()["planted"] > 3 * concentration()["rest"]
    for weights in [*(each for member in model.members_ for each in member.values()), model.paths_[0].coef_]:
        weights[...] = random.normal(0, weights.std(), weights.shape) if weights.size > 16 else weights
    assert concentration()["planted"] < 1.4 * concentration()["rest"]


def test_the_written_map_lies_in_the_scans_space(quick, tmp_path_factory, tmp_path):
    folder, random = tmp_path_factory.mktemp("cohort"), np.random.default_rng(0)
    for row in range(24):
        image = nibabel.Nifti1Image(t1.simulate_t1(Atrophy(hippocampi=1 - 0.6 * LABELS[row]), random), t1.AFFINE)
        nibabel.save(image.slicer[8:44, 25:38, 15:23], folder / f"{row}.nii")
    rows = {"participant_id": range(24), "diagnosis": LABELS[:24], "t1w": [f"{row}.nii" for row in range(24)]}
    table = write_cohort(folder, rows, {"t1w": {"Preprocessed": True}})
    evaluate(table, tmp_path, models="voxels", settings=changed(quick, explain=True))
    image = nibabel.load(tmp_path / "explanations" / "attribution.nii.gz")
    peak = nibabel.affines.apply_affine(image.affine, np.unravel_index(image.get_fdata().argmax(), image.shape))
    assert Volume(t1.medial_temporal_mask(), t1.AFFINE).at(peak[None])[0] > 0
    np.testing.assert_allclose(read(tmp_path / "explanations" / "peaks.tsv").iloc[0, :3], peak, atol=0.1)


def test_folds_with_axes_of_their_own_are_brought_into_one_space():
    random = np.random.default_rng(0)
    features = random.normal(size=(60, 4))
    turned = [features, *(3 * features @ np.linalg.qr(random.normal(size=(4, 4)))[0] + 5 for _ in range(4))]
    joined = held_out_features(turned, [np.arange(60) % 5 == fold for fold in range(5)])
    assert np.corrcoef(joined.ravel(), features.ravel())[0, 1] > 0.97


@pytest.mark.parametrize(("shift", "named"), [(0, True), (20, False)])
def test_regions_are_named_only_for_brains_in_mni_space(shared, quick, tmp_path, monkeypatch, shift, named):
    monkeypatch.setenv("NILEARN_DATA", str(shared / "nilearn_data"))
    monkeypatch.setattr("neurocause.imaging.grid._VOXEL_BUDGET", 40_000)
    template, random = load_mni152_template(resolution=4), np.random.default_rng(0)
    places = nibabel.affines.apply_affine(template.affine, np.indices(template.shape).T).T
    hippocampus = np.linalg.norm(places.T - [-26, -20, -12], axis=-1).T < 9
    affine = nibabel.affines.from_matvec(np.eye(3), [0, shift, 0]) @ template.affine
    for row in range(16):
        voxels = template.get_fdata() * random.normal(1 - 0.5 * LABELS[row] * hippocampus, 0.03)
        nibabel.save(nibabel.Nifti1Image(voxels.astype(np.float32), affine), tmp_path / f"{row}.nii")
    rows = {"participant_id": range(16), "diagnosis": LABELS[:16], "t1w": [f"{row}.nii" for row in range(16)]}
    table = write_cohort(tmp_path, rows, {"t1w": {"Preprocessed": True}})
    found = evaluate(table, models="voxels", settings=changed(quick, explain=True)).explanations
    assert found["regions"]["region"][0] == "Hippocampus_L" if named else "regions" not in found
