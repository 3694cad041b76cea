import numpy as np
import pytest
from making import read
from nilearn.datasets import load_mni152_template
from nilearn.image import resample_img

import neurocause
from neurocause.connectivity.braingan.estimator import BrainGAN
from neurocause.simulate import Atrophy, bold, t1


def test_the_planted_links_can_be_recovered_from_the_bold():
    random = np.random.default_rng(0)
    truth = bold.links(0, random)
    found = BrainGAN().estimate([bold.simulate_bold(truth, random, time_points=1500)])[0].edges
    assert 2 * (found & (truth != 0)).sum() / (found.sum() + (truth != 0).sum()) > 0.8


@pytest.mark.parametrize(
    ("atrophy", "mask"),
    [(Atrophy(hippocampi=0.7), t1.medial_temporal_mask), (Atrophy(ventricles=2.5), t1.ventricle_mask)],
)
def test_a_scan_shows_the_planted_millilitres_in_the_planted_place(atrophy, mask):
    counter = t1.Scanner(fluid=0.25, grey=1, shading=0, noise=0)  # all tissue is equally bright
    healthy, ill = (t1.simulate_t1(each, np.random.default_rng(0), counter) for each in (Atrophy(), atrophy))
    lost_ml = (healthy - ill) / healthy.max() / 0.75 * 0.027
    planted = sum(abs(ml - Atrophy().volumes()[name]) for name, ml in atrophy.volumes().items())
    # The cortex around the hippocampi thins too, which about doubles their loss.
    assert lost_ml.sum() == pytest.approx(planted * (1 if atrophy.hippocampi == 1 else 2), rel=0.2)
    assert lost_ml[mask()].sum() > 0.9 * lost_ml.sum()


def test_brains_are_the_templates_with_shapes_of_their_own():
    mni = resample_img(load_mni152_template(1), t1.AFFINE, t1.SHAPE, "nearest").get_fdata()
    one, other = (t1.simulate_t1(Atrophy(), np.random.default_rng(seed), t1.Scanner(noise=0)) for seed in (0, 1))
    likeness = np.corrcoef([each[mni > 0.2] for each in (mni, one, other)])
    assert likeness[0, 1:].min() > 0.7 and likeness[1, 2] < 0.9


def test_the_true_volumes_follow_the_diagnosis(simulated):
    rows = read(simulated).merge(read(simulated.parent / "truth" / "volumes.tsv"))
    means = rows.groupby("diagnosis")[["hippocampi_ml", "ventricles_ml"]].mean()
    assert 5 < means["hippocampi_ml"]["CN"] < 9 and means["hippocampi_ml"]["AD"] < 0.85 * means["hippocampi_ml"]["CN"]
    assert means["ventricles_ml"]["AD"] > means["ventricles_ml"]["CN"]


def test_a_simulated_cohort_has_gaps_and_says_what_it_is(simulated):
    cohort = neurocause.load_cohort(simulated)
    assert cohort.simulated and cohort.schema.classes == ["CN", "MCI", "AD"] and cohort.schema.regions == bold.REGIONS
    assert cohort.rows[cohort.schema.features].isna().any().any() and "cdr" not in cohort.schema.features
