"""The cohort Brain GAN, against planted graphs and closed forms."""

import importlib
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from making import chain, linear_series
from scipy import signal, stats
from sklearn.exceptions import NotFittedError

from neurocause import InputError
from neurocause.connectivity import CohortBrainGAN, Network, cohort_network
from neurocause.connectivity.braingan_cohort.derivatives import Derivatives
from neurocause.connectivity.braingan_cohort.generators import Generators
from neurocause.connectivity.braingan_cohort.spectra import BandedScan, Spectra

# 0 and 1 meet in 2, which drives 3; 3 and 4 drive each other; 4 inhibits 5.
TRUTH = np.zeros((6, 6))
TRUTH[[0, 1, 2, 3, 4, 4], [2, 2, 3, 4, 3, 5]] = 0.5, 0.5, 0.5, 0.3, 0.3, -0.5
ONE_WAY = (TRUTH != 0) & (TRUTH.T == 0)


def scans(weights=TRUTH, people=30, points=300, skewed=True, start=0, noise=0.3):
    random = np.random.default_rng(start)
    clean = (stats.zscore(linear_series(weights, points, start + seed, skewed)) for seed in range(people))
    return [series + noise * random.normal(size=series.shape) for series in clean]


def table(series, groups=None, sites=None, **more):
    fitted = CohortBrainGAN().fit(series, groups=groups, sites=sites)
    people = range(len(series)) if groups is None else groups
    return cohort_network(fitted, series, people, range(series[0].shape[1]), **more).edges


def arrows(edges):
    return {(row.source, row.target) for row in edges[edges["arrow"]].itertuples()}


@pytest.fixture(scope="module")
def fitted():
    return CohortBrainGAN().fit(scans())


def test_one_way_and_two_way_links_are_told_apart(fitted):
    np.testing.assert_array_equal(fitted.cohort_links, (TRUTH + TRUTH.T) != 0)
    np.testing.assert_array_equal(fitted.cohort_arrows, ONE_WAY)
    edges = cohort_network(fitted, scans(), range(30), range(6)).edges.set_index(["source", "target"])
    assert set(edges.index) == set(zip(*TRUTH.nonzero(), strict=True))
    assert set(edges.index[edges["direction"] == "two-way"]) == {(3, 4), (4, 3)}
    np.testing.assert_allclose(edges["weight"], [TRUTH[ends] for ends in edges.index], atol=0.07)
    assert edges.loc[edges["arrow"], "evidence"].str.contains("skew").all()


@pytest.mark.parametrize("seed", range(4))
def test_a_random_graph_gets_no_false_link_or_reversed_arrow(seed):
    random = np.random.default_rng(seed)
    weights, order = np.zeros((10, 10)), random.permutation(10)
    for target in range(1, 10):
        weights[order[random.integers(target)], order[target]] = random.uniform(0.3, 0.6) * random.choice([-1, 1])
    found = CohortBrainGAN().fit(scans(weights, 20, start=100 * seed))
    np.testing.assert_array_equal(found.cohort_links, (weights + weights.T) != 0)
    assert not (found.cohort_arrows & (weights == 0)).any() and found.cohort_arrows.sum() >= 7


def test_covariance_alone_orients_links_that_meet():
    links = np.kron(np.eye(3), TRUTH)
    found = CohortBrainGAN().fit(scans(links, 200, skewed=False))
    np.testing.assert_array_equal(found.cohort_links, (links + links.T) != 0)
    assert found.cohort_arrows.sum() >= 4 and not (found.cohort_arrows & ((links == 0) | (links.T != 0))).any()
    assert found.graph_.misfit < 2 and "skew" not in found.graph_.evidence


def test_a_lone_normal_link_has_no_direction_however_many_people():
    [row] = table(scans(chain(4) * [0, 1, 0, 0], 200, skewed=False)).itertuples()
    assert (row.direction, row.arrow, row.evidence) == ("unknown", False, "")
    assert row.direction_confidence < 0.6 and row.strength == pytest.approx(2 * row.weight)


