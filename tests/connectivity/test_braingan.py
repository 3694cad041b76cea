import numpy as np
import pytest
import torch
from making import chain, linear_series
from scipy import signal

from neurocause.connectivity.braingan.discriminator import Discriminator
from neurocause.connectivity.braingan.estimator import BrainGAN
from neurocause.connectivity.braingan.paper import PaperBrainGAN, PaperGame
from neurocause.connectivity.braingan.paper_generators import PaperGenerators


def estimate(series, **settings):
    return BrainGAN(**settings).estimate([series])[0]


def test_signed_links_and_their_directions_are_recovered():
    truth = chain(6) * [1, 1, -1, 1, -1, 1]
    network = estimate(linear_series(truth, 1000))
    np.testing.assert_array_equal(network.edges, truth != 0)
    np.testing.assert_array_equal(np.sign(network.weights[truth != 0]), np.sign(truth[truth != 0]))
    assert network.confidence[network.edges].min() > 0.9


def test_negatively_skewed_inputs_do_not_reverse_the_arrows():
    np.testing.assert_array_equal(estimate(-linear_series(chain(), 1000)).edges, chain() > 0)


def test_a_link_that_correlation_cannot_see_is_found_and_oriented():
    series = np.random.default_rng(0).normal(size=(400, 4))
    series[:, 0] += 0.6 * series[:, 2] ** 2
    network = estimate(series)
    assert np.argwhere(network.edges).tolist() == [[2, 0]]
    assert network.confidence[2, 0] > 0.95 and abs(network.weights[2, 0]) > 0.4
    assert not estimate(series, hidden=0).edges[2, 0]


def test_a_two_way_link_is_listed_both_ways():
    truth = chain(6, 0.5)
    truth[2, 3] = truth[3, 2] = 0.35
    np.testing.assert_array_equal(estimate(linear_series(truth, 3000)).edges, truth > 0)


def test_a_link_with_no_tellable_direction_is_listed_once_near_one_half():
    truth = np.kron(np.eye(3), chain(2, 0.8))
    networks = BrainGAN(batch_size=8).estimate([linear_series(truth, 800, seed, skewed=False) for seed in range(8)])
    for network in networks:
        np.testing.assert_array_equal(network.edges + network.edges.T.astype(int), (truth + truth.T) > 0)
    assert np.mean([network.confidence[network.edges].mean() for network in networks]) < 0.62


def test_independent_autocorrelated_noise_gets_few_edges():
    noise = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(10, 200, 12)), axis=1)
    assert sum(network.edges.sum() for network in BrainGAN(batch_size=10).estimate(list(noise))) < 0.05 * 10 * 66


def test_the_discriminator_reaches_the_generators():
    series = linear_series(chain(), 300)
    assert np.abs(estimate(series, adversarial=5).weights - estimate(series, adversarial=0).weights).max() > 1e-3


def test_weights_agree_between_seeds_on_real_data(shared):
    series = np.load(next((shared / "eyes" / "series").iterdir()))
    one, other = (estimate(series, random_state=seed).weights.ravel() for seed in (0, 1))
    assert 0.95 < np.corrcoef(one, other)[0, 1] < 1


def assert_same_value_and_gradient(found, expected, inputs):
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(value.square().sum(), inputs) for value in (found, expected)))


def test_the_rank_one_shortcut_equals_replacing_each_column():
    real, generated = torch.randn(2, 1, 20, 4, generator=torch.Generator().manual_seed(0))
    critic = Discriminator(1, 4, 6, torch.Generator().manual_seed(0))

    def score(rows):
        hidden = ((rows @ critic.first + critic.first_bias).relu() @ critic.second + critic.second_bias).relu()
        return hidden @ critic.output.mT + critic.output_bias

    generated.requires_grad_()
    fakes = [torch.where(torch.arange(4) == region, generated, real) for region in range(4)]
    expected = score(real).mean() - torch.stack([(score(fake) - 1).exp().mean() for fake in fakes]).mean()
    assert_same_value_and_gradient(critic(real, generated)[0], expected, [generated, *critic.parameters()])


def test_the_batched_generators_equal_one_gated_network_per_region():
    net = PaperGenerators(1, 4, 7, torch.Generator().manual_seed(0))
    series, noise = torch.randn(2, 15, 4, generator=torch.Generator().manual_seed(1))

    def plainly(series, noise):
        columns = []
        for i in range(4):
            gated = series * net.gates[0, :, i] * (torch.arange(4) != i)
            hidden = (
                gated @ net.first[0, :, i] + noise[:, i, None] * net.noise[0, 0, i] + net.first_bias[0, 0, i]
            ).tanh()
            columns.append(hidden @ net.output[0, 0, i] + net.output_bias[0, 0, i])
        return torch.stack(columns, dim=1)

    assert_same_value_and_gradient(net(series[None], noise)[0], plainly(series, noise), list(net.parameters()))
    jacobian = torch.autograd.functional.jacobian(lambda x: plainly(x, 0 * noise).mean(dim=0), series).sum(dim=1)
    torch.testing.assert_close(net.mean_jacobian(series[None])[0], jacobian.T)


def test_the_papers_variant_stops_early_and_keeps_its_best_epoch(monkeypatch):
    epochs, train = [], PaperGame.epoch
    monkeypatch.setattr(PaperGame, "epoch", lambda game, **options: epochs.append(train(game, **options)))
    noise = [np.random.default_rng(0).normal(size=(60, 8))]
    stopped = PaperBrainGAN(hidden=20, discriminator_hidden=4, patience=5).transform(noise)
    assert len(epochs) < 200
    at_best = PaperBrainGAN(hidden=20, discriminator_hidden=4, epochs=len(epochs) - 5).transform(noise)
    np.testing.assert_array_equal(stopped, at_best)


def test_running_out_of_memory_shrinks_the_batch(monkeypatch):
    fit, sizes = BrainGAN._fit_batch, []

    def cramped(self, series, device):
        sizes.append(len(series))
        if len(series) > 2:
            raise torch.OutOfMemoryError
        return fit(self, series, device)

    scans = [linear_series(chain(), 100, seed) for seed in range(5)]
    expected = BrainGAN(epochs=18).transform(scans)
    monkeypatch.setattr(BrainGAN, "_fit_batch", cramped)
    assert BrainGAN(epochs=18, batch_size=8).transform(scans) == pytest.approx(expected, abs=1e-4)
    assert sizes == [5, 2, 2, 1]
