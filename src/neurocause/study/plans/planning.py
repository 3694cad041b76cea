"""From a request to a checked cohort and its pipelines, before any long computation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.questions import require_answers
from neurocause.errors import InputError, some
from neurocause.models.fields import MIN_PARTICIPANTS
from neurocause.settings import Settings
from neurocause.study.catalogue import build, check_estimator_settings
from neurocause.study.per_visit.opening import CohortSource, loaded, with_ready_scans
from neurocause.study.per_visit.writing import Writer
from neurocause.study.plans.naming import Names, choose_methods, named_pipelines, split_names
from neurocause.study.plans.pipelines import Pipeline, parts, scan_columns
from neurocause.study.plans.questions import leaks_by_fold, open_questions


def require_an_input(pipeline: Pipeline, cohort: Cohort, uses_fields: bool) -> None:
    """After fitting, since only a fit settles which fields are used."""
    if not pipeline.scan_columns and not uses_fields:
        raise InputError(
            f"{cohort.path}: {pipeline.name} has no field to go on. Too few participants have a value, or it gives the "
            f"diagnosis away, in {some(pipeline.fields(cohort))}. `neurocause check` shows how each is used."
        )


def open_for(source: CohortSource, models: Names, methods: Names, classes: Names, settings: Settings) -> Cohort:
    """Check the request and ask what must be asked, then open the labelled cohort with the scans that it needs."""
    check_estimator_settings(settings)
    choose_methods(methods, settings)
    Writer.of(settings)
    named, members = named_pipelines(models, methods, settings), _named_members(settings)
    has_ensemble = any(pipeline.model == "ensemble" for pipeline in named)
    scans = scan_columns(named + members * has_ensemble) if named and (members or not has_ensemble) else None
    cohort = loaded(source, settings, scans)
    known = labelled(cohort, classes, settings)
    require_answers(cohort.path, open_questions(known, *leaks_by_fold(known, settings)))
    return labelled(with_ready_scans(cohort, settings, scans), classes, settings)


def choose_pipelines(cohort: Cohort, models: Names, methods: Names, settings: Settings) -> list[Pipeline]:
    """Those named; or else the default ones, led by their ensemble, which is also what `train` fits."""
    pipelines, members = named_pipelines(models, methods, settings), _named_members(settings)
    if not pipelines or (not members and any(pipeline.model == "ensemble" for pipeline in pipelines)):
        defaults = _usable(cohort, default_pipelines(cohort, methods, settings))
        # One HGNN is enough, and age and sex are among the clinical fields.
        spare = [p for p in defaults if p.model == "hgnn"][1:] + [p for p in defaults if p.model == "demographics"]
        members = members or [pipeline for pipeline in defaults if pipeline not in spare]
        pipelines = pipelines or [Pipeline("ensemble")] * (len(members) > 1 and settings.preset != "paper") + defaults
    pipelines = [replace(p, members=tuple(members)) if p.model == "ensemble" else p for p in pipelines]
    require_inputs(cohort, pipelines)
    if settings.llm and not any(pipeline.kind.reads("summary") for pipeline in parts(pipelines)):
        raise InputError("--llm has no effect here: only mediad reads summaries, and it needs volumes.")
    return pipelines if cohort.has("timeseries").any() else [*map(_without_networks, pipelines)]


def _usable(cohort: Cohort, pipelines: list[Pipeline]) -> list[Pipeline]:
    """If `can_train` leaves none, the first stays, and its training says what is wrong."""
    return [pipeline for pipeline in pipelines if can_train(cohort, pipeline)] or pipelines[:1]


def can_train(cohort: Cohort, pipeline: Pipeline) -> bool:
    """False for a pipeline on records whose fields are too seldom recorded. It does not look at the labels."""
    if pipeline.kind.needs != "record":
        return True
    recorded = [cohort.participants[cohort.has(name)] for name in pipeline.fields(cohort)]
    return any(len(set(who)) >= 2 * MIN_PARTICIPANTS for who in recorded)


def _named_members(settings: Settings) -> list[Pipeline]:
    names = build("ensemble", settings).members
    if "ensemble" in map(str.casefold, names):
        raise InputError("Setting ensemble.members: an ensemble cannot be its own member.")
    return named_pipelines(names, None, settings)


def _without_networks(pipeline: Pipeline) -> Pipeline:
    return replace(pipeline, method=None, members=tuple(map(_without_networks, pipeline.members)))


def labelled(cohort: Cohort, classes: Names, settings: Settings) -> Cohort:
    if not cohort.has("diagnosis").any():
        raise InputError(
            f"{cohort.path}: no diagnosis is given. Add a diagnosis column, or name yours in a config file: "
            '[columns] diagnosis = "DX".'
        )
    if settings.cognitive_tests == "omit":
        cohort = cohort.ignoring(cohort.schema.cognitive_tests, 'a cognitive test, and cognitive_tests is "omit"')
    return cohort.labelled(split_names(classes) or None)


def default_pipelines(cohort: Cohort, methods: Names, settings: Settings) -> list[Pipeline]:
    """Each paper's pipeline that the cohort allows, then the references."""
    networks, mediad = (named_pipelines(model, methods, settings) for model in ("hgnn", "mediad"))
    papers = networks + mediad if split_names(methods) else mediad + networks
    references = named_pipelines("clinical,demographics,voxels,pearson+svm,tangent+svm", None, settings)
    if split_names(methods):
        require_inputs(cohort, networks)
    pipelines = [pipeline for pipeline in papers + references if cohort.has_any(pipeline.needed_columns(cohort)).any()]
    if not pipelines:
        raise InputError(
            f"{cohort.path}: nothing to predict from. Add a t1w or timeseries column, or clinical fields; "
            "`neurocause check` shows how each column is used."
        )
    return pipelines


def require_inputs(cohort: Cohort, pipelines: Sequence[Pipeline]) -> None:
    for pipeline in parts(pipelines):
        if not cohort.has_any(pipeline.needed_columns(cohort)).any():
            fields = "age or sex" if pipeline.model == "demographics" else "clinical fields"
            reasons = "".join(f" Left out: {reason}." for reason in cohort.excluded["reason"].unique()[:3])
            raise InputError(
                f"{cohort.path}: {pipeline.name} needs {[*pipeline.scan_columns, fields][0]}, and no row has any "
                f"that is usable. Add it, or choose another --model.{reasons}"
            )


def served(cohort: Cohort, pipelines: Sequence[Pipeline], trained_on: Cohort | None = None) -> Cohort:
    """Leave out the rows that no pipeline on scans can take, so that references are tested on the same people."""
    on_scans = [pipeline for pipeline in parts(pipelines) if pipeline.scan_columns]
    if not on_scans:
        return cohort
    columns = scan_columns(on_scans)
    taken = np.any([pipeline.rows(cohort, pipeline.fields(trained_on or cohort)) for pipeline in on_scans], axis=0)
    cohort = cohort.without(~taken, f"no {' or '.join(columns)}")
    for column in columns:
        if needing := [p.family for p in on_scans if column in p.scan_columns and not p.kind.flexible]:
            reason = f"no usable {column}: left out of {some(dict.fromkeys(needing), 3)} only"
            cohort = cohort.noting(dict.fromkeys(cohort.rows.index[~cohort.has(column)], reason))
    return cohort
