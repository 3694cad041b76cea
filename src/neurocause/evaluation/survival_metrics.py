"""How well predicted risks hold. The rows have `time`, `event`, and a `risk_<horizon>` for each horizon.

Whoever was followed counts for those like them who were not: by one over Kaplan and Meier's chance of staying
uncensored so long. That takes censoring to be unrelated to the risk.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from neurocause.evaluation.auc import one_against_rest
from neurocause.evaluation.calibration import calibration_metrics
from neurocause.evaluation.intervals import Effects, mean_with_effects
from neurocause.tasks.survival import CENSORED, EVENT, Survival, by_horizon

_PAIRS_AT_ONCE = 2**21


def follow_up(rows: pd.DataFrame, horizons: Sequence[float]) -> Survival:
    return Survival(rows["time"].to_numpy(), rows["event"].to_numpy(), tuple(horizons))


def survival_metrics(rows: pd.DataFrame, weights: np.ndarray, horizons: Sequence[float]) -> dict[str, Effects]:
    """`weights` add up to one. At a horizon, someone with a competing event is one without the event."""
    task, found = follow_up(rows, horizons), {"c_index": concordance(rows, weights, horizons[-1])}
    for horizon in horizons:
        risks, (is_case, known) = rows[by_horizon("risk", horizon)].to_numpy(), status_at(task, weights, horizon)
        nothing, has_both = (np.nan, np.zeros(len(rows))), known @ is_case > 0 and known @ ~is_case > 0
        is_reached = task.times.max() >= horizon or np.isclose(known.sum(), 1)
        own = {
            "auc": one_against_rest(is_case, risks, known) if has_both else nothing,
            **calibration_metrics(is_case, risks, known, weights),
            "observed": mean_with_effects(is_case, known),
            "predicted": mean_with_effects(risks, weights),
        }
        found |= {by_horizon(name, horizon): each if is_reached else nothing for name, each in own.items()}
    return found


def status_at(task: Survival, weights: np.ndarray, horizon: float) -> tuple[np.ndarray, np.ndarray]:
    """Who had the event by the `horizon`, and the `weights` under which those of known status stand for everyone."""
    is_known = task.is_free_at(horizon) | (task.events != CENSORED)
    followed = task.followed_share(weights, np.minimum(task.times, horizon))
    return (task.events == EVENT) & (task.times <= horizon), np.where(is_known, weights / followed, 0)


def concordance(rows: pd.DataFrame, weights: np.ndarray, horizon: float) -> Effects:
    """Uno's C up to the `horizon`: how often someone with the event had a higher risk than one still free of it then.

    A competing event ends a person's part in it, as censoring does.
    """
    times, is_event = rows["time"].to_numpy(), rows["event"].to_numpy() == EVENT
    risks, cases = rows[by_horizon("risk", horizon)].to_numpy(), np.flatnonzero(is_event & (times <= horizon))
    emphasis = weights / Survival(times, is_event, (horizon,)).followed_share(weights, times) ** 2
    right, pairs = np.zeros((2, len(rows)))  # what each row has a part in
    for own in np.array_split(cases, 1 + len(cases) * len(rows) // _PAIRS_AT_ONCE):
        outlasted = (times > times[own, None]) | ((times == times[own, None]) & ~is_event)
        in_order = outlasted * (np.sign(risks[own, None] - risks) + 1) / 2
        for total, counted in ((pairs, outlasted), (right, in_order)):
            total[own] += emphasis[own] * (counted @ weights)
            total += weights * (emphasis[own] @ counted)
    if not pairs.any():
        return np.nan, pairs
    value = right.sum() / pairs.sum()
    return value, 2 * (right - value * pairs) / pairs.sum()
