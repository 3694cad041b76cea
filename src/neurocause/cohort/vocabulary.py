"""Looking names up in vocabulary.toml, by whole words."""

import functools
import re
import tomllib
from pathlib import Path

_VOCABULARY = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_GAP = "_?"
_DECORATION = f"(?:{_VOCABULARY['decorations']})"
_CLOSING = rf"\d*(?:{_GAP}{_DECORATION}\d*|_\d+)*$"
# Kinds of fields that are known to be measured of a person, whatever their diagnosis.
MEASURED = ("age", "sex", "test", "measure")


def _any_of(patterns: list[str]) -> str:
    """A space is an optional separator, or the separator itself inside a set of characters."""
    joined = "|".join(patterns).replace(" ]", "_]").replace(" ?", " ").replace(" ", _GAP)
    return f"(?:{joined or '(?!)'})"


def _whole_name(patterns: list[str]) -> str:
    return f"^(?:{_DECORATION}_)?{_any_of(patterns)}{_CLOSING}"


def _anywhere(patterns: list[str]) -> str:
    return rf"(?:^|(?<=_)){_any_of(patterns)}(?:id|code|name|score|total)?\d*(?=_|$)"


def _kind_pattern(entry: dict[str, list[str]]) -> re.Pattern[str]:
    ends = f"(?:^|_)(?:study|mri|scan)?{_any_of(entry.get('ends', []))}{_CLOSING}"
    return re.compile("|".join([_anywhere(entry.get("words", [])), ends, _whole_name(entry.get("names", []))]))


_KINDS = [(entry["kind"], _kind_pattern(entry)) for entry in _VOCABULARY["kinds"]]
_FREESURFER = re.compile(f"^{_any_of(_VOCABULARY['freesurfer']['names'])}$")
_OFTEN_ZERO = re.compile(f"^{_any_of(_VOCABULARY['freesurfer']['often_zero'])}$")
_TESTS = dict(_KINDS)["test"]
_RETESTS = {name: re.compile(_anywhere(patterns)) for name, patterns in _VOCABULARY["retests"].items()}
_QUALIFIERS = re.compile(rf"(?:_|\d|{_DECORATION}(?=_|$)|(?:{_VOCABULARY['qualifiers']})(?=_|\d|$))*")
_RANGES = [(re.compile(_whole_name([name])), limits) for name, limits in _VOCABULARY["ranges"].items()]
_STAGES = [re.compile(_any_of([pattern])) for pattern in _VOCABULARY["classes"]["stages"]]


@functools.cache
def kind_of(name: str) -> str:
    """What a column of this name usually holds; empty if the name says nothing."""
    key = _words(name)
    if _FREESURFER.search(key):
        return "measure"
    kind = next((kind for kind, pattern in _KINDS if pattern.search(key)), "")
    if kind not in ("doubtful", "test") or not _TESTS.search(key):
        return kind
    if _RETESTS["sure"].search(key):
        return "follow-up"
    if _RETESTS["minutes"].search(key) and re.search(r"\d_?m(_|$)", key):
        return "test"
    return "doubtful" if _RETESTS["doubtful"].search(key) else kind


@functools.cache
def is_known_measure(name: str) -> bool:
    """Whether the whole name is that of a test, a risk factor or a biomarker. One word of it is not enough."""
    kind, rest = kind_of(name), _words(name)
    if kind != "measure" or is_freesurfer_measure(name):
        return kind in MEASURED
    for pattern in (pattern for own, pattern in _KINDS if own in MEASURED):
        rest = pattern.sub("", rest)
    return bool(_QUALIFIERS.fullmatch(rest))


def is_freesurfer_measure(name: str) -> bool:
    """Whether FreeSurfer gives a column this name."""
    return bool(_FREESURFER.search(_words(name)))


def is_often_zero(name: str) -> bool:
    """Whether a column is a volume or a count that FreeSurfer finds to be nothing in many brains."""
    return bool(_OFTEN_ZERO.search(_words(name)))


def names_a_test(name: str) -> bool:
    return bool(_TESTS.search(_words(name)))


def usual_range(name: str) -> tuple[float, float] | None:
    key = _words(name)
    return next(((low, high) for pattern, (low, high) in _RANGES if pattern.search(key)), None)


def stage(name: str) -> int | None:
    """A usual class name's place on the way from health, which is 0, to dementia."""
    key = _words(name)
    return next((rank for rank, pattern in enumerate(_STAGES) if pattern.fullmatch(key)), None)


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")
