import numpy as np
from making import chain, linear_series

from neurocause.connectivity.braingan.estimator import BrainGAN
from neurocause.connectivity.group import group_network
from neurocause.connectivity.pearson import Pearson

REGIONS = list("abcde")


def group(estimator, weights, skewed=True, people=16):
    networks = estimator.estimate([linear_series(weights, 200, seed, skewed) for seed in range(people)])
    return group_network(networks, [str(n) for n in range(people)], REGIONS)


def test_planted_links_are_found_with_stable_arrows():
    edges = group(BrainGAN(batch_size=16), chain()).edges
    assert set(edges["source"] + edges["target"]) == {"ab", "bc", "cd", "de"}
    assert edges["arrow"].all() and edges[["stability", "halves_agree", "direction_confidence"]].min().min() > 0.95


def test_links_without_a_tellable_direction_get_no_arrowhead():
    edges = group(BrainGAN(batch_size=16), chain() * [0, 1, 0, 1, 0], skewed=False).edges
    assert len(edges) == 2 and not edges["arrow"].any() and edges["direction_confidence"].max() < 0.8


def test_an_undirected_method_gets_no_arrowhead():
    edges = group(Pearson(), chain()).edges
    assert len(edges) >= 4 and not edges["arrow"].any() and (edges["direction_confidence"] == 0.5).all()


def test_noise_has_no_group_edge():
    assert group(BrainGAN(batch_size=16), np.zeros((5, 5))).edges.empty


def test_a_participant_counts_once():
    networks = Pearson().estimate([linear_series(chain(), 100, seed) for seed in range(6)])
    once = group_network(networks, list("012345"), REGIONS)
    repeated = group_network(networks + networks[:1] * 9, list("012345") + ["0"] * 9, REGIONS)
    np.testing.assert_allclose(repeated.weights, once.weights, atol=1e-6)
    np.testing.assert_allclose(repeated.edges["q_value"], once.edges["q_value"], rtol=1e-3)