def bent(bend):
    series = list(np.random.default_rng(0).normal(size=(100, 300, 3)))
    for own in series:
        own[:, 0] += bend(own[:, 2])
    return series


@pytest.mark.parametrize("bend", [lambda x: 0.2 * x**3, lambda x: np.tanh(2 * x), lambda x: x - 0.3 * x**2, np.exp])
def test_a_bend_reverses_no_arrow(bend):
    assert arrows(table(bent(bend))) <= {(2, 0)}


def test_a_bend_orients_a_lone_normal_link():
    series = bent(lambda x: 0.5 * x + 0.4 * x**2)
    [row] = table(series).itertuples()
    assert (row.source, row.target, row.arrow) == (2, 0, True) and row.evidence.startswith("nonlinearity")


def test_saturation_that_hides_the_skew_reverses_no_arrow():
    series = [own - 0.14 * own**2 for own in scans(chain(6, 0.5), noise=0)]
    assert abs(stats.skew(np.vstack(series)).mean()) < 0.15
    assert arrows(table(series)) == {(region, region + 1) for region in range(5)}


def test_a_delay_is_a_lag_and_no_arrow():
    both_ways = np.array([[0, 0.3, 0], [0.3, 0, 0], [0, 0, 0]])
    smooth = [signal.lfilter(*signal.butter(4, 0.15), own, axis=0) for own in scans(both_ways, 40, 800, False)]
    delayed = [np.column_stack([own[1:, 0], own[:-1, 1], own[1:, 2]]) for own in smooth]
    row = table(delayed, repetition_time=2.0).iloc[0]
    trailing = 1 if row["target"] == 1 else -1
    assert not row["arrow"] and row["lag_points"] == pytest.approx(trailing, abs=0.15)
    assert row["lag_seconds"] == pytest.approx(2 * row["lag_points"])


def test_an_arrow_must_repeat_between_sites():
    link = chain(3) * [0, 1, 0]
    series, sites = scans(link, 90) + scans(link.T, 12, start=100), ["A"] * 90 + ["B"] * 12
    assert arrows(table(series)) == {(0, 1)}
    [row] = table(series, sites=sites).itertuples()
    assert not row.arrow and row.sites_agree == 0 and row.halves_agree > 0.9


def test_autocorrelated_noise_seldom_has_a_link():
    shocks = np.random.default_rng(0).normal(size=(40, 20, 150, 8))
    found = [CohortBrainGAN().fit(list(noise)) for noise in signal.lfilter([1], [1, -0.8], shocks, axis=2)]
    assert sum(each.cohort_links.any() for each in found) <= 4


def test_a_global_signal_makes_no_links():
    random, weights = np.random.default_rng(0), chain(20, 0.4)
    series = [own + random.normal(size=(300, 1)) * np.linspace(0.4, 1, 20) for own in scans(weights, 20)]
    np.testing.assert_array_equal(CohortBrainGAN().fit(series).cohort_links, (weights + weights.T) != 0)


def test_a_scan_shows_its_own_strengths_whatever_its_length(fitted):
    weaker = TRUTH.copy()
    weaker[2, 3] = 0.3
    usual = fitted.transform(scans(people=100, start=500)).mean(axis=0)
    for points in (100, 600):
        change = fitted.transform(scans(weaker, 100, points, start=900)).mean(axis=0) - usual
        np.testing.assert_allclose(change, weaker - TRUTH, atol=0.05)


def test_a_participant_counts_once(fitted):
    series = scans()
    repeated = CohortBrainGAN().fit(series + series[:1] * 20, groups=[*range(30), *[0] * 20])
    np.testing.assert_allclose(repeated.transform(series[:2]), fitted.transform(series[:2]), atol=1e-6)


