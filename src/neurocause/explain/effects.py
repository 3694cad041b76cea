"""The linear models' signed effects, over the folds of the first repeat."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from neurocause.cohort.cohort import Schema
from neurocause.evaluation.cross_validation import FoldResult
from neurocause.models.effects import ABOVE_MEAN, BELOW_MEAN, PER_SD

_MIN_FOLDS = 3  # for an interval


def effects_table(results: Mapping[Any, Sequence[FoldResult]], schema: Schema) -> pd.DataFrame:
    """Each effect's mean over folds, largest first within each pipeline. Empty if no linear model reads fields.

    The interval is the jackknife's, since each fold leaves one part out. It shows how far the penalised effect would
    move in another sample. The penalty also shrinks effects and shares them among correlated fields, which it does not
    allow for, so it is marked as descriptive.
    """
    by_fold = {
        (fit.predictor.name, fit.fold.number): fit.inspection.effects.assign(pipeline=fit.predictor.name)
        for own in results.values()
        for fold in own
        for fit in fold.parts
        if fit.inspection.effects is not None
    }
    if not by_fold:
        return pd.DataFrame()
    rows = _with_common_steps(pd.concat(by_fold.values(), ignore_index=True))
    effects = rows.groupby(["pipeline", "field", "change", "contrast"], sort=False)["effect"]
    table = effects.agg(effect="mean", spread="std", folds="size").reset_index()
    folds = table["folds"].where(table["folds"] >= _MIN_FOLDS)
    margin = stats.t.ppf(0.975, folds - 1) * table.pop("spread") * (folds - 1) / np.sqrt(folds)
    table.insert(5, "low", table["effect"] - margin)
    table.insert(6, "high", table["effect"] + margin)
    table.insert(7, "interval", np.where(margin.notna(), "descriptive", ""))
    classes, is_single = schema.classes, table["contrast"].max() == 0
    if schema.outcome:
        names = [schema.outcome.score_unit]
    else:
        names = [f"{classes[-1]} against {classes[0]}"] if is_single else [f"{c} against the rest" for c in classes]
    table["contrast"] = np.array(names)[table["contrast"]]
    order = np.lexsort([-table["effect"].abs(), pd.factorize(table["pipeline"])[0]])
    return table.iloc[order].reset_index(drop=True)


def _with_common_steps(rows: pd.DataFrame) -> pd.DataFrame:
    """A field may count as skewed in only some folds. In the others it is a line, whose slope holds for any step."""
    steps = rows["change"].where(rows["change"].isin([ABOVE_MEAN, BELOW_MEAN]))
    step = steps.groupby([rows["pipeline"], rows["field"]]).transform("first")
    return rows.assign(change=rows["change"].mask((rows["change"] == PER_SD) & step.notna(), step))
