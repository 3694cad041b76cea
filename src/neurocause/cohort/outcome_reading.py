"""Making some columns of a loaded cohort its outcome: a number, or the time to an event."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from neurocause.cohort import values
from neurocause.cohort.codes import is_usual_code, piles
from neurocause.cohort.cohort import KEYS, Cohort, Schema
from neurocause.cohort.columns import possible_range
from neurocause.cohort.formats.rows import column_key
from neurocause.cohort.formats.table import has_semicolons
from neurocause.cohort.outcome import Outcome
from neurocause.cohort.quantities import Quantities
from neurocause.errors import InputError, raise_problems, some
from neurocause.settings import Settings
from neurocause.tasks.survival import CENSORED, COMPETING, EVENT, Survival

_CODES = {"0": CENSORED, "1": EVENT, "2": COMPETING, "no": CENSORED, "false": CENSORED, "yes": EVENT, "true": EVENT}
_CODING = "0 for censored, 1 for the event and 2 for a competing event, such as death"
_NO_EVENT = re.compile(r"censor|alive|lost|event.free|^no\b|^none")
_MIN_AT_HORIZON, _MIN_EVENTS_BY_HORIZON = 5, 3  # participants


def with_outcome(cohort: Cohort, settings: Settings, like: Schema | None = None) -> Cohort:
    """The rows that have the outcome which `settings` name, or that of a training cohort `like`. It is no feature."""
    if like and like.outcome:
        outcome = like.outcome
    else:
        event = settings.event and column_key(settings.event)
        outcome = Outcome(column_key(settings.outcome or settings.time or ""), event, settings.horizon)
    _require_columns(cohort, outcome)
    cells = {outcome.column: _numbers(cohort, outcome.column)}
    if outcome.event:
        cells[outcome.event] = _events(cohort, outcome.event)
    columns = dict(cohort.schema.columns)
    for name in cells:
        columns[name] = columns[name].model_copy(
            update={"role": "label", "reason": "what is predicted", "numeric": True}
        )
    if "diagnosis" in columns:
        reason = "no feature; --classes can choose rows by it"
        columns["diagnosis"] = columns["diagnosis"].model_copy(update={"reason": reason})
    cohort = replace(cohort, rows=cohort.rows.assign(**cells), schema=replace(cohort.schema, columns=columns))
    for name in cells:
        cohort = cohort.without(~cohort.has(name), f"no {name}")
    if outcome.event:
        cohort, outcome = _as_follow_up(cohort, outcome)
    elif like is None:
        outcome = _as_number(cohort, outcome)
    return replace(cohort, schema=replace(cohort.schema, outcome=outcome))


def require_follow_up(cohort: Cohort) -> None:
    """Refuse horizons that the `cohort`'s follow-up cannot tell of."""
    if isinstance(task := cohort.task, Survival):
        raise_problems(f"{cohort.path}: {problem}" for problem in _horizon_problems(task, cohort.participants))


def _horizon_problems(task: Survival, participants: np.ndarray) -> Iterator[str]:
    longest = pd.Series(task.times).groupby(participants).max().nlargest(_MIN_AT_HORIZON).min()
    for horizon in task.horizons:
        followed = len(set(participants[task.is_free_at(horizon)]))
        events = len(set(participants[(task.events == EVENT) & (task.times <= horizon)]))
        if followed < _MIN_AT_HORIZON:
            yield (
                f"the horizon {horizon:g} is beyond the follow-up: {followed} participants reached it without an "
                f"event, and {_MIN_AT_HORIZON} are needed. Give a --horizon under {longest:g}, in the times' unit."
            )
        elif events < _MIN_EVENTS_BY_HORIZON:
            yield (
                f"the horizon {horizon:g} is too early: {events} participants had the event by then, and "
                f"{_MIN_EVENTS_BY_HORIZON} are needed. Give a later --horizon, in the unit of the times, "
                f"which run from {task.times.min():g} to {task.times.max():g}."
            )


def _require_columns(cohort: Cohort, outcome: Outcome) -> None:
    known = [name for name in cohort.rows if name not in (*KEYS, *cohort.schema.scan_columns)]
    raise_problems(
        f"{cohort.path}: there is no column {name} to predict. Choose from: {some(known, 20)}."
        for name in outcome.columns
        if name not in known
    )
    if "diagnosis" in outcome.columns:
        raise InputError(f"{cohort.path}: the column diagnosis holds classes, which are predicted by default.")
    if outcome.column == outcome.event:
        raise InputError(f"{cohort.path}: --time and --event both name {outcome.column}. They need a column each.")


