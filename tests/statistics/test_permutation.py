import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from neurocause import InputError
from neurocause.statistics import (
    Design,
    graph_measures,
    joint_permutation_test,
    network_based_statistic,
    permutation_test,
)
from neurocause.statistics.flips import Flips
from neurocause.statistics.sandwich import Regression


def table_of(values, design, permutations=199, seed=0):
    return permutation_test(values, design, permutations=permutations, seed=seed).table


def names(codes):
    return np.array(["a", "b", "c"])[np.asarray(codes, dtype=int)]


def test_two_groups_give_welchs_t():
    random, ill = np.random.default_rng(0), np.arange(50) < 12
    values = random.normal(size=(50, 4)) * np.where(ill, 3, 1)[:, None]
    table = table_of(values, Design(names(ill)))
    welch = stats.ttest_ind(values[ill], values[~ill], equal_var=False)
    np.testing.assert_allclose(table["statistic"], welch.statistic)
    np.testing.assert_allclose(table[["ci_low", "ci_high"]].T, welch.confidence_interval())
    np.testing.assert_allclose(table["effect"], values[ill].mean(axis=0) - values[~ill].mean(axis=0))
    assert set(table["contrast"]) == {"b - a"}


@given(st.integers(0, 1000), st.booleans(), st.sampled_from([0, 0.05, 0.3]))
def test_each_column_is_statsmodels_hc2_fit_to_the_rows_that_have_it(seed, is_score, gaps):
    random = np.random.default_rng(seed)
    by = random.normal(20, 5, 60) if is_score else np.arange(60) % 2
    covariates = pd.DataFrame({"age": random.normal(70 + by, 5), "site": names(np.arange(60) % 3)})
    covariates.loc[0, "age"] = np.nan
    values = random.normal(1e4, 1, size=(60, 20)) + covariates[["age"]].fillna(0).to_numpy()
    values[random.random(values.shape) < gaps] = np.nan
    table = table_of(values, Design(by if is_score else names(by), covariates), 19)
    X = sm.add_constant(pd.get_dummies(covariates.assign(by=by), drop_first=True, dtype=float))
    for column, row in zip(values.T, table.itertuples(), strict=True):
        fit = sm.OLS(column, X, missing="drop").fit(cov_type="HC2")
        assert (row.effect, row.statistic) == pytest.approx((fit.params["by"], fit.tvalues["by"]), abs=1e-6)
        assert row.participants == fit.nobs


