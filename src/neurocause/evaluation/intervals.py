"""A metric's 95% interval, from its variance.

Symmetric and percentile intervals miss the true value too often where a class is small.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_NORMAL = 1.959964
Effects = tuple[float, np.ndarray]  # a metric, and each row's part in its error


@dataclass(frozen=True)
class Statistic:
    """`influence` is what each group adds to the error of `value` (DeLong et al. 1988; Obuchowski 1997 for groups)."""

    value: float
    influence: pd.Series

    @property
    def variance(self) -> float:
        """For models that are fixed."""
        count = max(len(self.influence), 2)
        return float((self.influence**2).sum() * count / (count - 1))

    def __sub__(self, other: "Statistic") -> "Statistic":
        return Statistic(self.value - other.value, self.influence.sub(other.influence, fill_value=0))


def mean_with_effects(values: np.ndarray, weights: np.ndarray) -> Effects:
    """`weights` add up to one."""
    mean = float(weights @ values)
    return mean, weights * (values - mean)


def normal_interval(value: float, variance: float) -> tuple[float, float]:
    return value - _NORMAL * variance**0.5, value + _NORMAL * variance**0.5


def auc_interval(value: float, variance: float, members: np.ndarray) -> tuple[Any, Any]:
    """Wilson's, for a proportion with this variance. `members` counts each class's participants."""
    loss, doubt = unseen(members[members > 0])
    low, high = wilson(value, (value * (1 - value) + loss) / (variance + doubt))
    surest = wilson(1, loss / doubt)[0]  # nothing is surer than a perfect result
    return min(low, surest), max(high, 1 - surest)


def share_interval(
    metric: str,
    value: float,
    variance: float,
    widening: float,
    members: np.ndarray,
    calls: np.ndarray,
    positive: int | None,
) -> tuple[Any, Any]:
    """The same for a metric of decisions, whose variance is then multiplied by `widening`.

    `calls` counts the participants who were put in each class.
    """
    spread, trials = value * (1 - value), _most_trials(metric, members, calls, positive)
    if min(spread, variance) > 1e-14:
        trials = min(trials, spread / variance)
    return wilson(value, max(trials / widening, 1))


def wilson(share: Any, trials: Any) -> tuple[Any, Any]:
    pull = _NORMAL**2 / trials
    centre = share + pull / 2
    half_width = np.sqrt(pull * (share * (1 - share) + pull / 4))
    low, high = (centre - half_width) / (1 + pull), (centre + half_width) / (1 + pull)
    return np.clip(low, 0, share), np.clip(high, share, 1)


def unseen(members: np.ndarray) -> tuple[float, float]:
    """What a perfect AUC would lose, and its variance gain, if one member of each class were ranked at random.

    A small class may happen to hold none of the people who look like another class, and no resample can supply them.
    """
    among_rest = 1 / (members.sum() - members)
    reach = (1 / members + among_rest.sum() - among_rest) / len(members)  # of one member, over the mean AUC
    return reach.sum() / 2, (reach**2).sum() / 3


def _most_trials(metric: str, members: np.ndarray, calls: np.ndarray, positive: int | None) -> float:
    """The people behind a metric. A class that happens to be all right has no variance, but is no less uncertain."""
    total = members.sum()
    if metric == "accuracy":
        return total
    sizes = {"specificity": total - members, "precision": calls, "f1": members + calls}.get(metric, members)
    if positive is not None and metric != "balanced_accuracy":
        return sizes[positive]
    sizes = np.maximum(sizes[members > 0], 1)
    return len(sizes) ** 2 / (1 / sizes).sum()
