"""The `train` workflow."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from neurocause.cohort.cohort import Cohort, Schema
from neurocause.cohort.columns import Column
from neurocause.cohort.descriptions import Description
from neurocause.cohort.region_naming import portable_atlas
from neurocause.errors import InputError
from neurocause.evaluation.membership import membership_auc
from neurocause.evaluation.shift import Profile
from neurocause.evaluation.splits import MIN_PER_CLASS, require_enough
from neurocause.files import array_hash
from neurocause.models.targets import Checkpoint
from neurocause.models.visits import Visits
from neurocause.settings import Settings
from neurocause.study.catalogue import build
from neurocause.study.execution.parallel import sharing_gpu
from neurocause.study.execution.resuming import remembered_tasks
from neurocause.study.findings import audit
from neurocause.study.fitting.bench import Bench
from neurocause.study.fitting.evidence import evenly
from neurocause.study.fitting.recipe import Recipe, fields_of
from neurocause.study.fitting.training_rows import TrainingRows
from neurocause.study.fitting.verdicts import side_by_side
from neurocause.study.outputs import OutputFolder, write_exclusions_beside
from neurocause.study.per_visit.opening import CohortSource
from neurocause.study.plans.naming import Names, choose_methods, split_names
from neurocause.study.plans.pipelines import Pipeline
from neurocause.study.plans.planning import choose_pipelines, open_for, require_an_input, served
from neurocause.study.trained.evaluated import Evaluated
from neurocause.study.trained.kinds import KINDS
from neurocause.study.trained.model import Model, save_model
from neurocause.study.trained.novelty import Novelty

_ROWS_FOR_MEMBERSHIP = 300


def train(
    cohort: CohortSource,
    out: str | Path | None = None,
    *,
    model: str | None = None,
    method: str | None = None,
    classes: Names = None,
    evaluation: str | Path | None = None,
    settings: Settings | None = None,
) -> Model:
    """Fit one pipeline to the whole cohort; by default, the ensemble of those that the cohort allows.

    With `evaluation`, a folder that `evaluate` wrote, its primary pipeline (or `model`) is fitted with its rows and
    settings, and keeps the measured performance. With `out`, the model is saved there, for this user's eyes only.
    It holds no participant's id, so the list of who was left out goes beside it, as `<out>_excluded.tsv`.
    """
    settings, evaluated = settings or Settings(), None if evaluation is None else Evaluated.read(Path(evaluation))
    if evaluated and (method or classes):
        raise InputError("--from repeats the evaluation's method and classes. Name a pipeline with --model only.")
    settings = evaluated.settings(settings) if evaluated else settings
    folder = OutputFolder(out, "train", settings, private=True) if out is not None else None
    cohort, pipeline = (
        evaluated.plan(cohort, model, settings) if evaluated else _plan(cohort, model, method, classes, settings)
    )
    for part in pipeline.parts:
        if part.model == "chebconv":
            raise InputError(
                "chebconv predicts from its training rows, which a model must not hold. It is for evaluate only."
            )
        require_enough(cohort, cohort.has_any(part.needed_columns(cohort)), MIN_PER_CLASS, "training")

    bench = Bench(cohort, None, settings)
    recipes = [bench.whole_recipe(part) for part in pipeline.parts]
    if evaluated:
        evaluated.require_same(pipeline, recipes)
    trained = _fit(bench, pipeline, recipes, evaluated.performance(pipeline) if evaluated else {})
    if folder:
        unadjusted = {name for recipe in recipes for name in bench.rows[recipe.rows(cohort)].passed_over}
        details = {
            "pipelines": {recipe.pipeline.name: recipe.description() for recipe in trained.recipes},
            "left_out_as_label_copies": [
                name for name in pipeline.fields(cohort) if not any(name in recipe.fields for recipe in trained.recipes)
            ],
            "series_cut_to": next((str(recipe.sampling) for recipe in recipes if recipe.sampling), None),
            "membership_auc": trained.membership_auc,
            "adjusted_for": [name for name in bench.rows.confounders if name not in unadjusted],
            "warnings": trained.warnings,
            "summaries": next((summaries.account() for summaries in bench.inputs.summaries), None),
            "performance": trained.performance["metrics"].to_dict("records") if evaluated else None,
            "classes": trained.classes,
            "simulated": cohort.simulated,
            "inputs": {"cohort": cohort.hashes},
        }
        with folder.writing(None, **details) as draft:
            save_model(trained, draft)
        try:
            write_exclusions_beside(folder.path, cohort.excluded)
        except OSError as error:
            raise InputError(
                f"The model is saved, but its list of exclusions cannot be written beside it: {error}"
            ) from None
    return trained


def _plan(
    source: CohortSource, model: str | None, method: str | None, classes: Names, settings: Settings
) -> tuple[Cohort, Pipeline]:
    if len(split_names(model)) > 1 or len(choose_methods(method, settings)) > 1:
        raise InputError("`train` fits one pipeline. Name one --model and one --method.")
    cohort = open_for(source, model, method, classes, settings)
    pipelines = choose_pipelines(cohort, model, method, settings)[:1]
    return served(cohort, pipelines), pipelines[0]


def _fit(bench: Bench, pipeline: Pipeline, recipes: list[Recipe], performance: dict[str, Any]) -> Model:
    cohort, settings, masks = bench.cohort, bench.settings, [recipe.rows(bench.cohort) for recipe in recipes]

    def arguments(recipe: Recipe, rows: Any) -> tuple[Any, ...]:
        return recipe, bench.inputs.visits(recipe)[rows], bench.rows[rows]

    tasks = []
    for recipe, rows in zip(recipes, masks, strict=True):
        key = recipe.key, repr(recipe.sampling), recipe.pipeline, recipe.writer, bench.rows[rows].key
        path = bench.cache.path(key, array_hash(bench.inputs.digests(recipe)[rows]))
        tasks.append((path, partial(arguments, recipe, rows)))
    workers = sharing_gpu(settings, [recipe.classifier for recipe in recipes])
    done = remembered_tasks(_fit_part, tasks, KINDS, f"Training {pipeline.name}", workers)
    fitted, held_out, as_members = zip(*done, strict=True)
    require_an_input(pipeline, cohort, uses_fields=bool(fields_of(fitted)))

    ensemble = build("ensemble", settings)
    targets = bench.rows.targets(ensemble)
    if pipeline.members:
        ensemble.fit_members(side_by_side(list(zip(masks, held_out, strict=True))), targets)
    # Whoever has the folder has each part, so the most telling one counts.
    membership = max(map(membership_auc, as_members, held_out, (targets.labels[rows] for rows in masks)))
    shrunk = [f"{recipe.pipeline.name}: {recipe.shrinking}" for recipe in fitted if recipe.shrinking]
    reading = {name: cohort.reading[name] for name in ("columns", "max_missing_regions")}
    reading["atlas"] = portable_atlas(cohort.reading["atlas"], cohort.schema.regions)
    return Model(
        pipeline,
        list(fitted),
        ensemble if pipeline.members else None,
        Novelty.fit(bench.inputs, list(fitted), targets),
        _shareable(cohort.schema, fields_of(fitted)),
        reading,
        settings.decision,
        cohort.simulated,
        performance,
        [*audit.inseparable(cohort).values(), *shrunk],
        Profile.fit(cohort, fields_of(fitted), pipeline.scan_columns),
        round(membership, 3),
    )


def _fit_part(
    recipe: Recipe, visits: Visits, rows: TrainingRows, checkpoint: Checkpoint
) -> tuple[Recipe, np.ndarray, np.ndarray]:
    """The fitted recipe, its rows' held-out log odds, and those that it gives some of them now; NaN for the others."""
    fitted, held_out = recipe.fit(visits, rows, checkpoint)
    as_members, sample = np.full_like(held_out, np.nan), evenly(len(visits), _ROWS_FOR_MEMBERSHIP)
    as_members[sample] = fitted.classifier.log_odds(fitted.features(visits[sample]))
    return fitted, held_out, as_members


def _shareable(schema: Schema, fields: list[str]) -> Schema:
    """Only the label's and the fields' descriptions are kept, and the kind of map; any other could list participants
    or sites."""
    unused = Column(role="ignore", reason="not used by the model")
    columns = {
        name: column
        if name in [*fields, "diagnosis"]
        else unused.model_copy(update={"role": "ignore" if column.role in ("feature", "text") else column.role})
        for name, column in schema.columns.items()
    }
    if "t1w" in columns:
        kind = Description(map=schema.columns["t1w"].described.map)
        columns["t1w"] = columns["t1w"].model_copy(update={"described": kind})
    return replace(schema, columns=columns)
