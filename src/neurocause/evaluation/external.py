"""A second cohort, on which a model of the first is tested."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from neurocause.cohort.blocks import absence, absent_blocks
from neurocause.cohort.codes import code_questions
from neurocause.cohort.cohort import Cohort
from neurocause.cohort.head_size import head_size_column, volume_fields
from neurocause.cohort.outcome_reading import require_follow_up
from neurocause.cohort.questions import require_answers
from neurocause.errors import InputError, raise_problems
from neurocause.evaluation.questions import labelled
from neurocause.evaluation.shift import Profile
from neurocause.features.inputs import dataset_of, file_inputs
from neurocause.features.opening import CohortSource, open_cohort
from neurocause.models.predictor import BasePredictor
from neurocause.settings import Settings

NOT_SHARED = "not recorded in the external cohort"
_OTHER_SCALE, _OTHER_TIMES = 6.0, 2.0
_TABLE_OPTION = "--external-table"


def open_external(
    source: CohortSource, cohort: Cohort, inputs: Sequence[str], chosen: Sequence[str], settings: Settings
) -> Cohort:
    """Read by the training cohort's schema, with the rows that have its outcome, or one of its classes, and whose
    values are possible. Its scans are opened as far as the pipelines' `inputs` need them. With another outcome, the
    `chosen` diagnoses select its rows too."""
    # The training cohort's tables could hold other people under the same ids.
    theirs = settings.model_copy(update={"tables": settings.external_tables, "blocks": {}})
    outside, outcome = open_cohort(source, theirs, inputs, cohort.schema, _TABLE_OPTION), cohort.schema.outcome
    outside = labelled(outside, chosen if outcome else [], settings, cohort.schema)
    _require_head_sizes(cohort, outside)
    require_answers(outside.path, outside.questions)
    classes = cohort.schema.classes
    if outcome is None:
        others = ~outside.rows["diagnosis"].isin(classes).to_numpy()
        outside = outside.without(others, f"diagnosis is not one of {', '.join(classes)}")
    if outside.rows.empty:
        raise _lacks_classes(cohort, outside)
    if outcome and outcome.column not in settings.allow_shift:
        _require_same_scale(cohort, outside, outcome.column)
    scans = [name for name in inputs if name in file_inputs(cohort.schema)]
    profile = Profile.fit(cohort, cohort.schema.features, [n for n in scans if cohort.has(n).any()])
    outside = profile.screened(outside, cohort.schema.columns, settings.allow_shift)
    return replace(outside, schema=replace(outside.schema, classes=classes))


def unshared_columns(cohort: Cohort, outside: Cohort, needed: Sequence[str]) -> list[str]:
    """The fields and scans that the external cohort lacks, apart from those that are `needed`."""
    absent = [block for block in absent_blocks(outside, cohort.schema) if block in needed]
    raise_problems(f"{outside.path}: {absence(block, cohort.schema, _TABLE_OPTION)}" for block in absent)
    scans = [name for name in file_inputs(cohort.schema) if cohort.has(name).any() and name not in needed]
    return [name for name in [*cohort.schema.record_columns, *scans] if not outside.has(name).any()]


def require_testable(cohort: Cohort, outside: Cohort, predictors: Sequence[BasePredictor]) -> None:
    """Raise an `InputError` unless each of the `predictors` can take rows of two classes from `outside`."""
    require_follow_up(outside)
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


def _require_same_scale(cohort: Cohort, outside: Cohort, name: str) -> None:
    """Months against years, or one test against another."""
    ours, theirs = cohort.rows[name], outside.rows[name]
    ratio = np.sqrt((theirs**2).mean() / (ours**2).mean())
    # A short study in months is no longer than a long one in years, so times with no stated unit get less room.
    is_unstated = bool(cohort.schema.outcome and cohort.schema.outcome.event) and not _states_units(outside, name)
    limit = _OTHER_TIMES if is_unstated else _OTHER_SCALE
    if not 1 / limit < ratio < limit:
        raise InputError(
            f"{outside.path}, column {name}: it runs from {theirs.min():g} to {theirs.max():g}, against {ours.min():g} "
            f"to {ours.max():g} in training. Give it in the same unit or, if it is, name it in the setting allow_shift."
        )
    require_answers(outside.path, [each for each in code_questions(outside) if each.column == name])


def _states_units(cohort: Cohort, name: str) -> bool:
    """In its own JSON file. Its schema has the training cohort's."""
    entry = cohort.origin.entries.get(name)
    return isinstance(entry, dict) and "units" in map(str.casefold, entry)


def _require_head_sizes(cohort: Cohort, outside: Cohort) -> None:
    for block in cohort.schema.blocks:
        head_size = head_size_column(cohort, block)
        if head_size and outside.has_any(volume_fields(cohort, block)).any() and not outside.has(head_size).any():
            raise InputError(
                f"{outside.path}: no row has {head_size}, by which the volumes of block {block} are corrected for "
                'head size. Add it or, to leave them as they are, give it "Role": "ignore" in the training cohort.'
            )


def _lacks_classes(cohort: Cohort, outside: Cohort) -> InputError:
    if cohort.schema.outcome:
        return InputError(f"{outside.path}: too few usable rows have {cohort.schema.outcome} to test it on.")
    return InputError(
        f"{outside.path}, column diagnosis: two or more of the training classes ({', '.join(cohort.schema.classes)}) "
        "are needed here. Name the classes alike in both tables, or use `predict`."
    )
