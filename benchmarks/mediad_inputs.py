"""What MediAD makes of each input, alone and together.

python benchmarks/mediad_inputs.py [oasis1|no-mmse|simulated]
"""

import sys
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import DATA, SIMULATED, cached, show, simulated_table

from neurocause import Dataset, Predictor, Settings, cross_validate
from neurocause.evaluation import Fold, StudyDesign, prediction_table, summarise
from neurocause.features import Matrices, Table, Volumes
from neurocause.models import Predictions
from neurocause.study.planning import Request

Views = dict[str, tuple[str, ...]]  # a name, and the inputs that the fitted model is given
EVERYTHING = ("scan", "record", "fmri")


def given(X: Dataset, inputs: tuple[str, ...]) -> Dataset:
    """As if the other inputs had not been recorded."""
    if "record" not in inputs:
        X = X.replacing({name: table.without(*table.frame) for name, table in X.of_kind(Table)})
    if "scan" not in inputs:
        X = X.replacing({name: volumes.hidden() for name, volumes in X.of_kind(Volumes)})
    if "fmri" not in inputs:
        X = X.replacing({name: networks.hidden() for name, networks in X.of_kind(Matrices)})
    return X


@dataclass(frozen=True)
class InEachView:
    """An inspection: one fit's predictions under each of the views."""

    views: Views

    @property
    def key(self) -> str:
        return repr(self.views)

    def __call__(self, fitted: Predictor, tested: Dataset) -> dict[str, Predictions]:
        return {name: fitted.predictions(given(tested, inputs)) for name, inputs in self.views.items()}


def measure(table: Path, models: dict[str, Views], settings: Settings, test_rows: int = 0) -> Any:
    """Cross-validated, or with `test_rows` trained once on the rest."""
    settings, request = settings.model_copy(update={"decision": "balanced"}), Request(list(models))
    cohort = Request().open(table, settings)
    study = StudyDesign.of(cohort, settings)
    folds = study.folds
    if test_rows:
        test = np.arange(len(cohort.rows)) < test_rows
        folds = [Fold(1, 1, ~test, test)]
    results = cross_validate(
        {spec.name: spec.predictor(cohort, settings) for spec in request.specs(cohort, settings)},
        study.X,
        study.labels,
        cv=folds,
        inspector=lambda predictor, fold, X: InEachView(models[predictor.name]),
        settings=settings,
    )
    tables = []
    for model, views in models.items():
        for view in views:
            in_view = [replace(result, predictions=result.inspection[view]) for result in results[model]]
            tables.append(prediction_table(study, view, in_view))
    return summarise(pd.concat(tables), cohort.schema.classes, None, 0).to_dict("list")


def oasis(cognitive_tests: Any = "use") -> Any:
    views = {"mediad": EVERYTHING, "mediad, scans alone": ("scan",), "mediad, records alone": ("record",)}
    models = {"mediad": views, "clinical": {"clinical": EVERYTHING}, "voxels": {"voxels": EVERYTHING}}
    return measure(DATA / "oasis1" / "participants.tsv", models, Settings(repeats=3, cognitive_tests=cognitive_tests))


def simulated() -> Any:
    """The disease shows in T1, fMRI and record with independent noise in each."""
    pairs = {f"without {left}": tuple(name for name in EVERYTHING if name != left) for left in EVERYTHING}
    return measure(
        simulated_table(), {"mediad": {"all three": EVERYTHING, **pairs}}, Settings(), test_rows=SIMULATED // 2
    )


if __name__ == "__main__":
    runs = {"oasis1": oasis, "no-mmse": partial(oasis, "omit"), "simulated": simulated}
    for run in sys.argv[1:] or runs:
        metrics = pd.DataFrame(cached(f"mediad_inputs/{run}", runs[run]))
        show(run, metrics.pivot_table("value", "pipeline", "metric", sort=False)[["auc", "balanced_accuracy"]])
