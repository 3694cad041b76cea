"""Predicted beside observed risk, in groups of rising risk."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from neurocause.evaluation.intervals import mean_with_effects, wilson
from neurocause.evaluation.survival_metrics import follow_up, status_at
from neurocause.participants import participant_weights
from neurocause.tasks.survival import by_horizon
from neurocause.tasks.task import quantile_groups

COLUMNS = [
    "pipeline",
    "split",
    "horizon",
    "group",
    "participants",
    "events",
    "predicted",
    "observed",
    "ci_low",
    "ci_high",
]
_MAX_GROUPS, _PER_GROUP = 5, 40


def by_risk(rows: pd.DataFrame, horizon: float, most: int = _MAX_GROUPS) -> list[pd.DataFrame]:
    """The first repeat of one pipeline's predictions, in up to `most` groups of equal size, the lowest risk first."""
    rows = rows[rows["repeat"] == 1]
    count = int(np.clip(rows["participant_id"].nunique() // _PER_GROUP, 2, most))
    return [own for _, own in rows.groupby(quantile_groups(rows[by_horizon("risk", horizon)].to_numpy(), count))]


def risk_group_table(predictions: pd.DataFrame, horizons: Sequence[float]) -> pd.DataFrame:
    """risk_groups.tsv. `observed` is Aalen and Johansen's, and empty where no one in a group was followed so long."""
    lines = [
        (pipeline, split, horizon, number, *_one_group(group, horizon))
        for (pipeline, split), rows in predictions.groupby(["pipeline", "split"], sort=False)
        for horizon in horizons
        for number, group in enumerate(by_risk(rows, horizon), 1)
    ]
    return pd.DataFrame(lines, columns=COLUMNS)


def _one_group(rows: pd.DataFrame, horizon: float) -> tuple[float, ...]:
    weights, ids = participant_weights(rows["participant_id"].to_numpy(dtype=str)), rows["participant_id"]
    is_case, known = status_at(follow_up(rows, [horizon]), weights / weights.sum(), horizon)
    counted = ids.nunique(), ids[is_case].nunique(), np.average(rows[by_horizon("risk", horizon)], weights=weights)
    if not np.isclose(known.sum(), 1):
        return *counted, np.nan, np.nan, np.nan
    observed, effects = mean_with_effects(is_case, known)
    variance, followed = (pd.Series(effects).groupby(ids.to_numpy()).sum() ** 2).sum(), ids[known > 0].nunique()
    observed = min(observed, 1)
    trials = observed * (1 - observed) / variance if variance > 1e-14 else followed
    return *counted, observed, *wilson(observed, trials)
