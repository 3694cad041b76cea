"""The `evaluate` workflow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort
from neurocause.errors import InputError
from neurocause.evaluation import splits
from neurocause.evaluation.metrics import summarise
from neurocause.evaluation.result import Evaluation
from neurocause.files import write_text, write_tsv
from neurocause.models.visits import Visits
from neurocause.report.evaluation import evaluation_report
from neurocause.settings import Settings
from neurocause.study import audit
from neurocause.study.opening import CohortSource, open_cohort
from neurocause.study.outputs import OutputFolder
from neurocause.study.parallel import run_tasks
from neurocause.study.pipelines import REFERENCES, Names, Pipeline, require_inputs, scan_columns, served
from neurocause.study.planning import labelled, plan
from neurocause.study.recipe import Recipe
from neurocause.study.sweeps import with_sweeps


def evaluate(
    cohort: CohortSource,
    out: str | Path | None = None,
    *,
    models: Names = None,
    methods: Names = None,
    classes: Names = None,
    external: CohortSource | None = None,
    sweeps: Sequence[str] = (),
    settings: Settings | None = None,
) -> Evaluation:
    """Cross-validate pipelines on shared folds, and test them on `external` after training on everyone.

    With `out`, the tables and report.html are written there.
    """
    settings = settings or Settings()
    folder = OutputFolder(out, "evaluate", settings) if out is not None else None
    cohort, pipelines = plan(cohort, models, methods, classes, settings)
    pipelines = with_sweeps(pipelines, sweeps, settings)
    cohort = served(cohort, pipelines)
    for needed in dict.fromkeys(tuple(pipeline.scan_columns[:1]) or ("diagnosis",) for pipeline in pipelines):
        splits.require_enough_for_folds(cohort, cohort.has_any(needed), settings)
    outside = None if external is None else _external_cohort(external, cohort, pipelines, settings)
    recipes = [Recipe.of(pipeline, cohort, settings) for pipeline in pipelines]

    trials = _trials(recipes, cohort, outside, settings)
    inputs = _Inputs(cohort, settings)
    tasks = _tasks(trials, inputs)
    outcomes = run_tasks(_run, tasks, len(trials), "Training and testing", settings)
    predictions = pd.concat(map(_prediction_rows, trials, outcomes), ignore_index=True)
    findings = [*audit.copy_findings([name for outcome in outcomes for name in outcome.left_out])]
    findings += [*audit.cohort_findings(cohort), *(line for outcome in outcomes for line in outcome.findings)]
    findings += [("summaries", "note", "Summaries", account) for account in inputs.accounts]
    result = Evaluation(
        cohort=cohort,
        external=outside,
        settings=settings,
        pipelines=_pipeline_table(recipes),
        predictions=predictions,
        metrics=summarise(predictions, cohort.schema.classes, settings.seed),
        audit=pd.DataFrame(findings, columns=audit.COLUMNS).drop_duplicates(ignore_index=True),
        curves=_curves(trials, outcomes),
    )
    if folder:
        _write(result, recipes, folder)
    return result


@dataclass(frozen=True)
class _Trial:
    """One pipeline on one fold. `test` masks the rows of `tested`, which is the cohort or the external one."""

    recipe: Recipe
    split: str
    fold: splits.Fold
    tested: Cohort


@dataclass(frozen=True)
class _Outcome:
    probabilities: np.ndarray
    predicted: np.ndarray
    inputs: list[str]
    history: list[dict[str, list[float]]]
    left_out: list[str]
    findings: list[audit.Finding]


def _external_cohort(source: CohortSource, cohort: Cohort, pipelines: list[Pipeline], settings: Settings) -> Cohort:
    outside = open_cohort(source, settings, scan_columns(pipelines), like=cohort.schema)
    splits.require_disjoint(cohort, outside)
    classes = cohort.schema.classes
    outside = labelled(outside, None)
    outside = outside.without(
        ~outside.rows["diagnosis"].isin(classes).to_numpy(), f"diagnosis is not one of {', '.join(classes)}"
    )
    outside = replace(outside, schema=replace(outside.schema, classes=classes))
    if len(outside.rows):
        require_inputs(replace(outside, schema=cohort.schema), [p for p in pipelines if "summary" not in p.kind.also])
    if any(len(set(outside.labels[p.rows(outside, p.fields(cohort))])) < 2 for p in pipelines):
        raise InputError(
            f"{outside.path}, column diagnosis: two or more of the training classes ({', '.join(classes)}) "
            "are needed here. Name the classes alike in both tables, or use `predict`."
        )
    return served(outside, pipelines, trained_on=cohort)


def _trials(recipes: list[Recipe], cohort: Cohort, outside: Cohort | None, settings: Settings) -> list[_Trial]:
    folds, trials = splits.make_folds(cohort, settings), []
    for recipe in recipes:
        rows = recipe.rows(cohort)
        for fold in folds:
            own = replace(fold, train=fold.train & rows, test=fold.test & rows)
            fitted = own.train if own.validation is None else own.train & ~own.validation
            sides = [fitted, own.test] if settings.holdout else [fitted]
            if any(len(set(cohort.labels[side])) < len(cohort.schema.classes) for side in sides):
                raise InputError(f"{cohort.path}: a class is too small for this split. Leave it out with --classes.")
            if own.test.any():
                trials.append(_Trial(recipe, "holdout" if settings.holdout else "cv", own, cohort))
        if outside:
            trials.append(_Trial(recipe, "external", splits.Fold(1, 1, rows, recipe.rows(outside)), outside))
    return trials


class _Inputs:
    """Each cohort's inputs, made once for all the pipelines that share them."""

    def __init__(self, cohort: Cohort, settings: Settings) -> None:
        self.cohort, self.settings = cohort, settings
        self.made: dict[tuple[Any, ...], Visits] = {}
        self.accounts: list[str] = []

    def of(self, recipe: Recipe, cohort: Cohort) -> Visits:
        key = (cohort is self.cohort, recipe.pipeline.method, recipe.grid, recipe.writer, *recipe.fields)
        if key not in self.made:
            self.made[key], summaries = recipe.inputs(cohort, self.cohort.schema, self.settings)
            self.accounts += [summaries.account()] if summaries else []
        return self.made[key]


