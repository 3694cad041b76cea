"""How each task's predictions are judged. Every table of an evaluation asks a `Scoring`, and so serves any task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Schema
from neurocause.evaluation import metrics
from neurocause.evaluation.auc import estimate_auc, groups_of
from neurocause.evaluation.intervals import Effects, Statistic, auc_interval, normal_interval, unseen, wilson
from neurocause.evaluation.metrics import Estimate, training_widening
from neurocause.evaluation.regression_metrics import r_squared, regression_metrics
from neurocause.evaluation.survival_metrics import concordance, follow_up, survival_metrics
from neurocause.participants import scoring_weights
from neurocause.tasks.survival import EVENT

_CHANCE_IN_R2 = 4  # over the number of people: how far a model of noise can move R², however alike its errors


class Scoring:
    """`metric` is the one that comparisons and the headline go by, `title` its name in a sentence, and `chance` its
    value for a model that knows nothing. All methods take one pipeline's `rows` of predictions on one split."""

    metric: ClassVar[str]
    title: ClassVar[str]
    chance: ClassVar[float]
    test: ClassVar[str]

    @staticmethod
    def of(schema: Schema) -> "Scoring":
        if schema.outcome is None:
            return ClassScoring(schema.classes, schema.positive)
        return RiskScoring(schema.outcome.horizons) if schema.outcome.event else NumberScoring()

    @property
    def with_article(self) -> str:
        return f"{'a' if self.title.startswith('C') else 'an'} {self.title}"

    def estimate(self, rows: pd.DataFrame) -> Statistic:
        raise NotImplementedError

    def with_interval(self, rows: pd.DataFrame) -> Estimate:
        raise NotImplementedError

    def members(self, rows: pd.DataFrame) -> np.ndarray:
        """The numbers of participants on each side that the metric sets against each other."""
        raise NotImplementedError

    def least_variance(self, rows: pd.DataFrame) -> float:
        """Few people can show no spread by chance, so a comparison takes no variance below this."""
        return unseen(self.members(rows))[1]

    def summarise(self, predictions: pd.DataFrame, seed: int) -> pd.DataFrame:
        """metrics.tsv, from the `predictions` of all pipelines and splits."""
        raise NotImplementedError


@dataclass(frozen=True)
class ClassScoring(Scoring):
    classes: Sequence[str]
    positive: str | None = None
    metric, title, chance, test = "auc", "AUC", 0.5, "paired DeLong"

    def estimate(self, rows: pd.DataFrame) -> Statistic:
        return estimate_auc(rows, self.classes)

    def with_interval(self, rows: pd.DataFrame) -> Estimate:
        return metrics.auc_with_interval(rows, self.classes)

    def members(self, rows: pd.DataFrame) -> np.ndarray:
        return rows.groupby("diagnosis")["participant_id"].nunique().to_numpy()

    def summarise(self, predictions: pd.DataFrame, seed: int) -> pd.DataFrame:
        return metrics.summarise(predictions, self.classes, self.positive, seed)


class _AmountScoring(Scoring):
    """Every metric comes with each row's effect on it, from which its variance follows without resampling."""

    test = "paired, by influence functions"

    def _primary(self, rows: pd.DataFrame, weights: np.ndarray) -> Effects:
        raise NotImplementedError

    def _all(self, rows: pd.DataFrame, weights: np.ndarray) -> Mapping[str, Effects]:
        raise NotImplementedError

    def _interval(self, name: str, value: float, variance: float, rows: pd.DataFrame) -> tuple[float, float]:
        raise NotImplementedError

    def estimate(self, rows: pd.DataFrame) -> Statistic:
        return over_repeats(rows, lambda own, weights: {self.metric: self._primary(own, weights)})[self.metric]

    def with_interval(self, rows: pd.DataFrame) -> Estimate:
        return self._estimates(rows, {self.metric: self.estimate(rows)})[self.metric]

    def summarise(self, predictions: pd.DataFrame, seed: int) -> pd.DataFrame:
        lines = [
            (pipeline, split, name, *estimate, rows["participant_id"].nunique())
            for (pipeline, split), rows in predictions.groupby(["pipeline", "split"], sort=False)
            for name, estimate in self._estimates(rows, over_repeats(rows, self._all)).items()
        ]
        return pd.DataFrame(lines, columns=metrics.COLUMNS[:-1])

    def _estimates(self, rows: pd.DataFrame, statistics: Mapping[str, Statistic]) -> dict[str, Estimate]:
        widening, found = training_widening(rows, statistics[self.metric], self.chance), {}
        for name, each in statistics.items():
            is_of_people = name.startswith("observed")  # no model has a part in it
            variance = each.variance * (1 if is_of_people else widening)
            ends = (np.nan, np.nan) if np.isnan(each.value) else self._interval(name, each.value, variance, rows)
            found[name] = each.value, *ends
        return found


