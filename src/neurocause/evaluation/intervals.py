"""A metric's 95% interval, from its variance over resamples.

The resamples' own percentiles would miss the true value far too often where a class is small.
"""

from typing import Any

import numpy as np
from scipy import stats

_NORMAL = 1.959964


def interval(metric: str, value: float, variance: float, members: np.ndarray, calls: np.ndarray) -> tuple[Any, Any]:
    """Wilson's, for a proportion of as many trials as would have this variance.

    `members` and `calls` count, for each class, the participants who are in it and those who were put in it.
    """
    trials, spread = _most_trials(metric, members, calls), value * (1 - value)
    if min(spread, variance) > 1e-14:
        trials = min(trials, spread / variance)
    # An AUC's variance does not follow from its value, and a small class says little about it.
    quantile = stats.t.ppf(0.975, degrees_of_freedom(members[members > 0])) if metric == "auc" else _NORMAL
    return wilson(value, max(trials, 1), quantile)


def wilson(share: Any, trials: Any, quantile: float = _NORMAL) -> tuple[Any, Any]:
    pull = quantile**2 / trials
    centre, half = share + pull / 2, np.sqrt(pull * (share * (1 - share) + pull / 4))
    return np.clip((centre - half) / (1 + pull), 0, share), np.clip((centre + half) / (1 + pull), share, 1)


def degrees_of_freedom(members: np.ndarray) -> int:
    """Of an AUC's variance. Among more than two classes, a tiny one can move the mean only so far."""
    return max(int(members.min()) - 1, 1 if len(members) == 2 else 4)


def _most_trials(metric: str, members: np.ndarray, calls: np.ndarray) -> float:
    """The people behind a metric. A class that happens to be all right has no variance, but is no less uncertain."""
    total = members.sum()
    if metric == "accuracy":
        return total
    sizes = {"specificity": total - members, "precision": calls, "f1": members + calls}.get(metric, members)
    if len(members) == 2 and metric not in ("auc", "balanced_accuracy"):
        return sizes[1]
    sizes = np.maximum(sizes[members > 0], 1)
    # An AUC uses ranks, which say more than calls do.
    return len(sizes) ** 2 / (1 / sizes).sum() * (2 if metric == "auc" else 1)
