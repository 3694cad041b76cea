"""From scores to a number with its interval, or to a curve of risk, by the validation rows. See calibration.py."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from neurocause.models.targets import Targets
from neurocause.tasks.regression import Regression
from neurocause.tasks.survival import EVENT, Survival, risk_curves

COVERAGE = 0.9
_COVARIATE_SPREAD = 3.0
_EVENTS_FOR_A_SLOPE = 50


@dataclass(frozen=True)
class WeighedScores:
    """The sum over parts of slopes · (scores − centre). Both are (parts, width)."""

    slopes: np.ndarray
    centre: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, targets: Targets) -> tuple["WeighedScores", float]:
        """It and its mean loss, from the rows that have a score.

        A slope is positive, so a part that learned nothing is never reversed. The confounders are fitted beside the
        scores and then dropped, or a score would be trusted for what it tells of the site.
        """
        has_part = ~np.isnan(scores[..., 0])
        weights = np.where(has_part.any(axis=1), targets.weights, 0)
        seen = weights @ has_part
        centre = np.einsum("r,rpk->pk", weights, np.nan_to_num(scores)) / np.maximum(seen, 1e-12)[:, None]
        centred, loss, covariates = (
            np.nan_to_num(scores - centre),
            targets.task.loss(weights),
            targets.adjustment.covariates,
        )
        parts, start = len(seen), np.where(seen > 0, 1 / max(int(np.count_nonzero(seen)), 1), 0)[:, None]
        firmness = np.repeat([1, _COVARIATE_SPREAD**-2], [parts, covariates.shape[1]])[:, None]

        def fit_of(point: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = start * np.exp(point[:parts]) * centred
            value, errors = loss(scaled.sum(axis=1) + covariates @ point[parts:])
            return value, np.vstack([np.einsum("rk,rpk->pk", errors, scaled), covariates.T @ errors])

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            point = flat.reshape(len(firmness), -1)
            value, gradient = fit_of(point)
            return value + (firmness * point**2).sum() / 2, (gradient + firmness * point).ravel()

        size = len(firmness) * targets.task.width
        found = optimize.minimize(objective, np.zeros(size), jac=True, bounds=[(-12, 12)] * size)
        point = found.x.reshape(len(firmness), -1)
        return cls(start * np.exp(point[:parts]), centre), fit_of(point)[0] / weights.sum()

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """From (rows, parts, width) scores to (rows, width)."""
        return (self.slopes * np.nan_to_num(scores - self.centre)).sum(axis=1)


@dataclass(frozen=True)
class AmountCalibration:
    """What the calibrations of a number and of a risk share."""

    weighed: WeighedScores

    @property
    def inverse_temperature(self) -> np.ndarray:
        """(parts,): the factor on each one's first score, which is the number's or the event's."""
        return self.weighed.slopes[:, 0]

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        raise NotImplementedError


@dataclass(frozen=True)
class NumberCalibration(AmountCalibration):
    """The prediction is mean + unit · score, and its interval reaches `margin` to either side, within the `limits`."""

    mean: float
    unit: float
    margin: float
    limits: tuple[float, float] | None

    @classmethod
    def fit(cls, scores: np.ndarray, targets: Targets) -> "NumberCalibration":
        """The margin is conformal: the held-out error that a new person's stays within 90% of the time."""
        task, rows = targets.task, ~np.isnan(scores[..., 0]).all(axis=1)
        assert isinstance(task, Regression)
        weighed, weights = WeighedScores.fit(scores, targets)[0], targets.weights[rows]
        rests = task.values[rows] - task.unit * weighed(scores[rows])[:, 0]
        mean = float(np.average(rests, weights=weights))
        predicted = cls(weighed, mean, task.unit, 0, task.limits)(scores[rows])[:, 0]
        errors = np.abs(task.values[rows] - predicted)
        order = errors.argsort()
        enough = np.searchsorted(weights[order].cumsum(), COVERAGE * (weights.sum() + 1) - 1e-9)
        return cls(weighed, mean, task.unit, float(errors[order][min(enough, len(order) - 1)]), task.limits)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """From (rows, parts, 1) scores to (rows, 3): the prediction, and the ends of its interval."""
        limits = self.limits or (-np.inf, np.inf)
        predicted = (self.mean + self.unit * self.weighed(scores)).clip(*limits)
        return (predicted + np.array([0, -self.margin, self.margin])).clip(*limits)


@dataclass(frozen=True)
class RiskCalibration(AmountCalibration):
    """`hazards` are the (steps, causes) baseline at the times `steps`, and `usual` everyone's risk by then."""

    steps: np.ndarray
    hazards: np.ndarray
    usual: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, targets: Targets) -> "RiskCalibration":
        rows = ~np.isnan(scores[..., 0]).all(axis=1)
        task, weights = targets.task[rows], targets.weights[rows]
        assert isinstance(task, Survival)
        weighed = WeighedScores.fit(scores, _within_horizon(targets))[0]
        hazards = task.baseline_hazards(weights, weighed(scores[rows]))
        return cls(weighed, task.steps, hazards, task.incidence(weights, task.steps))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """From (rows, parts, causes) scores to (rows, steps) risks."""
        return risk_curves(self.weighed(scores), self.hazards)


def _within_horizon(targets: Targets) -> Targets:
    """A marker's effect fades with time. So where there are events enough, later ones have no say in its size."""
    assert isinstance(targets.task, Survival)
    early = targets.task.until(targets.task.horizons[-1])
    return replace(targets, task=early) if targets.weights @ (early.events == EVENT) >= _EVENTS_FOR_A_SLOPE else targets
