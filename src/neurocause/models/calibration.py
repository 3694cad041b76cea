"""From scores to probabilities, by the validation rows."""

import numpy as np
from scipy import optimize, special

COVERAGE = 0.9


def log_loss(probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    chosen = probabilities[np.arange(len(labels)), labels]
    return float(np.average(-np.log(np.maximum(chosen, 1e-12)), weights=weights))


def fit_sharpness(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, log_prior: np.ndarray) -> float:
    """The factor s for which softmax(log prior + s · scores) fits best.

    It is positive, so a model that learned nothing falls back on the class shares and is never reversed.
    The slight penalty keeps it finite when the validation rows are all right.
    """

    def loss(log_factor: float) -> float:
        probabilities = special.softmax(log_prior + np.exp(log_factor) * scores, axis=1)
        return log_loss(probabilities, labels, weights) + log_factor**2 / (2 * weights.sum())

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-5, 5), method="bounded").x))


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
