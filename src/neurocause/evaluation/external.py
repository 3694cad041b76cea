"""A second cohort, on which a model of the first is tested."""

from collections.abc import Sequence
from dataclasses import replace

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.questions import require_answers
from neurocause.errors import InputError
from neurocause.evaluation.questions import labelled
from neurocause.evaluation.shift import Profile
from neurocause.features.inputs import dataset_of, file_inputs
from neurocause.features.opening import CohortSource, open_cohort
from neurocause.models.predictor import BasePredictor
from neurocause.settings import Settings

NOT_SHARED = "not recorded in the external cohort"


def open_external(source: CohortSource, cohort: Cohort, scans: Sequence[str], settings: Settings) -> Cohort:
    """Read by the training cohort's schema, with the rows whose diagnosis is one of its classes and whose
    values are possible."""
    outside = labelled(open_cohort(source, settings, scans, like=cohort.schema), [], settings)
    require_answers(outside.path, outside.questions)
    classes = cohort.schema.classes
    others = ~outside.rows["diagnosis"].isin(classes).to_numpy()
    outside = outside.without(others, f"diagnosis is not one of {', '.join(classes)}")
    if outside.rows.empty:
        raise _lacks_classes(cohort, outside)
    profile = Profile.fit(cohort, cohort.schema.features, [n for n in scans if cohort.has(n).any()])
    outside = profile.screened(outside, cohort.schema.columns, settings.allow_shift)
    return replace(outside, schema=replace(outside.schema, classes=classes))


def unshared_columns(cohort: Cohort, outside: Cohort, needed: Sequence[str]) -> list[str]:
    """The fields and scans that the external cohort lacks, apart from those that are `needed`."""
    scans = [name for name in file_inputs(cohort.schema) if cohort.has(name).any() and name not in needed]
    return [name for name in [*cohort.schema.record_columns, *scans] if not outside.has(name).any()]


def require_testable(cohort: Cohort, outside: Cohort, predictors: Sequence[BasePredictor]) -> None:
    X = dataset_of(outside, cohort.schema)
    for predictor in predictors:
        rows = predictor.usable(X)
        if len(outside.rows) and not rows.any():
            raise InputError(
                f"{outside.path}: {predictor.name} needs {next(iter(predictor.parts[0].inputs))}, and no row has any "
                "that is usable. Add it, or choose another --model."
            )
        if len(set(outside.labels[rows])) < 2:
            raise _lacks_classes(cohort, outside)


def _lacks_classes(cohort: Cohort, outside: Cohort) -> InputError:
    return InputError(
        f"{outside.path}, column diagnosis: two or more of the training classes ({', '.join(cohort.schema.classes)}) "
        "are needed here. Name the classes alike in both tables, or use `predict`."
    )
