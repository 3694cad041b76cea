"""What acting on a pipeline's predictions is worth, at each threshold of risk."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Schema
from neurocause.evaluation.calibration import net_benefit
from neurocause.evaluation.survival_metrics import follow_up, status_at
from neurocause.participants import scoring_weights
from neurocause.tasks.survival import by_horizon

THRESHOLDS = np.arange(1, 100) / 100
COLUMNS = ["pipeline", "split", "condition", "threshold", "net_benefit", "act_on_all"]


def decision_curves(predictions: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """decision_curves.tsv. A number has none."""
    curves = []
    for (pipeline, split), rows in predictions.groupby(["pipeline", "split"], sort=False):
        for condition, is_case, risks, weights in _conditions(rows, schema):
            benefits = (net_benefit(is_case, each, weights, THRESHOLDS) for each in (risks, np.ones(len(rows))))
            curves.append(
                pd.DataFrame(dict(zip(COLUMNS, (pipeline, split, condition, THRESHOLDS, *benefits), strict=True)))
            )
    return pd.concat(curves, ignore_index=True) if curves else pd.DataFrame(columns=COLUMNS)


def _conditions(rows: pd.DataFrame, schema: Schema) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """What one might act on: the event by each horizon, each stage or worse, or each class but the healthy one."""
    weights = scoring_weights(rows)
    weights /= weights.sum()
    if schema.outcome:
        for horizon in schema.outcome.horizons:
            is_case, known = status_at(follow_up(rows, [horizon]), weights, horizon)
            if np.isclose(known.sum(), 1):
                yield (name := by_horizon("risk", horizon)), is_case, rows[name].to_numpy(), known
        return
    classes = schema.classes
    for position, name in enumerate(classes):
        names = classes[position:] if schema.staged else [name]
        is_case = rows["diagnosis"].isin(names).to_numpy()
        if name != schema.reference and is_case.any() and not is_case.all():
            yield " or ".join(names), is_case, rows[[f"p_{each}" for each in names]].sum(axis=1).to_numpy(), weights
