"""Which row of another table is of the same person and visit as a cohort's row. In doubt, none is."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from neurocause.cohort.cohort import KEYS
from neurocause.cohort.identifiers import identity_key, split_visit

NO_ID, OTHER_VISIT = "no such id", "no row that is surely of this person and visit"
# Visits by their `identity_key`: those that are counted from one, and those named for the time since baseline.
_COUNTED = re.compile(r"((?:mr|v|visit|t|tp|time ?point|scan|run|wave) )?(\d{1,3})")
_UNIT = r"(?:d|days?|w|wk|weeks?|m|mo|months?|y|yrs?|years?)"
_BASELINE = re.compile(rf"bl|base(line)?|sc|screening|pre|{_UNIT} 0|0 {_UNIT}")
_LATER = re.compile(rf"(fu|follow|post|retest).*|{_UNIT} \d+|\d+ {_UNIT}")
_VISIT_COLUMN = re.compile(
    r"(visit|session|time_?point|wave)(_?(id|code|name|label|no|num|number))?|viscode2?|naccvnum|redcap_event_name"
)


class _Row(NamedTuple):
    """`key` is what is compared, and `person` the id as typed, less any visit that `key` leaves out."""

    number: int
    id: str
    key: str
    person: str
    visit: str


@dataclass(frozen=True)
class Matches:
    """`pairs` has the other table's row number for each of the cohort's that found one. `ours_alone` and
    `theirs_alone` give the reason for each row that did not."""

    pairs: pd.Series
    ours_alone: dict[int, str]
    theirs_alone: dict[int, str]


def match_rows(ours: pd.DataFrame, theirs: pd.DataFrame) -> Matches:
    """Both have the columns `participant_id` and `session_id`, as text. A match of the ids as typed comes first."""
    pairs: dict[int, int] = {}
    for reading in (_as_typed, _in_any_spelling, _with_visit_apart):
        our_people, their_people = _people(ours, reading), _people(theirs, reading)
        visits = {row.visit for rows in their_people.values() for row in rows}
        taken = set(pairs.values())
        for key, rows in our_people.items():
            for row in rows:
                partner = _partner(row, rows, their_people.get(key, []), visits)
                if partner and partner.number not in taken:
                    pairs.setdefault(row.number, partner.number)
    return Matches(
        pd.Series(pairs, dtype=int),
        _alone(our_people, their_people, set(pairs)),
        _alone(their_people, our_people, set(pairs.values())),
    )


def later_visits(table: pd.DataFrame) -> dict[str, list[str]]:
    """The later visits that columns such as `viscode` name, in a `table` of text whose keys name no visit."""
    if table["session_id"].any() or all(split_visit(_time_point(each))[1] for each in table["participant_id"]):
        return {}
    found = {}
    for name in filter(_VISIT_COLUMN.fullmatch, table.columns):
        visits = {cell: _visit_key(cell) for cell in table[name].unique() if cell}
        keys = set(visits.values())
        if later := [cell for cell, visit in visits.items() if not _is_first(visit, keys)]:
            found[name] = later
    return found


def _partner(row: _Row, ours: list[_Row], theirs: list[_Row], their_visits: set[str]) -> _Row | None:
    """`ours` and `theirs` are the rows whose key is that of `row`."""
    if len({each.person for each in ours}) > 1:  # 007 and 7 may be two people
        return None
    same_visit = [each for each in theirs if each.visit == row.visit]
    if row.visit and same_visit:
        is_only = len(same_visit) == 1 and sum(each.visit == row.visit for each in ours) == 1
        return same_visit[0] if is_only else None
    if same_visit and len(ours) == 1:
        return same_visit[0] if len(same_visit) == 1 else None
    if len(theirs) != 1 or len({each.id for each in ours}) > 1:
        return None
    if not theirs[0].visit:
        return theirs[0]
    if not row.visit and len(ours) == 1 and _is_first(theirs[0].visit, their_visits):
        return theirs[0]
    return None


def _is_first(visit: str, visits: set[str]) -> bool:
    """Whether a visit's name marks it as the first of a table's `visits`, or says nothing and is the only one."""
    if _BASELINE.fullmatch(visit):
        return True
    if counted := _COUNTED.fullmatch(visit):
        has_earlier = not visits.isdisjoint([f"{counted[1] or ''}0", "bl", "baseline"])
        return int(counted[2]) <= (0 if has_earlier else 1)
    return len(visits) == 1 and not _LATER.fullmatch(visit)


def _people(table: pd.DataFrame, reading: Callable[[str, str], tuple[str, str, str]]) -> dict[str, list[_Row]]:
    people = defaultdict(list)
    for number, participant, session in table[KEYS].itertuples():
        row = _Row(number, participant, *reading(participant, _visit_key(session)))
        people[row.key].append(row)
    return dict(people)


def _as_typed(participant: str, session: str) -> tuple[str, str, str]:
    return participant, participant, session


def _in_any_spelling(participant: str, session: str) -> tuple[str, str, str]:
    return identity_key(_time_point(participant)), participant, session


def _with_visit_apart(participant: str, session: str) -> tuple[str, str, str]:
    person, visit = split_visit(_time_point(participant))
    named = dict.fromkeys(filter(None, [_visit_key(visit), session]))
    return identity_key(person), person, " ".join(named)


def _time_point(participant: str) -> str:
    """FreeSurfer's longitudinal stream names a visit `<time point>.long.<template>`."""
    return participant.partition(".long.")[0]


def _visit_key(session: str) -> str:
    return identity_key(re.sub(r"^ses(sion)?[-_ ]?(?=\w)", "", session, flags=re.IGNORECASE))


def _alone(people: dict[str, list[_Row]], others: dict[str, list[_Row]], paired: set[int]) -> dict[int, str]:
    return {
        row.number: OTHER_VISIT if key in others else NO_ID
        for key, rows in people.items()
        for row in rows
        if row.number not in paired
    }
