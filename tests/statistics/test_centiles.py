import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st

from neurocause.statistics import Norm, centiles


def people(count, seed, skewed=False):
    """A measure that bends with age and spreads out."""
    random = np.random.default_rng(seed)
    ages, sexes = random.uniform(50, 90, count), random.integers(2, size=(count, 1)).astype(float)
    values = 0.3 * sexes[:, 0] - ((ages - 50) / 35) ** 2 + random.normal(size=count) * 0.2 * np.exp((ages - 70) / 50)
    return np.exp(values) if skewed else values, ages, sexes


@pytest.mark.parametrize("skewed", [False, True])
def test_each_tail_holds_its_share_at_every_age(skewed):
    norm, (values, ages, sexes) = Norm.fit(*people(1500, 0, skewed), np.ones(1500)), people(30_000, 1, skewed)
    found = norm.centiles(values, ages, sexes)
    for youngest in (51, 64, 77):
        own = found[(ages > youngest) & (ages < youngest + 12)]
        np.testing.assert_allclose([np.mean(own < 2.5), np.mean(own > 97.5)], 0.025, atol=0.012)


def test_with_a_line_and_one_spread_the_band_is_the_prediction_interval(monkeypatch):
    monkeypatch.setattr(centiles, "_SPREAD_PRIOR", 1e-9)
    values, ages, sexes = people(30, 0)
    norm, terms = Norm.fit(values, ages, sexes, np.ones(30)), np.column_stack([np.ones(30), ages, sexes])
    band = sm.OLS(values, terms).fit().get_prediction([[1, 60, 1]]).conf_int(obs=True)[0]
    np.testing.assert_allclose([norm.curve(c, np.array([60.0]), np.ones((1, 1)))[0] for c in (2.5, 97.5)], band, 1e-6)


def test_a_participant_counts_once():
    values, ages, sexes = people(40, 0)
    once = Norm.fit(values, ages, sexes, np.ones(40))
    twice = Norm.fit(*(np.repeat(each, 2, axis=0) for each in (values, ages, sexes)), np.full(80, 0.5))
    np.testing.assert_allclose(twice.centiles(values, ages, sexes), once.centiles(values, ages, sexes), atol=0.01)
    assert Norm.fit(values, ages, sexes, np.full(40, 0.25)) is None


@given(st.floats(1, 99), st.floats(40, 100), st.floats(0.01, 1000))
def test_a_curve_lies_at_its_centile_in_any_unit_and_only_within_the_ages_seen(centile, age, unit):
    values, ages, sexes = people(100, 0, skewed=True)
    norm, person = Norm.fit(values, ages, sexes, np.ones(100)), (np.array([age]), np.ones((1, 1)))
    found = Norm.fit(unit * values, ages, sexes, np.ones(100)).centiles(unit * norm.curve(centile, *person), *person)
    assert found[0] == pytest.approx(centile if 51 <= age <= 89 else np.nan, nan_ok=True)


@pytest.mark.parametrize("spoil", [lambda v: np.where(np.arange(len(v)) < 4, 0, v), lambda v: v - 1], ids=["0", "< 0"])
def test_zeros_and_negative_values_do_not_undo_the_skew(spoil):
    random = np.random.default_rng(0)
    loads, ages, none = np.exp(random.normal(size=20_400)), random.uniform(60, 80, 20_400), np.empty((20_400, 0))
    norm = Norm.fit(spoil(loads)[:400], ages[:400], none[:400], np.ones(400))
    found = norm.centiles(spoil(loads)[400:], ages[400:].clip(61, 79), none[400:])
    np.testing.assert_allclose(
        [np.mean(found < 10), np.mean(found < 50), np.mean(found > 97.5)], [0.1, 0.5, 0.025], atol=0.03
    )