def test_a_region_that_some_scans_lack_keeps_its_links():
    series = scans(people=40)
    for own in series[:8]:
        own[:, 5] = np.nan
    found = CohortBrainGAN().fit(series)
    np.testing.assert_array_equal(found.cohort_links, (TRUTH + TRUTH.T) != 0)
    weights = found.transform(series)
    assert np.isnan(weights[:8, 4, 5]).all() and np.isfinite(weights[:, :5, :5]).all()


def test_the_discriminator_cannot_tell_a_right_model_and_can_tell_a_wrong_one():
    right = CohortBrainGAN().discriminate(scans(people=150))
    assert right.participants > 20 and right.auc < 0.65 and right.auc_unlinked > 0.99 and right.explained > 0.98
    assert CohortBrainGAN(min_strength=0.55).discriminate(scans(people=150)).auc > 0.95
    assert CohortBrainGAN().discriminate(scans(people=19)) is None


def test_signals_that_leak_into_every_region_take_away_the_covariances_arrows():
    mixing = np.random.default_rng(0).normal(size=(18, 18)) * 0.12
    found = CohortBrainGAN().fit([own + own @ mixing for own in scans(np.kron(np.eye(3), TRUTH), 200, skewed=False)])
    assert found.graph_.misfit > 10 and not found.cohort_arrows.any()


def test_single_scans_decide_only_how_an_unknown_direction_is_listed():
    reversed_scans = [Network.by_weight(TRUTH.T, TRUTH.T != 0)]
    assert arrows(table(scans(), single_scans=reversed_scans)) == set(zip(*ONE_WAY.nonzero(), strict=True))
    link = chain(4) * [0, 1, 0, 0]
    for leaning in (link, link.T):
        edges = table(scans(link, skewed=False), single_scans=[Network.by_weight(leaning, leaning != 0)])
        assert leaning[edges["source"], edges["target"]].all() and not edges["arrow"].any()


def test_memory_does_not_grow_with_people():
    series, peaks = scans(people=64, points=60), []
    for copies in (1, 3):
        tracemalloc.start()
        CohortBrainGAN().fit(series * copies)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_mistakes_get_a_clear_message(fitted):
    with pytest.raises(InputError, match="4 or more participants, and has 3"):
        CohortBrainGAN().fit(scans(people=6), groups=list("aabbcc"))
    with pytest.raises(InputError, match="up to 500 regions"):
        CohortBrainGAN().fit(list(np.zeros((4, 60, 501))))
    with pytest.raises(InputError, match="time points by 6 regions"):
        fitted.transform([scans()[0][:, :5]])
    with pytest.raises(InputError, match="sites needs one value"):
        CohortBrainGAN().fit(scans(), sites=["A"])
    with pytest.raises(NotFittedError):
        CohortBrainGAN().transform(scans())


def test_score_and_information_equal_finite_differences():
    random = np.random.default_rng(0)
    first, second = np.array([[0, 1, 2], [1, 2, 3]])
    model = Generators(first, second, *random.uniform(-0.4, 0.4, (2, 3)), 0.3 * random.normal(size=(3, 4, 4)))

    def moved(step):
        regional = model.regional + step[6:].reshape(4, 4)
        return replace(model, strength=model.strength + step[:3], tilt=model.tilt + step[3:6], regional=regional)

    changes = np.array([(moved(step).spectra[0] - moved(-step).spectra[0]) / 2e-6 for step in 1e-6 * np.eye(22)])
    derivatives, precision, draws = (
        Derivatives.of(model, 0),
        model.precisions[0],
        random.normal(size=(4, 7, 2)) @ [1, 1j],
    )
    slopes = np.einsum("ij,pji->p", draws @ draws.conj().T, changes).real
    np.testing.assert_allclose(derivatives.slopes(draws @ draws.conj().T), slopes, atol=1e-6)
    np.testing.assert_allclose(derivatives.slopes_of_draws(draws), slopes, atol=1e-6)
    information = np.einsum("pij,qji->pq", precision @ changes, precision @ changes).real
    np.testing.assert_allclose(derivatives.information(precision), information, atol=1e-6)


