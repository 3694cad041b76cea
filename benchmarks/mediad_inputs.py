"""What MediAD makes of each input, alone and together.

python benchmarks/mediad_inputs.py [oasis1|no-mmse|simulated]
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import DATA, SIMULATED, remembered, show, simulated_table
from neurocause.study.fitting.recipe import Recipe

from neurocause import Settings
from neurocause.evaluation.design import Bench
from neurocause.evaluation.metrics import summarise
from neurocause.evaluation.splits import make_folds
from neurocause.execution.parallel import run_tasks
from neurocause.models.visits import Visits
from neurocause.study.planning import choose_pipelines, open_for

Views = dict[str, tuple[str, ...]]  # a name, and the inputs that the fitted model is given
EVERYTHING = ("scan", "record", "fmri")


def given(visits: Visits, inputs: tuple[str, ...]) -> Visits:
    if "record" not in inputs:
        visits = replace(visits, record=visits.record.map(lambda _: np.nan), summaries=None)
    return replace(
        visits,
        volumes=visits.volumes if "scan" in inputs else None,
        networks=visits.networks if "fmri" in inputs else None,
    )


def fit_and_test(recipe: Recipe, training: tuple[Any, ...], tested: Visits, views: Views) -> dict[str, Any]:
    fitted, _ = recipe.fit(*training)
    return {name: fitted.predict(given(tested, inputs)) for name, inputs in views.items()}


def measure(table: Path, models: dict[str, Views], settings: Settings, test_rows: int = 0) -> Any:
    """Cross-validated, or with `test_rows` trained once on the rest."""
    cohort = open_for(table, None, None, None, settings)
    bench, classes = Bench(cohort, None, settings), cohort.schema.classes
    folds, tasks = make_folds(cohort, bench.rows.groups, settings), []
    if test_rows:
        folds = [replace(folds[0], test=(test := np.arange(len(cohort.rows)) < test_rows), train=~test)]
    for model, views in models.items():
        recipe = bench.recipe(*choose_pipelines(cohort, model, None, settings))
        visits = bench.inputs.visits(recipe)
        tasks += [(recipe, (visits[fold.train], bench.rows[fold.train]), visits[fold.test], views) for fold in folds]
    outcomes = run_tasks(fit_and_test, tasks, len(tasks), "Folds", settings)
    predictions = [
        verdicts.table(classes, "balanced").assign(
            **cohort.rows.loc[fold.test, ["participant_id", "diagnosis"]].to_dict("list"),
            pipeline=name,
            split="cv",
            repeat=fold.repeat,
            fold=fold.number,
        )
        for fold, outcome in zip(folds * len(models), outcomes, strict=True)
        for name, verdicts in outcome.items()
    ]
    by_pipeline = pd.concat(predictions).groupby("pipeline", sort=False)
    return summarise(pd.concat(bench.poolable(rows) for _, rows in by_pipeline), classes, None, 0).to_dict("list")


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
        metrics = pd.DataFrame(remembered(f"mediad_inputs/{run}", runs[run]))
        show(run, metrics.pivot_table("value", "pipeline", "metric", sort=False)[["auc", "balanced_accuracy"]])