def _numbers(cohort: Cohort, name: str) -> pd.Series:
    """A column that was to be no feature is still text."""
    cells, column = cohort.rows[name].dropna(), cohort.schema.columns[name]
    if column.numeric:
        return cells
    quantities = Quantities.of(values.known(cells.astype(str)), name, is_measure=True)
    mark = values.decimal_mark([quantities.cells], "" if has_semicolons(cohort.path) else ".")
    place = f"{cohort.path}, column {name}"
    numbers, problems = quantities.numbers(name, place, column.described, mark, is_trained=False)
    if problems and len(numbers) < len(cells) / 2:
        raise InputError(
            f"{place}: it must hold numbers, not {values.quote_rows(cells.drop(numbers.index).head(2))}. To predict "
            f'classes, name it in a config file: [columns] diagnosis = "{name}".'
        )
    raise_problems(problems)
    return numbers.astype(float)


def _events(cohort: Cohort, name: str) -> pd.Series:
    place, levels = f"{cohort.path}, column {name}", cohort.schema.columns[name].described.levels
    cells = values.known(cohort.rows[name].dropna().astype(str))
    codes = cells.map(values.spelling_key).map(_CODES).astype(float)
    if codes.isna().any():
        raise InputError(
            f"{place}: unknown event codes in {values.quote_rows(cells[codes.isna()].drop_duplicates())}. Write "
            f'{_CODING}; or list a code under "Missing" in the JSON file.'
        )
    meanings = {_CODES.get(values.spelling_key(code)): meaning.casefold() for code, meaning in levels.items()}
    if _NO_EVENT.search(meanings.get(EVENT, "")) or _NO_EVENT.search(meanings.get(COMPETING, "")):
        raise InputError(f"{place}: by its Levels, a code other than 0 means no event. Write {_CODING}.")
    if set(codes) == {EVENT, COMPETING} and not meanings.get(EVENT):
        raise InputError(
            f"{place}: it has 1 and 2 but no 0, as if 1 meant censored. Write {_CODING}. If it is so already, say that "
            f'in the JSON file: "{name}": {{"Levels": {{"1": "the event", "2": "death"}}}}.'
        )
    return codes


def _as_number(cohort: Cohort, outcome: Outcome) -> Outcome:
    name, distinct = outcome.column, cohort.rows[outcome.column].nunique()
    if distinct < 3:
        message = f"{cohort.path}, column {name}: a numeric outcome needs three or more different values."
        if distinct == 2:
            message += f' To predict two classes, name it in a config file: [columns] diagnosis = "{name}".'
        raise InputError(message)
    limits = possible_range(name, cohort.schema.columns[name])
    # JSON has no infinity.
    return replace(outcome, limits=limits and (max(limits[0], -1e300), min(limits[1], 1e300)))


def _as_follow_up(cohort: Cohort, outcome: Outcome) -> tuple[Cohort, Outcome]:
    place, times = f"{cohort.path}, column {outcome.column}", cohort.rows[outcome.column]
    if (times < 0).any():
        raise InputError(
            f"{place}: the time is negative in rows {some(sorted(times.index[times < 0]))}. It runs from baseline to "
            'the event or the last visit. Correct it, delete the row, or list a code under "Missing" in the JSON file.'
        )
    is_stated = cohort.schema.columns[outcome.column].described.range is not None
    if not is_stated and (codes := [code for code in piles(times.to_numpy()) if code >= 88 and is_usual_code(code)]):
        raise InputError(
            f'{place}: {codes[0]:g} is far from the other times. If it means "not recorded", list it under "Missing" '
            'in the JSON file. If it is real, give the column a "Range".'
        )
    cohort = cohort.without((times == 0).to_numpy(), "no follow-up: the time is 0")
    times, is_event = cohort.rows[outcome.column], cohort.rows[outcome.event] == EVENT
    if not is_event.any():
        raise InputError(f"{cohort.path}, column {outcome.event}: no one has the event. Write {_CODING}.")
    if not outcome.horizons:
        outcome = replace(outcome, horizons=(_round_down(times.median()),))
        cohort = cohort.remarking(
            f"Risks are by {outcome.horizons[0]:g}, near the median time. --horizon sets another."
        )
    return cohort, outcome


def _round_down(value: float) -> float:
    """To its first digit."""
    digits = math.floor(math.log10(value))
    return round(math.floor(value / 10**digits) * 10.0**digits, -digits)
