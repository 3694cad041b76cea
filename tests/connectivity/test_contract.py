"""What every `--method` promises."""

import numpy as np
import pytest
from making import chain, linear_series
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from neurocause import InputError
from neurocause.connectivity.methods import METHODS

SMALL = {"braingan-paper": {"hidden": 16, "discriminator_hidden": 8, "epochs": 120, "learning_rate": 0.01}}
SCANS = [linear_series(chain(), count, seed) for seed, count in enumerate([300, 300, 200, 300])]


@pytest.fixture(params=METHODS, scope="module")
def name(request):
    return request.param


@pytest.fixture(scope="module")
def estimator(name):
    return METHODS[name](**SMALL.get(name, {})).fit(SCANS)


@pytest.fixture(scope="module")
def weights(estimator):
    return estimator.transform(SCANS)


def test_reordering_regions_reorders_the_result(name, estimator, weights):
    order = [3, 0, 4, 2, 1]
    reordered = clone(estimator).fit_transform([series[:, order] for series in SCANS])
    error = np.linalg.norm(reordered - weights[:, order][:, :, order])
    if name == "braingan-paper":
        seed_noise = np.linalg.norm(clone(estimator).set_params(random_state=1).transform(SCANS) - weights)
        assert error < 1.5 * seed_noise and error < 0.5 * np.linalg.norm(weights)
    else:
        assert error < (0.02 if name == "braingan" else 1e-6)


def test_scale_and_offset_do_not_matter(estimator, weights):
    rescaled = SCANS[0] * [1e-6, 1, 1e3, 7, 0.2] + [0, 1e4, -5, 0, 1]
    np.testing.assert_allclose(estimator.transform([rescaled])[0], weights[0], atol=1e-5)


def test_a_network_does_not_depend_on_who_shares_the_batch(estimator, weights):
    np.testing.assert_array_equal(estimator.transform(SCANS[1:2])[0], weights[1])
    if "batch_size" in estimator.get_params():
        np.testing.assert_allclose(
            clone(estimator).set_params(batch_size=3).transform(SCANS[:3]), weights[:3], atol=1e-3
        )


def test_the_row_is_the_source(name, estimator):
    random = np.random.default_rng(0)
    series = random.gamma(2, size=(800, 5))
    if name == "braingan-paper":
        # It cannot orient a lone link. But a source's effect is the weight in its target's generator:
        # with two nearly equal causes, each has half the effect on their sum that the sum has on it.
        series[:, 1] = series[:, 0] + series[:, 2] + series[:, 3] + series[:, 4] + 0.1 * series[:, 1]
        found = estimator.transform([series])[0]
        assert found[0, 1] == pytest.approx(0.5, abs=0.1) and found[1, 0] > 0.8
        return
    series[:, 1] += 0.7 * (np.roll(series[:, 3], 1) if "granger" in name else series[:, 3])
    if name == "braingan-cohort":
        estimator = clone(estimator).fit(np.split(series, 8))
    [network] = estimator.estimate([series])
    if estimator.directed:
        assert network.weights[3, 1] > 3 * abs(network.weights[1, 3])
        assert network.edges[3, 1] and not network.edges[1, 3]
    else:
        np.testing.assert_allclose(network.weights, network.weights.T, atol=1e-9)
        assert not (network.edges & network.edges.T).any() and (network.confidence == 0.5).all()


def test_missing_regions_and_censored_frames_leave_no_nan(estimator):
    series = SCANS[0].copy()
    series[:, 2], series[[10, 50]] = 7, np.nan
    [network] = estimator.estimate([series])
    assert np.isfinite(network.weights).all() and np.isfinite(network.confidence).all()
    assert not network.weights[2].any() and not network.edges[:, 2].any() and not network.weights.diagonal().any()


def test_more_regions_than_time_points_are_accepted(estimator):
    scans = list(np.random.default_rng(0).normal(size=(4, 50, 55)))
    brief = clone(estimator).set_params(**{"epochs": 18} if "epochs" in estimator.get_params() else {})
    assert np.abs(brief.fit_transform(scans)).max() < 5


@pytest.mark.parametrize(
    ("series", "message"),
    [(SCANS[0][:49], "too short"), (SCANS[0][:, [0, 1, 2, 3, 3]], "collinear"), (np.zeros((50_001, 5)), "too large")],
)
def test_unusable_series_get_a_clear_message(estimator, series, message):
    with pytest.raises(InputError, match=message):
        estimator.transform([series])


def test_an_estimator_works_in_a_scikit_learn_pipeline():
    scans = [linear_series(chain(strength=0.7 * (seed % 2)), 100, seed) for seed in range(12)]
    flatten = FunctionTransformer(lambda networks: networks.reshape(len(networks), -1))
    pipeline = make_pipeline(METHODS["tangent"](), flatten, SVC()).fit(scans[:8], [0, 1] * 4)
    assert pipeline.predict(scans[8:]).tolist() == [0, 1, 0, 1]
