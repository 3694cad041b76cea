"""Everything that the user must settle before a cohort is trained on. It is all asked at once."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from neurocause.cohort.codes import code_questions
from neurocause.cohort.cohort import Cohort, Schema
from neurocause.cohort.outcome_reading import with_outcome
from neurocause.cohort.questions import Question
from neurocause.errors import InputError
from neurocause.evaluation.overlap import fold_groups
from neurocause.evaluation.splits import make_folds
from neurocause.evaluation.suspects import LEAK_OR_FEATURE, suspect_questions
from neurocause.features.leaks import leaks_across_blocks, leaks_among
from neurocause.settings import Settings


def labelled(cohort: Cohort, classes: Sequence[str], settings: Settings, like: Schema | None = None) -> Cohort:
    """The rows with the outcome that the `settings` or a training cohort `like` have, among any given `classes`."""
    has_outcome = settings.names_an_outcome
    if (classes or not has_outcome) and not cohort.has("diagnosis").any():
        raise InputError(
            f"{cohort.path}: no diagnosis is given. Add a diagnosis column, or name yours in a config file: "
            '[columns] diagnosis = "DX". To predict something else, give --outcome, or --time and --event.'
        )
    if classes or not has_outcome:
        cohort = cohort.labelled(classes or None)
    if has_outcome:
        cohort = with_outcome(cohort, settings, like)
    if settings.cognitive_tests == "omit":
        cohort = cohort.ignoring(cohort.schema.cognitive_tests, 'a cognitive test, and cognitive_tests is "omit"')
    return cohort


def table_questions(cohort: Cohort) -> list[Question]:
    """Those that need no diagnosis."""
    return [*cohort.questions, *code_questions(cohort)]


def open_questions(cohort: Cohort, always: list[str], sometimes: list[str]) -> list[Question]:
    """For a labelled cohort and its `leaks_by_fold`. The labels only decide whether to ask, and never the answer."""
    finding = f"it nearly gives {cohort.schema.target}, alone or with a few other columns."
    unsure = [
        Question(name, finding, LEAK_OR_FEATURE) for name in sometimes if name not in cohort.schema.cognitive_tests
    ]
    across = leaks_across_blocks(cohort, [*always, *sometimes])
    finding = f"it all but gives {cohort.schema.target} with a few other columns, which are not all in one block."
    unsure += [Question(name, finding, LEAK_OR_FEATURE) for name in across]
    # What every fold leaves out can change no result.
    of_table = [question for question in table_questions(cohort) if question.column not in always]
    return [*of_table, *unsure, *suspect_questions(_without_codes(cohort, of_table), [*always, *sometimes, *across])]


def _without_codes(cohort: Cohort, questions: list[Question]) -> Cohort:
    """A code that goes with the diagnosis needs only the one question."""
    rows = cohort.rows.copy()
    for question in [question for question in questions if question.column not in cohort.schema.target_columns]:
        codes = next(iter(question.answers.values())).get("Missing", [])
        rows[question.column] = rows[question.column].mask(rows[question.column].isin(codes))
    return replace(cohort, rows=rows)


def leaks_by_fold(cohort: Cohort, settings: Settings) -> tuple[list[str], list[str]]:
    """The fields that would be left out of every fit as copies of the label, and those left out of only some."""
    found = [leaks_among(cohort)]
    with suppress(InputError):  # a split that cannot be made is refused where it is needed
        folds = make_folds(cohort, fold_groups(cohort), settings)
        found += [leaks_among(cohort, fold.train) for fold in folds if fold.repeat == 1]
    counts = Counter(name for names in found for name in names)
    return [n for n in counts if counts[n] == len(found)], [n for n in counts if counts[n] < len(found)]
