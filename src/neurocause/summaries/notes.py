"""Free-text notes, cleared of what must not reach a model: the diagnosis, ids, dates and personal details."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from neurocause.cohort.cohort import Schema
from neurocause.cohort.columns import NOTES
from neurocause.summaries.personal import blank_contact_details, blank_names

MAX_SENTENCES = 24
MAX_CHARACTERS = 500

_DIAGNOSIS = [
    r"\w*d[eé]men[tczs]\w*|al[tsz]+he?i?e?m\w*|[elasp]?-?mci|ad|cn|nc|hc|cu|ncd|dat|ftd|dlb|lbd|vad|smc|scd",
    r"diagnos\w*|dx|impression|assessment:|cdr[\w.]*|[fg](0[0-3]|3[01])(\.\d+)?|(290|331)\.\d+",
    r"cognitive(ly)?[\s-]+(impair\w*|decline|disorder|deficit\w*|normal|intact|unimpaired|healthy|status)",
    r"(normal|intact|impaired|healthy|preserved)[\s-]+(cognit\w*|ageing|aging|control\w*|volunteer\w*)",
    r"cognit\w+(\s+\w+){0,3}\W+(normal|intact|impaired)|control[\s-]+(subject|group|participant)s?",
    r"neurocognitive|neurodegenerat\w*|amnestic|prodromal|senil\w*|convert\w*|lewy|frontotemporal",
    r"donepezil|aricept|memantine|namenda|rivastigmine|exelon|galantamine|cholinesterase",
    r"lecanemab|leqembi|donanemab|aducanumab",
]
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t(ember)?)?|oct(ober)?"
    r"|(nov|dec)(ember)?)"
)
_DAY = r"\d{1,2}(st|nd|rd|th)?"
_DATES = [
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|(\d{1,2}[-/.])?(19|20)\d\d([-/]\d\d)?(?!\s*(iu|mg|mcg|ml|g|kcal|steps|units)\b)",
    rf"{_DAY}[\s.-]*(of\s+)?{_MONTH}([\s,.-]*\d{{2,4}})?",
    rf"{_MONTH}[\s.-]*({_DAY},?\s*)?\d{{2,4}}|{_MONTH}\s+{_DAY}",
]
_LONG_NUMBER = re.compile(r"\b[\w-]*\d{5,}[\w-]*|\b\d{3}_S_\d{4}\b|\S+@\S+")
# Only a full stop before a capital, or an empty line, ends a sentence. A heading stays with its list, a
# question with its answer and a wrapped line with its start, so that no negation is cut off.
_SENTENCE_END = re.compile(
    r"(?<=[.!])(?<!\.[A-Z]\.)(?<!\b[Dd][xr]\.)(?<!\b[Nn]o\.)(?<!\s\d\.)\s+(?=[A-Z])|(?<![:\s])\s*\n\s*\n"
)


class ClearedNotes(NamedTuple):
    sentences: list[str]
    withheld: int
    too_long: int


def telltale_pattern(schema: Schema) -> re.Pattern[str]:
    """Matches a statement of the diagnosis, a class's name, or a column that is kept from the model."""
    names = [*schema.classes]
    for name, column in schema.columns.items():
        if name == "diagnosis":
            names += [*column.described.levels, *column.described.levels.values()]
        elif column.role in ("label_source", "ignore") and name not in (NOTES, "bold", "tr", "slice_times"):
            names.append(name)
    return _whole_words([*_DIAGNOSIS, *(re.escape(name) for name in names if re.search(r"[^\W\d]{2}", name))])


def clear(text: str, telltale: re.Pattern[str], identifiers: Collection[str], personal: bool = True) -> ClearedNotes:
    """Withhold every sentence that `telltale` matches, and blank dates, ids and `personal` details in the others.

    A sentence too long to keep whole is dropped, since cutting it could cut off its negation.
    """
    own = _whole_words(re.escape(name) for name in identifiers if len(name) > 2)
    kept, withheld = [], 0
    # So that no sentence ends between a title and its name.
    text = re.sub(r"\b(Mrs?|Ms|Mx|Prof|St)\.", r"\1", text) if personal else text
    for sentence in (" ".join(part.split()).strip(" .") for part in _SENTENCE_END.split(text)):
        # Abbreviations hide behind dots ("M.C.I.") and underscores.
        if telltale.search(sentence) or telltale.search(sentence.replace(".", "").replace("_", " ")):
            withheld += 1
        elif re.search(r"\w", sentence):
            sentence = own.sub("[id]", sentence)
            sentence = blank_contact_details(sentence) if personal else sentence
            sentence = _LONG_NUMBER.sub("[id]", _whole_words(_DATES).sub("[date]", sentence))
            kept.append(blank_names(sentence, identifiers) if personal else sentence)
    fitting = [sentence for sentence in kept if len(sentence) <= MAX_CHARACTERS][:MAX_SENTENCES]
    return ClearedNotes(fitting, withheld, len(kept) - len(fitting))


def _whole_words(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)({'|'.join(patterns) or '(?!)'})(?!\w)", re.IGNORECASE)
