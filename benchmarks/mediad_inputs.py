"""What MediAD makes of each input, alone and together.

python benchmarks/mediad_inputs.py [oasis1|no-mmse|simulated]
"""

import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import DATA, remembered, show, with_intervals

from neurocause import Settings, load_cohort, simulate_cohort
from neurocause.evaluation.metrics import summarise
from neurocause.evaluation.splits import make_folds
from neurocause.models.visits import Visits
from neurocause.study.parallel import run_tasks
from neurocause.study.pipelines import named_pipelines
from neurocause.study.recipe import Recipe

Views = dict[str, tuple[str, ...]]  # a name, and the inputs that the fitted model is given
EVERYTHING = ("scan", "record", "fmri")
SIMULATED_TEST = 600


def given(visits: Visits, inputs: tuple[str, ...]) -> Visits:
    if "record" not in inputs:
        visits = replace(visits, record=visits.record.map(lambda _: np.nan), summaries=None)
    return replace(
        visits,
        volumes=visits.volumes if "scan" in inputs else None,
        networks=visits.networks if "fmri" in inputs else None,
    )


def fit_and_test(recipe: Recipe, training: tuple[Any, ...], tested: Visits, views: Views) -> dict[str, Any]:
    fitted = recipe.fit(*training, declared=[])
    return {name: fitted.predict(given(tested, inputs)) for name, inputs in views.items()}


def measure(table: Path, models: dict[str, Views], settings: Settings, ignored: str = "", test_rows: int = 0) -> Any:
    """Cross-validated, or with `test_rows` trained once on the rest."""
    cohort = load_cohort(table)
    folds, classes = make_folds(cohort, settings), np.array(cohort.schema.classes)
    if test_rows:
        folds = [replace(folds[0], test=(test := np.arange(len(cohort.rows)) < test_rows), train=~test)]
    tasks = []
    for model, views in models.items():
        [pipeline] = named_pipelines(model, None, settings)
        pipeline = pipeline if cohort.has("timeseries").any() else replace(pipeline, method=None)
        recipe = Recipe.of(pipeline, cohort, settings)
        recipe = replace(recipe, fields=[name for name in recipe.fields if name != ignored])
        visits, _ = recipe.inputs(cohort, cohort.schema, settings)
        for fold in folds:
            training = visits[fold.train], cohort.labels[fold.train], cohort.participants[fold.train]
            tasks.append((recipe, training, visits[fold.test], views))
    predictions = [
        cohort.rows.loc[fold.test, ["participant_id", "diagnosis"]].assign(
            pipeline=name,
            split="cv",
            repeat=fold.repeat,
            predicted=classes[predicted],
            **{f"p_{label}": column for label, column in zip(classes, probabilities.T, strict=True)},
        )
        for fold, outcome in zip(
            folds * len(models), run_tasks(fit_and_test, tasks, len(tasks), "Folds", settings), strict=True
        )
        for name, (probabilities, predicted) in outcome.items()
    ]
    return summarise(pd.concat(predictions), classes, 0).to_dict("list")


def oasis(ignored: str = "") -> Any:
    views = {"mediad": EVERYTHING, "mediad, scans alone": ("scan",), "mediad, records alone": ("record",)}
    models = {"mediad": views, "clinical": {"clinical": EVERYTHING}, "voxels": {"voxels": EVERYTHING}}
    return measure(DATA / "oasis1" / "participants.tsv", models, Settings(repeats=1 if ignored else 3), ignored)


def simulated() -> Any:
    """The disease shows in T1, fMRI and record with independent noise in each."""
    pairs = {f"without {left}": tuple(name for name in EVERYTHING if name != left) for left in EVERYTHING}
    with tempfile.TemporaryDirectory() as folder:
        table = simulate_cohort(folder, 240 + SIMULATED_TEST)
        return measure(table, {"mediad": {"all three": EVERYTHING, **pairs}}, Settings(), test_rows=SIMULATED_TEST)


if __name__ == "__main__":
    runs = {"oasis1": oasis, "no-mmse": partial(oasis, "mmse"), "simulated": simulated}
    for run in sys.argv[1:] or runs:
        show(run, with_intervals(remembered(f"mediad_inputs/{run}", runs[run])))
