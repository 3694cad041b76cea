"""A record as facts: decoded fields and sentences of notes, under the paper's headings."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from neurocause.cohort.columns import NOTES, Column
from neurocause.cohort.values import levels_of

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
    """A sentence's `text`, the `column` that it comes from, and the `heading` under which it stands."""

    column: str
    heading: str
    text: str


class Fact(NamedTuple):
    column: str
    heading: str
    label: str
    value: str

    def plainly(self) -> Sentence:
        """The template's sentence."""
        text = f"Noted: “{self.value}”." if self.column == NOTES else f"{self.label} is {self.value}."
        return Sentence(self.column, self.heading, text)


def facts(record: Mapping[Any, Any], columns: Mapping[str, Column], notes: list[str]) -> list[Fact]:
    """One fact per recorded feature and per sentence of `notes`. What is unrecorded is skipped."""
    labels = {name: _label(name, column) for name, column in columns.items() if column.role == "feature"}
    found = []
    for name, label in labels.items():
        if list(labels.values()).count(label) > 1:
            label = f"{label} ({name})"
        if not pd.isna(record.get(name)):
            heading = _heading(f"{name.replace('_', ' ')} {label}")
            found.append(Fact(name, heading, label, _value(name, record[name], columns[name])))
    found += [Fact(NOTES, _heading(note), "Note", note) for note in notes]
    return sorted(found, key=lambda fact: HEADINGS.index(fact.heading))


def as_text(sentences: list[Sentence]) -> str:
    """One record's `sentences` as a paragraph, heading by heading."""
    sections = {title: [sentence.text for sentence in sentences if sentence.heading == title] for title in HEADINGS}
    return " ".join(f"{title}: {' '.join(texts)}" for title, texts in sections.items() if texts)


def _heading(words: str) -> str:
    matching = (title for title, pattern in _HEADING_WORDS.items() if re.search(rf"\b({pattern})\b", words.casefold()))
    return next(matching, HISTORY)


def _label(name: str, column: Column) -> str:
    """The description, less a closing remark on its range: "education level, 1 to 5" gives "Education level"."""
    scale = r"\s*[,;(]\s*(from |range |score )?\d+( \(\w+\))?\s*(to|-|–)\s*\d+( \(\w+\))?\)?\.?$"
    label = " ".join(re.sub(scale, "", column.described.description).split()).strip(".") or name.replace("_", " ")
    return label[:1].upper() + label[1:]


def _value(name: str, value: Any, column: Column) -> str:
    if column.numeric:
        return f"{value:.10g} {column.described.units}".strip()
    return levels_of(name, column.described).get(value) or str(value)