@dataclass(frozen=True)
class NumberScoring(_AmountScoring):
    metric, title, chance = "r2", "R²", 0.0

    def members(self, rows: pd.DataFrame) -> np.ndarray:
        return np.repeat(rows["participant_id"].nunique(), min(rows["observed"].nunique(), 2))

    def least_variance(self, rows: pd.DataFrame) -> float:
        return (_CHANCE_IN_R2 / rows["participant_id"].nunique()) ** 2

    def _primary(self, rows: pd.DataFrame, weights: np.ndarray) -> Effects:
        return r_squared(rows, weights)

    def _all(self, rows: pd.DataFrame, weights: np.ndarray) -> Mapping[str, Effects]:
        return regression_metrics(rows, weights)

    def _interval(self, name: str, value: float, variance: float, rows: pd.DataFrame) -> tuple[float, float]:
        if name == "coverage":
            return _share_interval(value, variance, rows)
        if name.startswith("calibration"):
            return normal_interval(value, variance)
        if name != "r2":
            return _positive_interval(value, variance)
        low, high = _positive_interval(1 - value, variance + (1 - value) ** 2 * self.least_variance(rows))
        return 1 - high, 1 - low


@dataclass(frozen=True)
class RiskScoring(_AmountScoring):
    horizons: Sequence[float]
    metric, title, chance = "c_index", "C-index", 0.5

    def members(self, rows: pd.DataFrame) -> np.ndarray:
        return self._sides(rows, self.horizons[-1])

    def _primary(self, rows: pd.DataFrame, weights: np.ndarray) -> Effects:
        return concordance(rows, weights, self.horizons[-1])

    def _all(self, rows: pd.DataFrame, weights: np.ndarray) -> Mapping[str, Effects]:
        return survival_metrics(rows, weights, self.horizons)

    def _interval(self, name: str, value: float, variance: float, rows: pd.DataFrame) -> tuple[float, float]:
        kind, _, horizon = name.rpartition("_")
        if kind.startswith("calibration"):
            return normal_interval(value, variance)
        if name != self.metric and kind != "auc":
            return _share_interval(value, variance, rows)
        members = self.members(rows) if name == self.metric else self._sides(rows, float(horizon))
        return auc_interval(value, variance, members) if len(members) > 1 else _share_interval(value, variance, rows)

    def _sides(self, rows: pd.DataFrame, horizon: float) -> np.ndarray:
        task = follow_up(rows, self.horizons)
        return rows.groupby((task.events == EVENT) & (task.times <= horizon))["participant_id"].nunique().to_numpy()


def over_repeats(
    rows: pd.DataFrame, measure: Callable[[pd.DataFrame, np.ndarray], Mapping[str, Effects]]
) -> dict[str, Statistic]:
    """Each metric's mean over the repeats that have it, with each group's effect on it."""
    weights = scoring_weights(rows)
    repeats = list(rows.groupby("repeat").indices.values())
    found = [measure(rows.iloc[own], weights[own] / weights[own].sum()) for own in repeats]
    groups, owners = np.unique(groups_of(rows).to_numpy()[np.concatenate(repeats)], return_inverse=True)
    statistics = {}
    for name in found[0]:
        values, effects = zip(*(each[name] for each in found), strict=True)
        known = [value for value in values if not np.isnan(value)]
        influence = pd.Series(np.bincount(owners, np.concatenate(effects)) / max(len(known), 1), groups)
        statistics[name] = Statistic(float(np.mean(known)) if known else np.nan, influence)
    return statistics


def _share_interval(value: float, variance: float, rows: pd.DataFrame) -> tuple[float, float]:
    value = min(max(value, 0), 1)
    is_spread = min(value * (1 - value), variance) > 1e-14
    return wilson(value, value * (1 - value) / variance if is_spread else rows["participant_id"].nunique())


def _positive_interval(value: float, variance: float) -> tuple[float, float]:
    """Symmetric in the logarithm, as errors are skewed."""
    if value <= 0:
        return value, value
    low, high = normal_interval(np.log(value), variance / value**2)
    return float(np.exp(low)), float(np.exp(high))
