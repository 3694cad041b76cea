"""Keeping the pattern of what is missing from telling the diagnosis.

Which tests were done often depends on the diagnosis. So in training, an input whose presence goes with
the class is hidden at random in the classes that have it more often, until all have it equally often.
"""

import numpy as np
from scipy import stats

_ALPHA = 0.05


def presence_rates(present: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How often each input is present, as (classes, inputs), and the χ² p-values of those being equal."""
    members = np.eye(labels.max() + 1)[labels].T * weights
    sizes = members.sum(axis=1, keepdims=True)
    rates, overall = members @ present / sizes, weights @ present / weights.sum()
    chi_square = (sizes * (rates - overall) ** 2).sum(axis=0) / np.maximum(overall * (1 - overall), 1e-9)
    return rates, stats.chi2.sf(chi_square, len(sizes) - 1)


def keep_rates(present: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(classes, inputs): how often to show an input that is present. All zero if some class never has it."""
    rates, p_values = presence_rates(present, labels, weights)
    return np.where(p_values < _ALPHA, rates.min(axis=0) / np.maximum(rates, 1e-9), 1.0)
