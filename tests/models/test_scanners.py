"""MediAD's defences against a scanner that no column names, on slabs of simulated brains."""

import nibabel
import numpy as np
import pandas as pd
import pytest
import torch
from making import changed, write_cohort
from scipy import ndimage
from sklearn.metrics import roc_auc_score

from neurocause import evaluate
from neurocause.features.scanner_groups import scanner_groups, texture
from neurocause.features.tissue_fractions import CHANGED, CORE, FLUID, OWN, Tissues, halved, tissue_maps
from neurocause.imaging.grid import brain_median
from neurocause.lazy_array import LazyArray
from neurocause.models.linear import Logistic
from neurocause.models.mediad.classifier import MediAD
from neurocause.models.mediad.focus import FocusedLogistic, focus
from neurocause.models.neural.net import cross_entropy
from neurocause.models.targets import Targets
from neurocause.models.tissue_inputs import TissueInputs
from neurocause.models.visits import Visits
from neurocause.simulate import Atrophy, t1

SLAB = np.s_[8:44, 26:36, 12:28]
LABELS = np.arange(60) % 2


def scaled(volume):
    return (volume / brain_median(volume)).astype(np.float32)


def visits(volumes):
    return Visits(pd.DataFrame(index=range(len(volumes))), volumes=volumes, tissues=Tissues.of(LazyArray.of(volumes)))


def blurred(volume):
    return scaled(ndimage.gaussian_filter(volume, 0.6) * (volume > 0))


@pytest.fixture(scope="module")
def whole_brains():
    """Every second one has lost a third of its hippocampi."""
    random = np.random.default_rng(0)
    return [scaled(t1.simulate_t1(Atrophy(1 - ill / 3), random)) for ill in LABELS]


@pytest.fixture(scope="module")
def brains(whole_brains):
    return np.stack([scaled(each[SLAB]) for each in whole_brains])


def test_fractions_follow_a_scans_own_contrast_and_shading(brains):
    shading = np.exp(np.linspace(-0.15, 0.15, brains.shape[1]))[:, None, None]
    first, rescanned, other = (
        tissue_maps(scaled(each), np.full(3, 3.0), "0").astype(float)
        for each in (brains[0], brains[0] ** 1.3 * shading, brains[2])
    )
    by_scanner, by_person = (np.abs(first - each)[OWN][:, first[CORE] > 0].mean() for each in (rescanned, other))
    assert by_scanner < by_person / 4


def test_atrophy_shows_as_more_fluid(brains):
    fluid = np.asarray(visits(brains[:12]).tissues.maps, float)[:, FLUID]
    amounts = fluid[:, halved(t1.medial_temporal_mask()[SLAB][None])[0] > 0.5].sum(axis=1)
    assert amounts[1::2].mean() > 1.1 * amounts[::2].mean()


@pytest.mark.parametrize("shape", [(1, 1, 1), (7, 2, 9), (12, 12, 12)])
@pytest.mark.parametrize("level", [0, 1])
def test_a_flat_volume_has_finite_fractions(shape, level):
    assert np.isfinite(tissue_maps(np.full(shape, level), np.full(3, 2.0), "0")).all()


def test_halving_is_adaptive_average_pooling():
    maps = torch.rand(2, 7, 4, 1, generator=torch.Generator().manual_seed(0))
    np.testing.assert_allclose(halved(maps.numpy()), torch.nn.AdaptiveAvgPool3d((4, 2, 1))(maps), rtol=1e-5)


def test_a_blur_is_taken_out_and_the_atrophy_is_left(brains):
    seen, soft = visits(brains), visits(np.stack([blurred(each) for each in brains[:20]]))

    def sizes(ignore_scanners):
        inputs = TissueInputs.fit(seen, np.ones(len(seen)), ignore_scanners)
        own, other = (np.asarray(inputs(each), float) for each in (seen, soft))
        return np.linalg.norm((other - own[:20]).mean(axis=0)), np.linalg.norm((own[1::2] - own[::2]).mean(axis=0))

    (blur_before, atrophy_before), (blur, atrophy) = sizes(False), sizes(True)
    assert blur < 0.5 * blur_before and atrophy > 0.85 * atrophy_before


def test_a_hidden_scanner_misleads_the_voxels_but_not_mediad(brains):
    def scanned(volumes, on_second):
        return np.stack([blurred(v) ** 0.85 if second else v for v, second in zip(volumes, on_second, strict=True)])

    known = scanned(brains[:40], LABELS[:40] ^ (np.arange(40) < 4))
    new = scanned(brains[40:], 1 - LABELS[40:])
    mediad = MediAD(inner_folds=2, epochs=3).fit(visits(known), LABELS[:40]).predict_proba(visits(new))
    voxels = Logistic(inner_folds=2).fit(known, LABELS[:40]).predict_proba(new)
    assert roc_auc_score(LABELS[40:], voxels[:, 1]) < 0.5 and roc_auc_score(LABELS[40:], mediad[:, 1]) > 0.9


