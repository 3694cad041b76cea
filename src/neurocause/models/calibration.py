"""From scores to probabilities and prediction sets, by the validation rows.

Scores are (rows, parts, classes): a classifier may have several parts, such as an ensemble's members, and a
part's scores are NaN for a row that lacks its input.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy import optimize, special

from neurocause.models.amounts import COVERAGE, NumberCalibration, RiskCalibration, WeighedScores
from neurocause.models.targets import Targets
from neurocause.statistics.regression import log_loss
from neurocause.tasks.classification import Classification, log_softmax
from neurocause.tasks.regression import Regression
from neurocause.tasks.survival import Survival

_OFFSET_SPREAD = 5.0  # wide, since a middle stage needs a large offset when the stages lie far apart
_MIN_PER_CLASS = 5  # participants behind a calibration of its own


@dataclass(frozen=True)
class Calibration:
    """Probabilities are softmax(offsets + Σ inverse_temperature · (scores − centre)), summed over the parts."""

    inverse_temperature: np.ndarray
    centre: np.ndarray
    offsets: np.ndarray
    thresholds: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, targets: Targets) -> "Calibration":
        """From the rows that have a score. The inverse temperature is positive, so a part that learned nothing is never
        reversed, and a slight penalty keeps all finite when the validation rows are all right."""
        rows, prior = has_part(scores).any(axis=1), targets.class_prior
        scores, labels, weights = scores[rows], targets.labels[rows], targets.balanced_weights[rows]
        # Those who have an input need not have the cohort's classes; the weights restore its prior.
        weights = weights * weights.sum() * prior[labels] / np.bincount(labels, weights)[labels]
        seen = weights @ has_part(scores)
        centre = np.einsum("r,rpk->pk", weights, np.nan_to_num(scores)) / np.maximum(seen, 1e-12)[:, None]
        centred, truth = np.nan_to_num(scores - centre), np.eye(len(prior))[labels]
        parts, start = len(seen), np.where(seen > 0, 1 / np.count_nonzero(seen), 0)

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = (start * np.exp(point[:parts]))[:, None] * centred
            logs = log_softmax(np.log(prior) + point[parts:] + scaled.sum(axis=1))
            errors = weights[:, None] * (np.exp(logs) - truth)
            pull = point * np.repeat([1, _OFFSET_SPREAD**-2], [parts, len(prior)])
            gradient = np.concatenate([np.einsum("rk,rpk->p", errors, scaled), errors.sum(axis=0)]) + pull
            return point @ pull / 2 - weights @ (logs * truth).sum(axis=1), gradient

        size = parts + len(prior)
        point = optimize.minimize(objective, np.zeros(size), jac=True, bounds=[(-20, 20)] * size).x
        fitted = cls(start * np.exp(point[:parts]), centre, np.log(prior) + point[parts:], np.zeros(len(prior)))
        fitted.thresholds[:] = set_thresholds(fitted(scores), labels, targets.weights[rows])
        return fitted

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """From (rows, parts, classes) scores to (rows, classes) probabilities."""
        weighed = self.inverse_temperature[:, None] * np.nan_to_num(scores - self.centre)
        return special.softmax(self.offsets + weighed.sum(axis=1), axis=1)


_BY_TASK: dict[type, Any] = {Classification: Calibration, Regression: NumberCalibration, Survival: RiskCalibration}


@dataclass(frozen=True)
class Calibrations:
    """Scores mean less with fewer inputs, so each combination of parts can have a calibration of its own."""

    overall: Any  # of the kind that `_BY_TASK` names
    by_parts: dict[str, Any]

    @classmethod
    def fit(cls, scores: np.ndarray, views: Iterable[np.ndarray], targets: Targets) -> "Calibrations":
        """Each view holds the validation scores with some inputs hidden; its fullest rows are used."""
        by_parts, kind = {}, _BY_TASK[type(targets.task)]
        for view in views:
            parts = has_part(view).any(axis=0)
            full = (has_part(view) == parts).all(axis=1)
            participants = np.bincount(targets.labels, np.where(full, targets.weights, 0))
            if parts.any() and participants.min() >= _MIN_PER_CLASS:
                by_parts[_key(parts)] = kind.fit(np.where(full[:, None, None], view, np.nan), targets)
        return cls(kind.fit(scores, targets), by_parts)

    def of_rows(self, scores: np.ndarray) -> list[Any]:
        """Each row's, by the parts that its (rows, parts, classes) scores have."""
        patterns, of_row = np.unique(has_part(scores), axis=0, return_inverse=True)
        distinct = [self.of_parts(parts) for parts in patterns]
        return [distinct[pattern] for pattern in of_row]

    def of_parts(self, parts: np.ndarray) -> Any:
        """For a row that has the masked `parts`."""
        return self.by_parts.get(_key(parts), self.overall)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """From (rows, parts, width) scores to probabilities, to numbers with their intervals, or to risks."""
        return self._by_row(scores, lambda calibration: calibration)

    def weighed(self, scores: np.ndarray) -> np.ndarray:
        """For an outcome that is an amount: from (rows, parts, width) scores to their (rows, width) weighted sum."""
        return self._by_row(scores, lambda calibration: calibration.weighed)

    def _by_row(self, scores: np.ndarray, step: Callable[[Any], Callable[[np.ndarray], np.ndarray]]) -> np.ndarray:
        results = step(self.overall)(scores)
        if self.by_parts:
            patterns, of_row = np.unique(has_part(scores), axis=0, return_inverse=True)
            for pattern, parts in enumerate(patterns):
                results[of_row == pattern] = step(self.of_parts(parts))(scores[of_row == pattern])
        return results