def test_pairs_give_the_paired_t_and_the_exact_test_of_signs():
    random, after = np.random.default_rng(1), np.arange(20) % 2
    values = np.repeat(random.normal(0, 10, (10, 5)), 2, axis=0) + random.normal(size=(20, 5)) + after[:, None]
    table = table_of(values, Design(names(after), participants=np.arange(20) // 2), 9999)
    expected, differences = stats.ttest_rel(values[1::2], values[::2]), values[1::2] - values[::2]
    np.testing.assert_allclose(table["statistic"], expected.statistic)
    np.testing.assert_allclose(table[["ci_low", "ci_high"]].T, expected.confidence_interval())
    signs = np.array(list(itertools.product([-1, 1], repeat=10)))
    null, observed = np.abs(stats.ttest_1samp(signs[..., None] * differences, 0, axis=1)[0]), abs(expected[0]) - 1e-9
    np.testing.assert_allclose(table["p_value"], (null >= observed).mean(axis=0), atol=0.015)
    np.testing.assert_allclose(table["p_corrected"], (null.max(axis=1)[:, None] >= observed).mean(axis=0), atol=0.015)
    np.testing.assert_allclose(table["q_value"], sm.stats.multipletests(table["p_value"], method="fdr_bh")[1])


def test_repeating_a_visit_changes_nothing():
    random, ill = np.random.default_rng(0), np.arange(30) % 2
    values, age = random.normal(size=(30, 3)), random.normal(size=30)
    rows = np.repeat(np.arange(30), random.integers(1, 6, 30))
    once, repeated = (
        table_of(values, Design(ill, age)),
        table_of(values[rows], Design(ill[rows], age[rows], participants=rows)),
    )
    columns = ["effect", "ci_low", "ci_high", "statistic", "participants"]
    pd.testing.assert_frame_equal(once[columns], repeated[columns])


def test_how_numbers_and_gaps_are_stored_changes_nothing():
    random = np.random.default_rng(0)
    people = pd.DataFrame({"score": random.integers(5, size=60), "age": random.integers(60, 70, 60)})
    people["sex"], values = names(np.arange(60) % 2), random.normal(size=(60, 2))
    values[0, 0] = np.nan
    expected, cells = table_of(values, Design(people["score"], people[["age", "sex"]])), people.to_numpy()
    masked = np.ma.masked_equal(np.nan_to_num(values, nan=-999), -999)
    for stored in (masked, pd.DataFrame(values).astype("Float64")):
        pd.testing.assert_frame_equal(table_of(stored, Design(cells[:, 0], cells[:, 1:])), expected)


@pytest.mark.parametrize("key", ["participants", "families"])
def test_rows_without_a_name_are_unrelated(key):
    values, ill = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) // 2 % 2
    partly, fully = [0, 0, 1, 1, *[None] * 26], [0, 0, 1, 1, *range(2, 28)]
    pd.testing.assert_frame_equal(*(table_of(values, Design(ill, **{key: own})) for own in (partly, fully)))


def test_the_standard_error_of_families_is_near_statsmodels():
    random, families = np.random.default_rng(0), np.arange(900) // 3
    score = random.normal(size=300)[families] + random.normal(size=900)
    values = 2 * random.normal(size=300)[families] + random.normal(size=900) + 0.3 * score
    fit = sm.OLS(values, sm.add_constant(score)).fit(cov_type="cluster", cov_kwds={"groups": families})
    assert table_of(values[:, None], Design(score, families=families))["statistic"][0] == pytest.approx(
        fit.tvalues[1], rel=0.01
    )


def test_three_groups_are_tested_together_and_by_pairs():
    random, groups = np.random.default_rng(0), np.arange(90) % 3
    values = random.normal(size=(90, 3))
    values[groups == 1, 0] += 2  # the middle group alone
    values[:, 1] -= groups
    result = permutation_test(values, Design(names(groups)), permutations=199)
    assert result.table["p_corrected"].le(0.05).tolist() == [True, True, False]
    assert result.table["contrast"][1] == "c - a" and result.table["effect"][1] == pytest.approx(-2, abs=0.5)
    pairs = result.contrasts.query("column == 0").set_index("contrast")
    assert pairs["p_corrected"].le(0.05).to_dict() == {"b - a": True, "c - a": False, "c - b": True}
    welch = stats.ttest_ind(values[groups == 2, 0], values[groups == 1, 0], equal_var=False)
    assert pairs["statistic"]["c - b"] == pytest.approx(welch.statistic)


def null_study(kind, random, columns=40):
    noise, ill, thirds = random.normal(size=(90, columns)), np.arange(90) < 15, np.arange(90) // 3
    alike = noise + 2 * random.normal(size=(30, columns))[thirds]
    match kind:
        case "a small group varies more":
            return noise * np.where(ill, 3, 1)[:, None], Design(ill)
        case "skewed values":
            return random.exponential(size=noise.shape), Design(ill)
        case "age goes with the group":
            age = random.normal(2.0 * ill)
            return noise + age[:, None], Design(ill, age)
        case "the site is no covariate":
            site = random.random(90) < np.where(thirds < 15, 0.8, 0.2)
            return noise + 2.0 * site[:, None], Design(thirds < 15, sites=site)
        case "families share the group":
            return alike, Design(thirds % 2, families=thirds)
        case "a few converters":
            return alike, Design((thirds % 2 == 1) | np.isin(np.arange(90), [2, 8, 13, 14]), participants=thirds)
        case "three visits":
            return alike * (1 + np.arange(90)[:, None] % 3), Design(names(np.arange(90) % 3), participants=thirds)
        case "gaps go with the group":
            gaps = random.random(noise.shape) < np.where(thirds < 10, 0.25, 0.02)[:, None]
            return np.where(gaps, np.nan, noise + 5), Design(thirds < 10)


@pytest.mark.parametrize(
    "kind",
    [
        "a small group varies more",
        "skewed values",
        "age goes with the group",
        "the site is no covariate",
        "families share the group",
        "a few converters",
        "three visits",
        "gaps go with the group",
    ],
)
def test_the_family_wise_error_is_held(kind):
    random = np.random.default_rng(0)
    tables = [table_of(*null_study(kind, random), 99, seed) for seed in range(100)]
    assert sum(table["p_corrected"].min() <= 0.05 for table in tables) <= 10
    assert 0.015 < np.mean([table["p_value"] <= 0.05 for table in tables]) < 0.065


@pytest.mark.parametrize("kind", ["groups", "score"])
def test_unequal_variances_do_not_reach_the_far_tail_of_many_columns(kind):
    random, alarms = np.random.default_rng(0), 0
    for seed in range(100):
        by = np.arange(20) % 2 if kind == "groups" else random.lognormal(size=40)
        values = random.normal(size=(len(by), 500)) * (0.3 + by[:, None])
        alarms += table_of(values, Design(names(by) if kind == "groups" else by), 99, seed)["p_corrected"].min() <= 0.05
    assert alarms <= 10


@pytest.mark.parametrize("sites", [1, 3])
def test_a_flip_gives_the_statistic_of_the_flipped_values(sites):
    random, families, site = np.random.default_rng(0), np.arange(36) // 2, np.arange(36) // 2 % sites
    values = random.normal(size=(36, 4)) + 2 * site[:, None]
    design, signs = Design(random.normal(site), families=families, sites=site), random.choice([-1, 1], (1, 18))
    regression = Regression(design, design.contrasts[0], np.ones(36, dtype=bool))
    means = pd.DataFrame(values).groupby(site).transform("mean").to_numpy()
    flipped = means + signs.T[families] * (values - means)
    squares = Flips(regression, regression.residuals(values)[0]).squares(signs)
    np.testing.assert_allclose(squares[:, 0], table_of(flipped, design, 1)["statistic"] ** 2, rtol=1e-4)


def test_a_difference_is_found_when_only_patients_came_twice():
    random, people = np.random.default_rng(0), np.r_[np.arange(20), np.repeat(np.arange(20, 40), 2)]
    values = random.normal(size=(60, 1)) + 2.0 * (people >= 20)[:, None]
    assert table_of(values, Design(people >= 20, participants=people))["p_corrected"][0] <= 0.01


def test_a_lone_finding_among_thousands_gets_a_small_q_value():
    random, ill = np.random.default_rng(0), np.arange(60) % 2
    values = random.normal(size=(60, 2000))
    values[:, 1500] += 3 * ill
    assert table_of(values, Design(ill)).query("q_value <= 0.05").index.tolist() == [1500]


def test_what_cannot_be_tested_is_nan_and_spoils_nothing():
    ill = np.arange(20) % 2
    values = np.column_stack([np.full(20, 0.1), np.where(ill, np.nan, np.arange(20)), np.full(20, np.nan), ill])
    assert table_of(values, Design(ill))["p_corrected"].fillna(-1).tolist() == [-1, -1, -1, 0.005]
    assert table_of(np.arange(20.0)[:, None], Design(ill, ill))["p_value"].isna().all()


def test_parts_keep_their_own_covariates_and_share_the_correction():
    random, ill = np.random.default_rng(0), np.arange(60) % 2
    size = random.normal(2.0 * ill)
    values = size[:, None] + random.normal(size=(60, 1))
    noise = random.normal(size=(60, 30))
    table = joint_permutation_test([(values, Design(ill, size)), (values, Design(ill)), (noise, Design(ill))]).table
    assert table["p_corrected"][1] < 0.05 < table["p_value"][0]
    assert table["p_corrected"][0] > table_of(values, Design(ill, size))["p_corrected"][0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Design([1, 1, 1]), "only one value"),
        (lambda: Design([0, 1], participants=[1]), "same number of rows"),
        (lambda: Design([0, 1], participants=[1, 1], families=[1, 2]), "one family"),
        (lambda: Design([0, 1], [1, np.inf]), "infinite"),
        (lambda: Design([0, 1], pd.to_datetime(["2020", "2021"])), "dates"),
        (lambda: network_based_statistic(np.ones((2, 1)), Design([0, 1]), ([-1], [0])), "count from 0"),
        (lambda: permutation_test(np.ones(2), Design([0, 1])), "shape"),
        (lambda: permutation_test([[np.inf], [1]], Design([0, 1])), "infinite"),
    ],
)
def test_bad_arrays_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_network_based_statistic_finds_a_connected_set_and_not_scattered_links():
    random, ill, (first, second) = np.random.default_rng(0), np.arange(80) % 2, np.triu_indices(24, 1)
    values, star, lone = (
        random.normal(size=(80, len(first))),
        (first == 0) & (second <= 8),
        (first == 20) & (second == 21),
    )
    values[:, star | lone] += 1.3 * ill[:, None]
    table = network_based_statistic(values, Design(ill), (first, second), permutations=499).table
    assert (table["component"][star] == 1).all() and (table["p_component"][star] < 0.01).all()
    assert table["component_links"][lone].item() == 1 and table["p_component"][lone].item() > 0.2
    assert table["component"].notna().equals(table["statistic"].abs() > 3.1)


def test_the_network_based_statistic_seldom_finds_a_component_in_noise():
    random, design, ends = np.random.default_rng(0), Design(np.arange(40) % 2), np.triu_indices(16, 1)
    results = [
        network_based_statistic(random.normal(size=(40, 120)), design, ends, threshold=2, permutations=99, seed=seed)
        for seed in range(100)
    ]
    assert 0 < sum((result.table["p_component"] <= 0.05).any() for result in results) <= 10


def test_graph_measures_have_their_closed_forms():
    triangles = np.kron(np.eye(2), np.ones((3, 3)))
    assert graph_measures(-0.3 * triangles, list("aaabbb")) == pytest.approx(
        {"mean strength": 0.6, "global efficiency": 2 / 5, "clustering": 1, "modularity": 0.5}
    )
    chain = graph_measures(np.diag([1.0, 3.0], 1))  # scaled to 1/2 and 3/2, so the lengths are 2, 2/3 and 8/3
    assert chain == pytest.approx(
        {"mean strength": 4 / 3, "global efficiency": (1 / 2 + 3 / 2 + 3 / 8) / 3, "clustering": 0}
    )
    assert np.isnan(graph_measures(np.zeros((3, 3)))["clustering"])