def _tasks(trials: list[_Trial], inputs: _Inputs) -> Iterator[tuple[Any, ...]]:
    """All inputs are computed first; each task's share of them is cut out when its turn comes."""
    cohort = inputs.cohort
    sources = [(inputs.of(trial.recipe, cohort), inputs.of(trial.recipe, trial.tested)) for trial in trials]
    labels, groups, declared = cohort.labels, splits.fold_groups(cohort), cohort.schema.declared_features

    def task(trial: _Trial, known: Visits, tested: Visits) -> tuple[Any, ...]:
        train, validation = trial.fold.train, trial.fold.validation
        training = (
            known[train],
            labels[train],
            groups[train],
            declared,
            None if validation is None else validation[train],
        )
        return trial.recipe, training, tested[trial.fold.test], trial.tested if trial.split == "external" else None

    return (task(trial, *source) for trial, source in zip(trials, sources, strict=True))


def _run(recipe: Recipe, training: tuple[Any, ...], tested: Visits, outside: Cohort | None) -> _Outcome:
    fitted = recipe.fit(*training)
    return _Outcome(
        *fitted.predict(tested),
        inputs=fitted.inputs_used(tested),
        history=getattr(fitted.classifier, "history_", []),
        left_out=[name for name in recipe.fields if name not in fitted.fields],
        findings=list(audit.field_findings(outside, fitted)) if outside else [],
    )


def _prediction_rows(trial: _Trial, outcome: _Outcome) -> pd.DataFrame:
    rows, classes = trial.tested.rows[trial.fold.test], trial.tested.schema.classes
    return rows[KEYS].assign(
        pipeline=trial.recipe.pipeline.name,
        split=trial.split,
        repeat=trial.fold.repeat,
        fold=trial.fold.number,
        diagnosis=rows["diagnosis"],
        predicted=np.array(classes)[outcome.predicted],
        **{f"p_{name}": outcome.probabilities[:, k] for k, name in enumerate(classes)},
        inputs=outcome.inputs,
    )


def _pipeline_table(recipes: list[Recipe]) -> pd.DataFrame:
    pipelines = [recipe.pipeline for recipe in recipes]
    roles = ["variant" if p.changes else "reference" if p.name in REFERENCES else "other" for p in pipelines]
    return pd.DataFrame(
        {
            "role": ["primary", *roles[1:]],
            "model": [p.model for p in pipelines],
            "method": [p.method if p.kind.needs == "network" else None for p in pipelines],
            "family": [p.family for p in pipelines],
            "changes": [p.changes for p in pipelines],
        },
        index=[p.name for p in pipelines],
    )


def _curves(trials: list[_Trial], outcomes: list[_Outcome]) -> pd.DataFrame:
    lines = [
        (trial.recipe.pipeline.name, f"{run}.{member}", epoch, *losses)
        for run, (trial, outcome) in enumerate(zip(trials, outcomes, strict=True))
        for member, history in enumerate(outcome.history)
        for epoch, losses in enumerate(zip(history["training"], history["validation"], strict=True), 1)
    ]
    return pd.DataFrame(lines, columns=["pipeline", "network", "epoch", "training", "validation"])


def _write(result: Evaluation, recipes: list[Recipe], folder: OutputFolder) -> None:
    excluded, inputs = result.cohort.excluded, {"cohort": result.cohort.hashes}
    if result.external:
        theirs = result.external.excluded
        excluded = pd.concat([excluded, theirs.assign(reason=[f"external cohort: {why}" for why in theirs["reason"]])])
        inputs["external"] = result.external.hashes
    details = {
        "primary": result.primary,
        "classes": result.cohort.schema.classes,
        "simulated": result.cohort.simulated,
        "pipelines": {recipe.pipeline.name: recipe.description() for recipe in recipes},
        "inputs": inputs,
    }
    with folder.writing(excluded, **details) as draft:
        write_tsv(draft / "predictions.tsv", result.predictions)
        write_tsv(draft / "metrics.tsv", result.metrics)
        write_tsv(draft / "audit.tsv", result.audit)
        write_text(draft / "report.html", evaluation_report(result))
