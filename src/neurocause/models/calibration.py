"""From scores to probabilities, by the validation rows."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

COVERAGE = 0.9


def log_loss(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    chosen = probabilities[np.arange(len(labels)), labels]
    return float(np.average(-np.log(np.maximum(chosen, 1e-12)), weights=weights))


@dataclass(frozen=True)
class Calibration:
    """Probabilities are softmax(sharpness · scores + offsets)."""

    sharpness: float
    offsets: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> "Calibration":
        """The sharpness is positive, so a model that learned nothing falls back on the class `shares` and
        is never reversed. A slight penalty keeps all finite when the validation rows are all right."""
        centre, truth = np.average(scores, axis=0, weights=weights), np.eye(len(shares))[labels]

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            scaled = np.exp(point[0]) * (scores - centre)
            logs = special.log_softmax(np.log(shares) + point[1:] + scaled, axis=1)
            errors = weights[:, None] * (np.exp(logs) - truth)
            gradient = np.array([(errors * scaled).sum(), *errors.sum(axis=0)]) + point
            return point @ point / 2 - weights @ (logs * truth).sum(axis=1), gradient

        start = np.zeros(1 + len(shares))
        point = optimize.minimize(objective, start, jac=True, bounds=[(-10, 10)] * len(start)).x
        return cls(float(np.exp(point[0])), np.log(shares) + point[1:] - np.exp(point[0]) * centre)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return special.softmax(self.sharpness * scores + self.offsets, axis=1)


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
