"""Summaries rendered from the record by a fixed template, under the paper's headings."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from neurocause.cohort.columns import Column
from neurocause.cohort.values import SEX_LEVELS

BASIC = "Basic information"
HISTORY = "Medical history and neurological assessment"
_HEADING_WORDS = {
    BASIC: r"age|sex|gender|educ\w*|ses|socioeconomic|race|ethnic\w*|marital|married|hand\w*|occupation",
    "Physical status": r"height|weight|bmi|blood pressure|bp\w*|systolic|diastolic|pulse|vision|hearing|gait",
    "Daily behaviour": r"faq|i?adl|daily|sleep\w*|smok\w*|alcohol|exercise|activit\w+|independen\w+|npi\w*|driving",
    "Language": r"language|naming|fluency|animals|speech|aphasia|reading|vocabulary",
}
HEADINGS = [BASIC, HISTORY, *list(_HEADING_WORDS)[1:]]


class Sentence(NamedTuple):
    column: str
    heading: str
    text: str


def render(record: Mapping[Any, Any], columns: Mapping[str, Column]) -> list[Sentence]:
    """One sentence per recorded feature, with codes decoded. What is unrecorded is skipped."""
    sentences = [
        Sentence(name, heading(name, column), f"{_label(name, column)} is {_value(name, record[name], column)}.")
        for name, column in columns.items()
        if column.role == "feature" and not pd.isna(record.get(name))
    ]
    return sorted(sentences, key=lambda sentence: HEADINGS.index(sentence.heading))


def heading(name: str, column: Column) -> str:
    words = f"{name.replace('_', ' ')} {_label(name, column)}".casefold()
    return next((title for title, pattern in _HEADING_WORDS.items() if re.search(rf"\b({pattern})\b", words)), HISTORY)


def _label(name: str, column: Column) -> str:
    """The description up to its first aside: "education level, 1 to 5" gives "Education level"."""
    label = re.split(r"[,;(]|\. ", column.described.description)[0].strip(" .") or name.replace("_", " ")
    return label[:1].upper() + label[1:]


def _value(name: str, value: Any, column: Column) -> str:
    if column.numeric:
        return f"{value:.10g} {column.described.units}".strip()
    levels = column.described.levels or (SEX_LEVELS if name in ("sex", "gender") else {})
    return levels.get(value) or str(value)