def test_the_bands_add_up_to_the_correlation():
    [series] = scans(people=1, points=3001)
    spectra = Spectra.of([(BandedScan.of(series, "scan", 6), 1.0)], 6)
    np.testing.assert_allclose(spectra.covariance, np.corrcoef(series.T), atol=0.005)


def test_regressing_out_the_global_signal_changes_no_link_or_arrow():
    links, sizes = np.kron(np.eye(2), np.abs(TRUTH)), np.linspace(0.5, 2, 12)
    plain = scans(links)
    regressed = [each - np.outer(mean := each @ sizes, mean @ each) / (mean @ mean) for each in plain]
    found = CohortBrainGAN().fit(regressed)
    np.testing.assert_array_equal(found.cohort_links, (links + links.T) != 0)
    np.testing.assert_array_equal(found.cohort_arrows, (links != 0) & (links.T == 0))
    np.testing.assert_allclose(found.transform(regressed).mean(axis=0), links, atol=0.08)
    assert found.discriminate(regressed).auc < 0.75
    assert CohortBrainGAN().fit(plain).graph_.strengths.model.regressed is None


def test_spikes_in_a_few_scans_change_no_link_or_arrow():
    links, random = np.kron(np.eye(2), TRUTH), np.random.default_rng(0)
    series = scans(links)
    for own in series[:4]:
        own[random.integers(300, size=3)] += 30 * random.normal(size=(3, 12))
    found = CohortBrainGAN().fit(series)
    np.testing.assert_array_equal(found.cohort_links, (links + links.T) != 0)
    np.testing.assert_array_equal(found.cohort_arrows, (links != 0) & (links.T == 0))
    assert found.graph_.misfit < 1.5


@pytest.mark.parametrize(("censored", "shared"), [(0.3, 0), (0, 0.8)])
def test_neither_gaps_nor_a_global_signal_shorten_a_lag(censored, shared):
    random, series = np.random.default_rng(0), []
    for own in scans(np.kron(np.eye(4), [[0, 0.8], [0, 0]]), points=1200, noise=0):
        own = stats.zscore(signal.sosfiltfilt(signal.butter(3, 0.1, output="sos"), own, axis=0))
        own[:, 1] = np.roll(own[:, 1], 2)
        own = own[::4] + 0.2 * random.normal(size=(300, 8))
        own += shared * signal.lfilter([0.6], [1, -0.8], random.normal(size=300))[:, None]
        series.append(np.where(random.random((300, 1)) < censored, np.nan, own))
    graph = CohortBrainGAN(factors=1).fit(series).graph_
    assert graph.strengths.model.as_matrix(graph.lags, -graph.lags)[0, 1] == pytest.approx(0.5, abs=0.1)


def test_a_noisier_scan_has_the_same_strengths():
    weights = chain(12, 0.5) + chain(12, 0.1).T
    quiet, noisy = scans(weights, 60), scans(weights, 60, start=100, noise=0.5)
    totals = CohortBrainGAN().fit_transform(quiet + noisy).sum(axis=(1, 2))
    assert totals[60:].mean() == pytest.approx(totals[:60].mean(), rel=0.04)
    correlations = [np.mean([np.diag(np.corrcoef(own.T), 1).mean() for own in each]) for each in (quiet, noisy)]
    assert correlations[1] < 0.9 * correlations[0]


@pytest.mark.parametrize(("people", "regions", "scanner"), [(6, 20, None), (100, 24, "UNSKEWED")])
def test_links_that_may_have_been_missed_turn_no_arrow(shared, monkeypatch, people, regions, scanner):
    monkeypatch.syspath_prepend(shared.parent)
    wholebrain, random = importlib.import_module("wholebrain"), np.random.default_rng(0)
    truth = wholebrain.connectome(random, regions)
    found = CohortBrainGAN().fit(wholebrain.cohort(random, truth, people, **vars(wholebrain).get(scanner, {})))
    assert (found.cohort_links != (truth + truth.T > 0)).any()
    assert not (found.cohort_arrows & ((truth == 0) | (truth.T != 0))).any()
