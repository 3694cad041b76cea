"""A metric's 95% interval, from its variance over resamples.

The resamples' own percentiles would miss the true value far too often where a class is small.
"""

import numpy as np
from scipy import stats


def interval(metric: str, value: float, variance: float, class_sizes: np.ndarray) -> tuple[float, float]:
    """Wilson's, for a proportion of as many trials as would have this variance."""
    if variance < 1e-18:  # each class is all right or all wrong: Clopper and Pearson's bound
        bound = 0.025 ** (1 / class_sizes.min())
        return value * bound, 1 - (1 - value) * bound
    # An AUC's variance does not follow from its value, and the smallest class says little about it.
    quantile = stats.t.ppf(0.975, max(class_sizes.min() - 1, 1) if metric == "auc" else np.inf)
    spread = value * (1 - value)
    pull = quantile**2 / np.clip(spread / variance, 1, _most_trials(metric, class_sizes))
    centre, half = value + pull / 2, np.sqrt(pull * spread + pull**2 / 4)
    return np.clip((centre - half) / (1 + pull), 0, value), np.clip((centre + half) / (1 + pull), value, 1)


def _most_trials(metric: str, sizes: np.ndarray) -> float:
    """A small class that happens to be all right adds no variance to a mean over classes, but is no less uncertain."""
    if metric in ("accuracy", "specificity") or (len(sizes) == 2 and metric not in ("auc", "balanced_accuracy")):
        return np.inf
    # An AUC uses ranks, which say more than calls do.
    return len(sizes) ** 2 / (1 / sizes).sum() * (2 if metric == "auc" else 1)
