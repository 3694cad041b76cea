"""A metric's 95% interval, from its variance over resamples.

The resamples' own percentiles would miss the true value far too often where a class is small.
"""

from typing import Any

import numpy as np

_NORMAL = 1.959964


def interval(metric: str, value: float, variance: float, members: np.ndarray, calls: np.ndarray) -> tuple[Any, Any]:
    """Wilson's, for a proportion of as many trials as would have this variance.

    `members` and `calls` count, for each class, the participants who are in it and those who were put in it.
    """
    spread = value * (1 - value)
    if metric == "auc":
        loss, doubt = unseen(members[members > 0])
        low, high = wilson(value, (spread + loss) / (variance + doubt))
        surest = wilson(1, loss / doubt)[0]  # nothing is surer than a perfect result
        return min(low, surest), max(high, 1 - surest)
    trials = _most_trials(metric, members, calls)
    if min(spread, variance) > 1e-14:
        trials = min(trials, spread / variance)
    return wilson(value, max(trials, 1))


def wilson(share: Any, trials: Any) -> tuple[Any, Any]:
    pull = _NORMAL**2 / trials
    centre, half = share + pull / 2, np.sqrt(pull * (share * (1 - share) + pull / 4))
    return np.clip((centre - half) / (1 + pull), 0, share), np.clip((centre + half) / (1 + pull), share, 1)


def unseen(members: np.ndarray) -> tuple[float, float]:
    """What a perfect AUC would lose, and its variance gain, if one member of each class were ranked at random.

    A small class may happen to hold none of the people who look like another class, and no resample can supply them.
    """
    among_rest = 1 / (members.sum() - members)
    reach = (1 / members + among_rest.sum() - among_rest) / len(members)  # of one member, over the mean AUC
    return reach.sum() / 2, (reach**2).sum() / 3


def _most_trials(metric: str, members: np.ndarray, calls: np.ndarray) -> float:
    """The people behind a metric. A class that happens to be all right has no variance, but is no less uncertain."""
    total = members.sum()
    if metric == "accuracy":
        return total
    sizes = {"specificity": total - members, "precision": calls, "f1": members + calls}.get(metric, members)
    if len(members) == 2 and metric != "balanced_accuracy":
        return sizes[1]
    sizes = np.maximum(sizes[members > 0], 1)
    return len(sizes) ** 2 / (1 / sizes).sum()
