"""The `check` workflow."""

from dataclasses import replace
from itertools import count
from typing import Any

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.descriptions import descriptions_path
from neurocause.cohort.formats.frame import FRAME
from neurocause.cohort.questions import FRAME_DESCRIPTIONS
from neurocause.cohort.scans import what_t1_will_add
from neurocause.errors import InputError
from neurocause.evaluation.audit import inseparable, scarce_inputs
from neurocause.evaluation.questions import labelled, leaks_by_fold, open_questions, table_questions
from neurocause.features.inputs import with_own_files
from neurocause.features.opening import CohortSource, loaded
from neurocause.files import write_json
from neurocause.settings import Settings
from neurocause.study.pipelines import Names, split_names
from neurocause.study.planning import Plan, Request


def check(
    cohort: CohortSource, *, classes: Names = None, write_descriptions: bool = False, settings: Settings | None = None
) -> Cohort:
    """The cohort as `evaluate` would use it by default, with the `questions` that must be answered first.

    Those, and whatever else would stop an evaluation, are in its `remarks`.

    Parameters
    ----------
    cohort : path, DataFrame or Cohort
    classes : str or sequence of str
        The diagnoses to keep, the healthy first; by default, all.
    write_descriptions : bool
        Whether to draft the JSON file. One that exists is not overwritten.
    settings : Settings
        Those that `evaluate` would get.
    """
    settings = settings or Settings()
    checked = with_own_files(loaded(cohort, settings, None), None)
    if settings.names_an_outcome or checked.has("diagnosis").any():
        checked = labelled(checked, split_names(classes), settings)
        copies, near_copies = leaks_by_fold(checked, settings)
        questions = open_questions(checked, copies, near_copies)
        checked = _planned(checked, copies, settings)
    else:
        questions = table_questions(checked)
        checked = checked.remarking(
            "No diagnosis is given, so evaluate and train need --outcome, or --time and --event."
        )
    if questions:
        name = FRAME_DESCRIPTIONS if checked.path == FRAME else descriptions_path(checked.path).name
        listed = [f"Question about {question}" for question in questions]
        checked = checked.remarking(*listed, f"evaluate and train would stop until the answers are in {name}.")
    checked = replace(checked, questions=tuple(questions))
    return checked.remarking(_write_draft(checked)) if write_descriptions else checked


def _planned(cohort: Cohort, copies: list[str], settings: Settings) -> Cohort:
    schema = cohort.schema
    remarks = [f"{name} all but gives {schema.target}, so training will leave it out." for name in copies]
    remarks += inseparable(cohort).values()
    if schema.positive:
        remarks.append(f"The positive class is {schema.positive}.")
    elif len(schema.classes) == 2 and not schema.outcome:
        remarks.append(
            "The names do not say who is healthy, so no class is positive. --classes takes the healthy first."
        )
    try:
        plan = Plan.of(cohort, Request().specs(cohort, settings), settings)
        cohort = plan.cohort
        remarks.append(f"evaluate would run {', '.join(plan.predictors)}.")
        remarks += what_t1_will_add(cohort)
        plan.require_enough_for_folds(settings)
        remarks += scarce_inputs(cohort, settings).values()
    except InputError as error:
        remarks += [f"evaluate would stop: {problem}" for problem in error.problems]
    return cohort.remarking(*remarks)


def _write_draft(cohort: Cohort) -> str:
    """An entry for every column, with what the JSON file already says and each question's cautious answer."""
    if cohort.path == FRAME:
        raise InputError(f"A DataFrame has no JSON file to draft. Describe its columns with {FRAME_DESCRIPTIONS}.")
    wanted = descriptions_path(cohort.path)
    entries: dict[str, Any] = {name: {"Description": ""} for name in cohort.schema.columns if name != "session_id"}
    entries |= {name: entry for name, entry in cohort.origin.entries.items() if entry}
    for question in cohort.questions:
        entry, answer = entries.get(question.column, {}), next(iter(question.answers.values()))
        entry = entry if isinstance(entry, dict) else {"Description": entry}
        entries[question.column] = {key: value for key, value in entry.items() if key.title() not in answer} | answer
    drafts = (wanted.with_suffix(f".draft{number if number > 1 else ''}.json") for number in count(1))
    path = next(draft for draft in drafts if not draft.exists()) if wanted.exists() or wanted.is_symlink() else wanted
    write_json(path, entries)
    advice = " It takes the first answer to each question: correct those that are wrong." if cohort.questions else ""
    return f"Wrote {path}.{advice}" + (f" To use it, put it in place of {wanted.name}." if path != wanted else "")
