"""A second cohort, on which a model of the first is tested."""

from dataclasses import replace

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.columns import SCAN_COLUMNS
from neurocause.cohort.questions import require_answers
from neurocause.errors import InputError
from neurocause.evaluation.shift import Profile
from neurocause.settings import Settings
from neurocause.study.per_visit.opening import CohortSource, open_cohort
from neurocause.study.plans.pipelines import Pipeline, parts, scan_columns
from neurocause.study.plans.planning import labelled

NOT_SHARED = "not recorded in the external cohort"


def open_external(source: CohortSource, cohort: Cohort, pipelines: list[Pipeline], settings: Settings) -> Cohort:
    """Read by the training cohort's schema, with the rows whose diagnosis is one of its classes and whose
    values are possible."""
    outside = labelled(open_cohort(source, settings, scan_columns(pipelines), like=cohort.schema), None, settings)
    require_answers(outside.path, outside.questions)
    classes = cohort.schema.classes
    others = ~outside.rows["diagnosis"].isin(classes).to_numpy()
    outside = outside.without(others, f"diagnosis is not one of {', '.join(classes)}")
    if outside.rows.empty:
        raise _lacks_classes(cohort, outside)
    profile = Profile.fit(cohort, cohort.schema.features, [n for n in scan_columns(pipelines) if cohort.has(n).any()])
    outside = profile.screened(outside, cohort.schema.columns, settings.allow_shift)
    return replace(outside, schema=replace(outside.schema, classes=classes))


def unshared_columns(cohort: Cohort, outside: Cohort, named: list[Pipeline]) -> list[str]:
    """The fields and scans that the external cohort lacks, apart from scans that a `named` pipeline must have."""
    needed = {name for pipeline in named for name in pipeline.scan_columns[:1]}
    scans = [name for name in SCAN_COLUMNS if cohort.has(name).any() and name not in needed]
    return [name for name in [*cohort.schema.record_columns, *scans] if not outside.has(name).any()]


def require_testable(cohort: Cohort, outside: Cohort, pipelines: list[Pipeline]) -> None:
    for pipeline in pipelines:
        rows = pipeline.rows(outside, pipeline.fields(cohort))
        if len(outside.rows) and not rows.any():
            raise InputError(
                f"{outside.path}: {pipeline.name} needs {parts([pipeline])[0].scan_columns[0]}, and no row has any "
                "that is usable. Add it, or choose another --model."
            )
        if len(set(outside.labels[rows])) < 2:
            raise _lacks_classes(cohort, outside)


def _lacks_classes(cohort: Cohort, outside: Cohort) -> InputError:
    return InputError(
        f"{outside.path}, column diagnosis: two or more of the training classes ({', '.join(cohort.schema.classes)}) "
        "are needed here. Name the classes alike in both tables, or use `predict`."
    )
