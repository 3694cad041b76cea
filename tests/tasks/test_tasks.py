"""Losses, curves and metrics of numbers and times to an event, against statsmodels, scikit-learn and closed forms."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special
from sklearn import metrics
from statsmodels.api import GLM, families
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import CumIncidenceRight

from neurocause import InputError
from neurocause.evaluation.regression_metrics import regression_metrics
from neurocause.evaluation.survival_metrics import survival_metrics
from neurocause.statistics.regression import penalised_regression
from neurocause.tasks import Regression, Survival
from neurocause.tasks.survival import risk_curves
from neurocause.tasks.task import quantile_groups

SEEDS = st.integers(0, 10_000)


def tied(seed, count=60):
    """Follow-up in whole years, so that events, deaths and censoring coincide, also with the horizon."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, 2))
    ends = np.stack([random.uniform(0, 12, count), *random.exponential(8 * np.exp(-X.T))])
    return Survival(np.ceil(ends.min(axis=0)), ends.argmin(axis=0), (3,)), X


def as_rows(task, risks):
    return pd.DataFrame(task.columns).assign(risk_3=risks)


def test_each_causes_fit_is_statsmodels_cox_model():
    task, X = tied(0, 200)
    ones = np.ones(200)
    slopes = penalised_regression(X, ones[:, None], task.loss(ones), ones, np.eye(2), 1e-9).slopes
    for cause in (1, 2):
        expected = PHReg(task.times, X, task.events == cause, ties="efron").fit().params
        np.testing.assert_allclose(slopes[:, cause - 1], expected, atol=1e-3)


@given(SEEDS, st.sampled_from(["loss", "hinge"]), st.booleans())
def test_a_loss_has_its_own_gradient_and_ignores_rows_without_weight(seed, kind, is_number):
    task, X = tied(seed, 20)
    task, random = Regression(X[:, 0]) if is_number else task, np.random.default_rng(seed)
    weights, scores = random.choice([0, 0.5, 1], 20), random.normal(size=(20, task.width))
    loss = getattr(task, kind)(weights)
    numeric = optimize.approx_fprime(scores.ravel(), lambda flat: loss(flat.reshape(scores.shape))[0], 1e-7)
    np.testing.assert_allclose(loss(scores)[1].ravel(), numeric, atol=1e-4)
    assert loss(scores + 9 * (weights == 0)[:, None])[0] == pytest.approx(loss(scores)[0])


@pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")
@given(SEEDS)
def test_incidence_is_aalen_johansens_by_three_routes(seed):
    task, _ = tied(seed)
    reference, weights = CumIncidenceRight(task.times, task.events), np.full(60, 1 / 60)
    expected = reference.cinc[0][reference.times <= 3][-1]
    assert task.incidence(weights, np.array([3])) == pytest.approx(expected)
    assert survival_metrics(as_rows(task, 0.5), weights, [3])["observed_3"][0] == pytest.approx(expected)
    nothing = np.zeros((60, 2))
    assert risk_curves(nothing, task.baseline_hazards(weights, nothing))[0, -1] == pytest.approx(expected)


def test_risks_follow_the_closed_form_of_constant_hazards():
    hazards, scores = np.tile([0.01, 0.03], (50, 1)), np.log([[1, 1], [2, 1], [2, 5]])
    own = np.exp(scores) * hazards[0]
    expected = own[:, 0] / own.sum(axis=1) * (1 - np.exp(-50 * own.sum(axis=1)))
    np.testing.assert_allclose(risk_curves(scores, hazards)[:, -1], expected)


@given(SEEDS)
def test_without_censoring_the_metrics_are_the_plain_ones(seed):
    task, X = tied(seed)
    task, risks = Survival(task.times, task.events.clip(min=1), (3,)), special.expit(X[:, 0]).round(1).clip(0.05, 0.95)
    found = {
        name: value for name, (value, _) in survival_metrics(as_rows(task, risks), np.full(60, 1 / 60), [3]).items()
    }
    cases = (task.events == 1) & (task.times <= 3)
    assert found["auc_3"] == pytest.approx(metrics.roc_auc_score(cases, risks))
    assert found["brier_3"] == pytest.approx(metrics.brier_score_loss(cases, risks))
    design = np.column_stack([np.ones(60), special.logit(risks)])
    assert found["calibration_slope_3"] == pytest.approx(GLM(cases, design, families.Binomial()).fit().params[1])


def test_unos_c_of_a_worked_example():
    """One of four is censored at 2, so the event at 3 counts (4/3)² times. It outranks one of two."""
    task = Survival([1, 2, 3, 4, 5], [1, 0, 1, 0, 0], (3,))
    found = survival_metrics(as_rows(task, [0.9, 0.1, 0.5, 0.6, 0.2]), np.full(5, 0.2), [3])
    assert found["c_index"][0] == pytest.approx((4 + 16 / 9) / (4 + 2 * 16 / 9))
    assert found["brier_3"][0] == pytest.approx((0.1**2 + 4 / 3 * (0.5**2 + 0.6**2 + 0.2**2)) / 5)


def test_the_variances_are_those_between_samples():
    found = []
    for task, X in (tied(seed, 150) for seed in range(150)):
        weights, predicted = np.full(150, 1 / 150), X[:, 0] + X[:, 1]
        numbers = pd.DataFrame({"observed": X[:, 0], "predicted": predicted / 2, "lower": -1.0, "upper": 1.0})
        risks = as_rows(task, special.expit(X[:, 0] - 1))
        found.append(survival_metrics(risks, weights, [3]) | regression_metrics(numbers, weights))
    for name in found[0]:
        values, variances = zip(*((each[name][0], (each[name][1] ** 2).sum()) for each in found), strict=True)
        assert np.median(variances) ** 0.5 == pytest.approx(np.std(values), rel=0.2), name


@given(SEEDS)
def test_metrics_of_numbers_are_scikit_learns(seed):
    observed, predicted, weights = np.random.default_rng(seed).uniform(0.1, 1, (3, 20))
    rows = pd.DataFrame({"observed": observed, "predicted": predicted, "lower": 0.0, "upper": 0.5})
    found, options = regression_metrics(rows, weights / weights.sum()), {"sample_weight": weights}
    scorers = {"r2": metrics.r2_score, "mae": metrics.mean_absolute_error, "rmse": metrics.root_mean_squared_error}
    for name, scorer in scorers.items():
        assert found[name][0] == pytest.approx(scorer(observed, predicted, **options))


@given(st.lists(st.integers(0, 6), min_size=1, max_size=30), st.integers(2, 5))
def test_quantile_groups_are_ordered_and_never_empty(values, count):
    groups = quantile_groups(np.array(values), count)
    assert set(groups) == set(range(groups.max() + 1)) and groups.max() < count
    assert (np.diff(groups[np.argsort(values)]) >= 0).all() and len({*zip(values, groups, strict=True)}) == len(
        {*values}
    )
    assert groups.any() == (len(set(values)) > 1)


@pytest.mark.parametrize(
    ("times", "events", "horizons"), [([1, -1], [0, 1], [1]), ([1, 2], [0, 3], [1]), ([1], [1], [])]
)
def test_impossible_follow_up_is_refused(times, events, horizons):
    with pytest.raises(InputError):
        Survival(times, events, horizons)
