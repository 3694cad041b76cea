"""Numbers that cannot be measurements: outside a column's range, or piled up far from the rest."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.columns import Column, is_cognitive_test, possible_range
from neurocause.cohort.questions import Question
from neurocause.errors import some

_USUAL_CODE = re.compile(r"-(\d|9+|8+|7+|9+[5-8]|100+)(\.9+)?|(9{1,6}|8{1,6}|7{1,6}|6{2,4}|9+[5-8]|9+[.]9+|8+[.]8+)")
_MIN_PILE = 3
_MIN_REST = 8
_MAX_CODES = 6
_LONGEST_TEST = 300  # seconds


def code_questions(cohort: Cohort) -> Iterator[Question]:
    """About the numbers that reach a model or an adjustment."""
    categories = cohort.confounders.select_dtypes(exclude="number")
    for name, column in cohort.schema.columns.items():
        is_read = column.role in ("feature", "confounder") or [name] == cohort.schema.target_columns
        if column.numeric and is_read and name not in categories:
            yield from _question(name, column, cohort.rows[name].dropna())
    if "diagnosis" in cohort.rows and not (cohort.schema.levels or cohort.schema.outcome):
        yield from _label_question(cohort.schema.columns["diagnosis"], cohort.schema.classes)


def _label_question(column: Column, classes: list[str]) -> Iterator[Question]:
    """A diagnosis of 9 or -1 among 0, 1 and 2."""
    numbers = pd.to_numeric(pd.Series(classes, classes), errors="coerce").astype(float)
    is_code = numbers.map(is_usual_code).astype(bool)
    rest = numbers[~is_code]
    codes = numbers[is_code & ~numbers.between(rest.min(), rest.max() + 1)].index.tolist()
    if codes and len(rest) >= 2:
        answers: dict[str, dict[str, object]] = {
            'If that means "not known"': {"Missing": [*column.described.missing, *codes]},
            "If it is a class": {"Levels": classes},
        }
        yield Question("diagnosis", f"{some(codes)} is a usual code for a missing value.", answers)


def is_usual_code(value: float) -> bool:
    """Whether studies write this number for "not recorded", as they do -4, 99 and 888."""
    return bool(_USUAL_CODE.fullmatch(f"{value:.10g}"))


def piles(values: np.ndarray) -> list[float]:
    """The values at either end that stand apart from the rest as codes do."""
    distinct, counts = np.unique(values, return_counts=True)
    # Only the few outermost values can be codes, and only those that are usual ones or repeated.
    could_be = [count >= _MIN_PILE or is_usual_code(value) for value, count in zip(distinct, counts, strict=True)]
    most = [[*side[:_MAX_CODES], False].index(False) for side in (could_be, could_be[::-1])]
    # Both ends at once, since codes at one would widen the spread against which those at the other are judged.
    for lows, highs in sorted(np.ndindex(most[0] + 1, most[1] + 1), key=sum, reverse=True)[:-1]:
        stop = len(distinct) - highs
        rest, ends = np.repeat(distinct[lows:stop], counts[lows:stop]), [slice(0, lows), slice(stop, None)]
        has_rest = stop - lows >= 2 and len(rest) >= _MIN_REST
        if has_rest and all(_stands_apart(distinct[end], counts[end], rest) for end in ends):
            return [value for end in ends for value in distinct[end].tolist()]
    return []


def _stands_apart(values: np.ndarray, counts: np.ndarray, rest: np.ndarray) -> bool:
    """`rest` is sorted. A usual code needs a smaller gap than another number, and a pile less than a single cell."""
    if not len(values):
        return True
    gap = max(values.min() - rest[-1], rest[0] - values.max())
    span, step = rest[-1] - rest[0], np.median(np.diff(np.unique(rest)))
    are_usual = all(map(is_usual_code, values))
    if not are_usual:
        is_pile = len(values) == 1 and counts[0] >= max(_MIN_PILE, 0.01 * len(rest))
        return bool(is_pile and gap > max((2 if values[0] == 0 else 3.5) * rest.std(), 4 * step))
    if values.max() < 0 <= rest[0] and gap > step and (counts.sum() >= _MIN_PILE or gap > 3 * rest.std()):
        return True
    if counts.sum() < _MIN_PILE:
        return bool(gap > max(span, 4 * step))
    # In a tail that thins out, a value is never commoner than all those just inside the gap.
    edge = rest[-1] if values.min() > rest[-1] else rest[0]
    is_commoner = counts.max() > 3 * (np.abs(rest - edge) <= step).sum() + _MIN_PILE
    return bool(gap > 2.5 * step and (gap > 2 * rest.std() or is_commoner))


def _question(name: str, column: Column, cells: pd.Series) -> Iterator[Question]:
    limits = possible_range(name, column)
    outside = cells[~cells.between(*limits)] if limits else cells[:0]
    inside = cells.drop(outside.index)
    codes = [] if column.described.range else piles(inside.to_numpy())  # within a stated range, every value is real
    if limits and is_cognitive_test(name, column):  # a test has piles at its floor and ceiling
        codes = [code for code in codes if code > _LONGEST_TEST and is_usual_code(code)]
    piled = inside[inside.isin(codes)]
    if (odd := pd.concat([outside, piled])).empty:
        return
    codes, rest = [_plain(value) for value in sorted(set(odd))], cells.drop(odd.index)
    if limits and len(outside):
        where = f"outside its range of {limits[0]:g} to {limits[1]:g}"
    else:
        where = f"far from the other values, {rest.min():g} to {rest.max():g}"
    finding = f"{some(codes)} in {'row' if len(odd) == 1 else 'rows'} {some(sorted(odd.index), 3)}: {where}."
    low, high = limits or (cells.min(), cells.max())
    answers: dict[str, dict[str, object]] = {
        'If that means "not recorded", or is a slip': {"Missing": [*column.described.missing, *codes]},
        "If it is real, give all that is possible": {
            "Range": [_plain(min(low, cells.min())), _plain(max(high, cells.max()))]
        },
    }
    if len(codes) > 2 * _MAX_CODES or (
        len(codes) > 3 and len(odd) > 0.8 * len(cells)
    ):  # the column is on another scale
        answers = dict(list(answers.items())[1:])
    yield Question(name, finding, answers)


def _plain(value: float) -> float:
    return int(value) if value % 1 == 0 else float(value)
