"""From a request to a checked cohort and its pipelines, before any long computation."""

from dataclasses import replace

from neurocause.cohort.cohort import Cohort
from neurocause.errors import InputError
from neurocause.models.fields import MIN_PARTICIPANTS
from neurocause.settings import Settings
from neurocause.study.catalogue import check_estimator_settings
from neurocause.study.opening import CohortSource, open_cohort
from neurocause.study.pipelines import (
    Names,
    Pipeline,
    choose_methods,
    default_pipelines,
    named_pipelines,
    require_inputs,
    scan_columns,
    split_names,
)
from neurocause.study.recipe import safe_to_tell
from neurocause.study.writing import Writer


def plan(
    source: CohortSource, models: Names, methods: Names, classes: Names, settings: Settings
) -> tuple[Cohort, list[Pipeline]]:
    """The labelled cohort, and the pipelines with the primary one first."""
    check_estimator_settings(settings)
    choose_methods(methods, settings)
    Writer.of(settings)
    pipelines = named_pipelines(models, methods, settings)
    cohort = labelled(open_cohort(source, settings, scan_columns(pipelines) if pipelines else None), classes)
    require_inputs(cohort, pipelines)
    pipelines = pipelines or with_usable_fields(cohort, default_pipelines(cohort, methods, settings))
    if settings.llm and not any("summary" in pipeline.kind.also for pipeline in pipelines):
        raise InputError("--llm has no effect here: only mediad reads summaries, and it needs volumes.")
    has_series = cohort.has("timeseries").any()
    return cohort, pipelines if has_series else [replace(pipeline, method=None) for pipeline in pipelines]


def with_usable_fields(cohort: Cohort, pipelines: list[Pipeline]) -> list[Pipeline]:
    """Drop a default reference whose fields are all copies of the label, or too seldom recorded to train on."""

    def can_train(pipeline: Pipeline) -> bool:
        recorded = [cohort.participants[cohort.has(name)] for name in safe_to_tell(cohort, pipeline.fields(cohort))]
        return pipeline.kind.needs != "record" or any(len(set(who)) >= 2 * MIN_PARTICIPANTS for who in recorded)

    # If that leaves none, the pipeline's own training says what is wrong.
    return list(filter(can_train, pipelines)) or pipelines[:1]


def labelled(cohort: Cohort, classes: Names) -> Cohort:
    if not cohort.has("diagnosis").any():
        raise InputError(
            f"{cohort.path}: no diagnosis is given. Add a diagnosis column, or name yours in a config file: "
            '[columns] diagnosis = "DX".'
        )
    return cohort.labelled(split_names(classes) or None)