def test_the_consistency_loss_grows_with_the_change_of_scanner(brains):
    X = visits(brains[:8])
    model = MediAD(inner_folds=2, epochs=1, noise=0, dropout=0, side_heads=False, tau=1).fit(X, LABELS[:8])
    batch = {name: torch.as_tensor(np.asarray(values)) for name, values in model._encode(X).items()}
    batch |= {"labels": torch.tensor(LABELS[:8]), "weights": torch.ones(8), "log_prior": torch.zeros(8, 2)}
    net = next(model._nets()).eval()

    def consistency(rescanned):
        entropy, loss = net.loss(batch | {"rescanned": torch.as_tensor(np.asarray(rescanned))}, cross_entropy)
        return (loss - entropy).item()

    assert consistency(batch["volumes"]) < 1e-4 < 1e-3 < consistency(model.volumes_(X, CHANGED))


def test_the_focus_is_where_grey_turns_to_fluid_beyond_the_confounders():
    random, labels = np.random.default_rng(0), np.arange(200) % 2
    site = np.where(random.random(200) < 0.8, labels, 1 - labels)
    maps = random.normal(size=(200, 2, 30))
    maps[:, :, 0] += np.outer(labels, [1, -1])
    maps[:, 1, 1] += 2 * labels  # grey matter alone, as where its border with white moves
    maps[:, :, 2] += np.outer(site, [3, -3])
    targets = Targets.of(labels, confounders=pd.DataFrame({"site": site.astype(str)}))
    [weights] = focus(LazyArray.of(maps), targets, [np.arange(200)], ordinal=True)
    assert weights.reshape(2, 30)[1, 0] > 0.9


def test_the_focus_does_not_flatter_the_validation_rows():
    labels, cohorts = np.arange(100) % 2, np.random.default_rng(0).normal(size=(10, 100, 2, 1000))
    held_out = [FocusedLogistic().fit_targets(noise, Targets.of(labels))[:, 1] for noise in cohorts]
    assert np.mean([roc_auc_score(labels, each) for each in held_out]) == pytest.approx(0.5, abs=0.06)


def groups_of(volumes, people=np.inf):
    """The last of so many `people` has all the remaining scans."""
    return scanner_groups(
        np.stack([texture(each) for each in volumes]), np.arange(1, len(volumes) + 1).clip(max=people)
    )


def test_another_scanner_forms_a_group_and_a_disease_or_a_person_does_not(whole_brains):
    brains, is_other = [each[:, 16:48, 10:40] for each in whole_brains], np.arange(60) % 3 == 0
    found = groups_of([blurred(each) if other else each for each, other in zip(brains, is_other, strict=True)])
    assert np.array_equal(found == found[0], is_other)
    assert not groups_of(brains).any()
    assert not groups_of([*brains, *[blurred(brains[0])] * 15], people=61).any()


@pytest.mark.parametrize(("exceptions", "check"), [(12, "scanner_groups"), (0, "inseparable")])
def test_a_scanner_that_goes_with_the_diagnosis_is_no_result(whole_brains, tmp_path, quick, exceptions, check):
    """The diagnosis has nothing to do with the brains."""
    ill, random = np.arange(90) // 2 % 2, np.random.default_rng(0)
    for number, is_other in enumerate(ill ^ (np.arange(90) < exceptions)):
        brain = whole_brains[number % 60][:: 1 if number < 60 else -1, 24:42, 14:38]
        brain = brain * random.normal(1, 0.01, brain.shape)
        image = nibabel.Nifti1Image(blurred(brain) if is_other else brain, np.diag([2, 2, 2, 1]))
        nibabel.save(image, tmp_path / f"{number}.nii")
    rows = {"participant_id": [f"p{n}" for n in range(90)], "diagnosis": np.array(["CN", "AD"])[ill]}
    table = write_cohort(tmp_path, rows | {"t1w": [f"{n}.nii" for n in range(90)]}, {"t1w": {"Preprocessed": True}})
    result = evaluate(table, models="voxels", settings=quick)
    assert check in set(result.audit["check"])
    if exceptions:
        unadjusted = evaluate(table, models="voxels", settings=changed(quick, find_scanners=False))
        assert result.metric("auc")["ci_low"] < 0.5 < unadjusted.metric("auc")["ci_low"]