def input_combinations(present: np.ndarray, limit: int) -> np.ndarray:
    """(combinations, inputs) masks that get a calibration, from the (rows, inputs) that the training rows have.

    They are all that there can be, if those are at most `limit`. Otherwise they are every input together, each one
    alone and each one missing, and then the rows' commonest until there are `limit`. The fullest comes last.
    """
    count = present.shape[1]
    if 2**count <= limit:
        return np.array([*product([False, True], repeat=count)])
    alone = np.eye(count, dtype=bool)
    seen, rows = np.unique(present, axis=0, return_counts=True)
    candidates = np.vstack(
        [present.any(axis=0), alone, ~alone & present.any(axis=0), seen[np.argsort(-rows, kind="stable")]]
    )
    distinct = list(dict.fromkeys(map(tuple, candidates)))
    return np.unique(distinct[: max(limit, 2 * count + 1)], axis=0)


def has_part(scores: np.ndarray) -> Any:
    """From (..., classes) scores to whether there are any."""
    return ~np.isnan(scores[..., 0])


def validation_loss(scores: np.ndarray, targets: Targets) -> float:
    """The mean loss of one part's (rows, width) scores after calibration, which undoes overconfidence."""
    if not targets.has_classes:
        return WeighedScores.fit(scores[:, None], targets)[1]
    rows = has_part(scores)
    probabilities = Calibration.fit(scores[:, None], targets)(scores[rows, None])
    return log_loss(probabilities, targets.labels[rows], targets.balanced_weights[rows])


def set_thresholds(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Class-conditional conformal thresholds: per class, the probability that 90% of its members reach.

    A class with fewer than nine validation participants can never be ruled out.
    """
    thresholds = np.zeros(probabilities.shape[1])
    for label in np.unique(labels):
        own, own_weights = probabilities[labels == label, label], weights[labels == label]
        order = own.argsort()
        below = own[order][own_weights[order].cumsum() <= (1 - COVERAGE) * (own_weights.sum() + 1) + 1e-9]
        thresholds[label] = below.max(initial=0)
    return thresholds


def at_prevalence(probabilities: np.ndarray, prior: np.ndarray, prevalence: np.ndarray) -> np.ndarray:
    """Bayes' rule: from classes as common as `prior` to classes as common as `prevalence`."""
    shifted = probabilities * prevalence / prior
    return shifted / shifted.sum(axis=1, keepdims=True)


def _key(parts: np.ndarray) -> str:
    return "".join(str(int(present)) for present in parts)
