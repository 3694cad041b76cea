"""The classical estimators against independent answers."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from making import chain, linear_series
from nilearn.connectome import ConnectivityMeasure
from scipy import signal, stats
from statsmodels.tsa.stattools import grangercausalitytests

from neurocause.connectivity import penalised
from neurocause.connectivity.granger import Granger, MultivariateGranger
from neurocause.connectivity.partial import Partial
from neurocause.connectivity.pearson import Pearson
from neurocause.connectivity.significance import effective_length
from neurocause.connectivity.skew import Skew
from neurocause.connectivity.tangent import Tangent

SCANS = [stats.zscore(linear_series(chain(), 200, seed)) for seed in range(6)]
OFF = 1 - np.eye(5)


def lagged_series():
    series = np.random.default_rng(0).normal(size=(300, 4))
    for time in range(2, 300):
        series[time] += 0.4 * series[time - 1] + [0, -0.4 * series[time - 1, 0], 0.2 * series[time - 2, 1], 0]
    return series


def gram(seed):
    return np.corrcoef(linear_series(chain(6), 60, seed), rowvar=False)


def test_pearson_is_not_shrunk():
    np.testing.assert_allclose(Pearson().transform(SCANS)[0], np.corrcoef(SCANS[0], rowvar=False) * OFF, atol=1e-12)


@pytest.mark.parametrize(("estimator", "kind"), [(Partial(), "partial correlation"), (Tangent(), "tangent")])
def test_partial_and_tangent_equal_nilearn(estimator, kind):
    expected = ConnectivityMeasure(kind=kind).fit_transform(SCANS)
    np.testing.assert_allclose(estimator.fit_transform(SCANS), expected * OFF, atol=2e-4)


@pytest.mark.parametrize("lags", [1, 2])
def test_granger_equals_statsmodels(lags):
    series = lagged_series()
    [network] = Granger(lags=lags).estimate([series])
    for source, target in np.argwhere(~np.eye(4, dtype=bool)):
        tests, (without, with_source, _) = grangercausalitytests(series[:, [target, source]], [lags])[lags]
        assert abs(network.weights[source, target]) == pytest.approx(np.log(without.ssr / with_source.ssr), abs=1e-8)
        assert network.edges[source, target] == (tests["ssr_ftest"][1] < 0.05)
    assert network.weights[0, 1] < 0


def test_unshrunk_multivariate_granger_equals_statsmodels():
    series = lagged_series()
    [network] = MultivariateGranger(shrinkage=0).estimate([series])
    for source, target in np.argwhere(~np.eye(4, dtype=bool)):
        full = sm.OLS(series[1:, target], sm.add_constant(series[:-1])).fit()
        without = sm.OLS(series[1:, target], sm.add_constant(np.delete(series[:-1], source, axis=1))).fit()
        assert abs(network.weights[source, target]) == pytest.approx(np.log(without.ssr / full.ssr), abs=1e-8)
        assert network.edges[source, target] == (full.compare_f_test(without)[1] < 0.05)


@pytest.mark.parametrize("estimator", [Granger(), MultivariateGranger()])
def test_no_lag_crosses_a_boundary_between_runs(estimator):
    first, second, gap = lagged_series()[:150], lagged_series()[150:] + 5, np.full((1, 4), np.nan)
    one, other = estimator.transform([np.vstack([first, gap, second]), np.vstack([second, gap, first])])
    np.testing.assert_allclose(one, other, atol=1e-9)


@given(st.integers(0, 1000), st.floats(0.02, 0.4))
def test_sparse_meets_the_lasso_conditions(seed, penalty):
    weights = penalised.solve(gram(seed), penalty, 0, tolerance=1e-8)
    pull = gram(seed) - gram(seed) @ weights
    np.testing.assert_allclose(pull[weights != 0], penalty * np.sign(weights[weights != 0]), atol=1e-5)
    assert (np.abs(pull[~np.eye(6, dtype=bool)]) <= penalty + 1e-5).all() and not weights.diagonal().any()


@given(st.integers(0, 1000), st.floats(0.2, 1.5))
def test_low_rank_meets_the_nuclear_norm_conditions(seed, penalty):
    weights = penalised.solve_low_rank(gram(seed), penalty)
    pull = gram(seed) - gram(seed) @ weights
    assert np.linalg.norm(pull, 2) <= penalty + 1e-9
    assert (pull * weights).sum() == pytest.approx(penalty * np.linalg.norm(weights, "nuc"))


@given(st.integers(0, 1000))
def test_no_nearby_point_improves_on_sparse_low_rank(seed):
    def objective(w):
        residual = np.eye(6) - w
        return (
            np.trace(residual.T @ gram(seed) @ residual) / 2 + 0.05 * np.abs(w).sum() + 0.1 * np.linalg.norm(w, "nuc")
        )

    weights = penalised.solve(gram(seed), 0.05, 0.1, tolerance=1e-8)
    steps = [
        np.outer(*np.eye(6)[pair]) * size for pair in np.argwhere(~np.eye(6, dtype=bool)) for size in (1e-3, -1e-3)
    ]
    assert (
        min(objective(weights + step) for step in [*steps, 1e-3 * weights, -1e-3 * weights]) > objective(weights) - 1e-9
    )


def test_skew_recovers_a_chain():
    np.testing.assert_array_equal(Skew().estimate([linear_series(chain(), 2000)])[0].edges, chain() > 0)


@pytest.mark.parametrize("memory", [0, 0.5, 0.8])
def test_effective_length_follows_bartletts_formula(memory):
    series = signal.lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(4000, 2)), axis=0)
    assert effective_length(series)[0, 1] == pytest.approx(4000 * (1 - memory**2) / (1 + memory**2), rel=0.15)


def test_the_tangent_reference_of_many_scans_is_well_within_its_sampling_error():
    random = np.random.default_rng(0)
    scans = [random.normal(size=(60, 8)) @ (np.eye(8) + random.normal(0.1, 0.2, (8, 8))) for _ in range(300)]
    scans = [(each - each.mean(axis=0)) / each.std(axis=0) for each in scans]
    expected = ConnectivityMeasure(kind="tangent").fit_transform(scans) * (1 - np.eye(8))
    error = Tangent().fit_transform(scans) - expected
    assert np.sqrt((error**2).mean()) < 0.25 * expected.std() / 300**0.5
