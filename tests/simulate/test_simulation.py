import numpy as np

import neurocause
from neurocause.connectivity.braingan.estimator import BrainGAN
from neurocause.simulate import bold, t1


def test_the_planted_links_can_be_recovered_from_the_bold():
    random = np.random.default_rng(0)
    truth = bold.links(0, random)
    found = BrainGAN().estimate([bold.simulate_bold(truth, random, time_points=1500)])[0].edges
    assert 2 * (found & (truth != 0)).sum() / (found.sum() + (truth != 0).sum()) > 0.8


def test_atrophy_is_graded_and_stays_in_the_medial_temporal_lobe():
    none, mild, severe = (t1.simulate_t1(stage, 70, np.random.default_rng(0)).astype(float) for stage in (0, 1, 2))
    mask = t1.medial_temporal_mask()
    assert none[mask].mean() > mild[mask].mean() > severe[mask].mean()
    assert np.abs(none - severe)[mask].sum() > 0.9 * np.abs(none - severe).sum()


def test_a_simulated_cohort_has_gaps_and_says_what_it_is(simulated):
    cohort = neurocause.load_cohort(simulated)
    assert cohort.simulated and cohort.schema.classes == ["CN", "MCI", "AD"] and cohort.schema.regions == bold.REGIONS
    assert cohort.rows[cohort.schema.features].isna().any().any() and "cdr" not in cohort.schema.features
