"""The keys that the column of matrices can have in the JSON file. On other columns they are the user's own."""

from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from neurocause.cohort.columns import MATRICES
from neurocause.cohort.formats.stored_matrix import OTHER, R, Z
from neurocause.errors import raise_problems

SCALE, SOURCE_AXIS = "Scale", "SourceAxis"
ROWS, COLUMNS = "rows", "columns"
_CHOICES = {SCALE: (R, Z, OTHER), SOURCE_AXIS: (ROWS, COLUMNS)}
_SPELLINGS = {"fisherz": Z, "fishersz": Z, "pearson": R, "correlation": R, "row": ROWS, "column": COLUMNS}
# Keys that a user may expect to have an effect, and those that do have it.
_INSTEAD = {"fisherz": SCALE, "directed": SOURCE_AXIS, "direction": SOURCE_AXIS, "transpose": SOURCE_AXIS}
_USERS_OWN = ("source", "sources")  # where the files come from


@dataclass(frozen=True)
class MatrixKeys:
    """`scale` is `r`, `z` or `other`, and `source_axis` is `rows` or `columns`. Each is empty if it is not stated."""

    scale: str = ""
    source_axis: str = ""

    @classmethod
    def of(cls, entry: Any, place: Path) -> "MatrixKeys":
        """From the column's `entry` in the JSON file at `place`."""
        ours = {key.casefold(): key for key in _CHOICES}
        meanings, stated, problems = ours | _INSTEAD, {}, []
        for typed, value in entry.items() if isinstance(entry, dict) else ():
            word = _SPELLINGS.get(_letters(value), _letters(value))
            if key := ours.get(_letters(typed)):
                stated[key] = word
                if word not in _CHOICES[key]:
                    problems.append(
                        f"{place}: {MATRICES}.{typed} is {value!r}. Give one of {', '.join(_CHOICES[key])}."
                    )
            elif word in _CHOICES[SOURCE_AXIS]:
                problems.append(_no_key(place, typed, SOURCE_AXIS))
            elif _letters(typed) not in _USERS_OWN and (alike := get_close_matches(_letters(typed), meanings, 1, 0.8)):
                problems.append(_no_key(place, typed, meanings[alike[0]]))
        raise_problems(problems)
        return cls(stated.get(SCALE, ""), stated.get(SOURCE_AXIS, ""))


def _no_key(place: Path, typed: str, meant: str) -> str:
    return f'{place}: {MATRICES}.{typed} is not a key, and would have no effect. Did you mean "{meant}"?'


def _letters(text: Any) -> str:
    return "".join(filter(str.isalpha, str(text).casefold()))
