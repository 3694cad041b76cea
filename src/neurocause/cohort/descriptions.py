"""The JSON file beside a table, which describes its columns with BIDS's keys and ours."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from neurocause.cohort.formats.frame import FRAME
from neurocause.cohort.formats.rows import column_key
from neurocause.errors import InputError, raise_problems
from neurocause.files import beside, read_text
from neurocause.settings import reworded

_KEYS = (
    *("Description", "Units", "Levels", "Missing", "Role", "CognitiveTest", "Range", "Spelling"),
    *("Preprocessed", "Map", "Orientation", "Block"),
)
_OTHER_KEYS = ("longname", "termurl", "derivative", "preprocessing", "minimum", "maximum")
# Keys that a user may expect to have an effect, and those that do have it.
_INSTEAD = {"navalues": "Missing", "na": "Missing", "ignore": "Role", "exclude": "Role", "min": "Range", "max": "Range"}
_ALIKE = 0.75


class Description(BaseModel):
    """One column's entry in the JSON file, whose keys are these with capitals.

    Parameters
    ----------
    description, units : str
        What was measured, and in what.
    levels : dict
        What each code or category means.
    missing : list of str
        The codes that stand for no value.
    role : str
        Replaces the role that the column's name and cells suggest.
    preprocessed : bool
        Whether its scans are already brain-extracted and aligned.
    cognitivetest : bool
        Whether it scores cognition or daily function. By default the name decides.
    range : (float, float)
        The lowest and highest possible values.
    spelling : str
        For participant_id: "loose" if 007, 7 and sub-7 are one person, "exact" if they are not.
    map : str
        "grey", "pet" or "other", if it names aligned images that keep their units.
    orientation : str
        Where the axes of Analyze files run, such as "LAS".
    block : str
        The named set of measures that it belongs to.
    """

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    description: str = ""
    units: str = ""
    levels: dict[str, str] = {}
    missing: list[str] = []
    role: Literal["feature", "confounder", "label_source", "ignore", "group", "age", "sex"] | None = None
    preprocessed: bool = False
    cognitivetest: bool | None = None  # "CognitiveTest" in the file; without it, the name decides
    # Not in the repr, from which stored evaluations have a hash.
    range: tuple[float, float] | None = Field(None, repr=False)
    spelling: Literal["exact", "loose"] | None = Field(None, repr=False)
    map: Literal["grey", "pet", "other"] | None = Field(None, repr=False)
    orientation: str = Field("", repr=False)
    block: str = Field("", repr=False)

    @classmethod
    def of(cls, entry: Any) -> "Description":
        """From an `entry` of the JSON file: a mapping with keys in any letter case, or only the description's text."""
        keys = {k.casefold(): v for k, v in entry.items()} if isinstance(entry, dict) else {"description": entry}
        if "minimum" in keys or "maximum" in keys:  # BIDS's keys for it
            keys.setdefault("range", (keys.get("minimum", "-inf"), keys.get("maximum", "inf")))
        return cls(**keys)

    def entry(self) -> dict[str, Any]:
        """As the JSON file has it."""
        given = self.model_dump(exclude_defaults=True)
        return {key.title().replace("Cognitivetest", "CognitiveTest"): value for key, value in given.items()}

    @field_validator("levels", mode="before")
    @classmethod
    def _level_texts(cls, levels: Any) -> Any:
        """BIDS allows an object in place of a level's text; a plain list of names is accepted too."""
        if isinstance(levels, list):
            return {str(name): "" for name in levels}
        if isinstance(levels, dict):
            return {k: v.get("Description", "") if isinstance(v, dict) else v for k, v in levels.items()}
        return levels

    @field_validator("missing", mode="before")
    @classmethod
    def _codes(cls, codes: Any) -> Any:
        return list(codes) if isinstance(codes, list | dict) else [codes]

    @field_validator("range")
    @classmethod
    def _ascending(cls, limits: tuple[float, float] | None) -> tuple[float, float] | None:
        if limits and not limits[0] <= limits[1]:
            raise ValueError("give the lowest possible value, then the highest")
        # JSON has no infinity.
        return limits and (max(limits[0], -1e300), min(limits[1], 1e300))

    @field_validator("map", mode="before")
    @classmethod
    def _kind_of_map(cls, kind: Any) -> Any:
        return kind.strip().casefold().replace("gray", "grey") if isinstance(kind, str) else kind

    @field_validator("block")
    @classmethod
    def _lower_case(cls, block: str) -> str:
        return block.strip().lower()

    @field_validator("orientation")
    @classmethod
    def _three_axes(cls, axes: str) -> str:
        if axes and sorted(axes.upper().translate(str.maketrans("LPI", "RAS"))) != sorted("RAS"):
            raise ValueError("give the direction of each stored axis, as in LAS or RAS")
        return axes.upper()

    @field_validator("role", "spelling", mode="before")
    @classmethod
    def _any_spelling(cls, role: Any) -> Any:
        return column_key(role) if isinstance(role, str) else role


def column_renames(columns: Mapping[str, str]) -> dict[str, str]:
    """From the setting `columns` to our name for each of the user's column keys."""
    return {column_key(theirs): column_key(ours) for ours, theirs in columns.items()}


def descriptions_path(table: Path) -> Path:
    return beside(table, lambda path: path.with_suffix(".json"))


def descriptions_place(table: Path) -> str:
    """Where a table's columns are described, for messages."""
    return "`descriptions`" if table == FRAME else str(descriptions_path(table))


def read_entries(path: Path, renames: Mapping[str, str]) -> dict[str, Any]:
    """The entries as they are written, under our column names."""
    if not path.is_file():
        return {}
    try:
        entries = json.loads(read_text(path))
    except ValueError as error:
        raise InputError(f"{path}: this is not valid JSON ({error}). Correct or remove it.") from None
    if not isinstance(entries, dict):
        raise InputError(f'{path}: expected one entry per column, like {{"age": {{"Units": "years"}}}}.')
    return keyed_entries(entries, renames)


def keyed_entries(entries: Mapping[str, Any], renames: Mapping[str, str]) -> dict[str, Any]:
    """Under our column names."""
    return {renames.get(column_key(str(name)), column_key(str(name))): entry for name, entry in entries.items()}


def merged_entry(below: Any, above: Any) -> Any:
    """One column's entry from two, of which `above` wins key by key."""
    if not below or not above:
        return above or below
    below, above = (each if isinstance(each, dict) else {"Description": each} for each in (below, above))
    replaced = {key.casefold() for key in above}
    return {key: value for key, value in below.items() if key.casefold() not in replaced} | above


def merged_entries(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """The entries of both, by `merged_entry`."""
    return {name: merged_entry(below.get(name, {}), above.get(name, {})) for name in {**below, **above}}


def read_descriptions(path: Path, renames: Mapping[str, str], present: Collection[str]) -> dict[str, Description]:
    """Those of the columns that are `present`, from a JSON file."""
    return parse_descriptions(read_entries(path, renames), str(path), present)


def parse_descriptions(entries: Mapping[str, Any], path: str, present: Collection[str]) -> dict[str, Description]:
    """Those of the columns that are `present`. `path` says in messages where the entries are from."""
    descriptions, problems = {}, list[str]()
    for name, entry in entries.items():
        if name in present:
            problems += [f"{path}: {name}.{problem}" for problem in _misspelt_keys(entry)]
            try:
                descriptions[name] = Description.of(entry)
            except ValidationError as error:
                problems += reworded(error, f"{path}: {name}.", Description).problems
        elif meant := [column for column in present if column not in entries and nearly_match(name, column)]:
            problems.append(
                f"{path}: the table has no column {name}, but has {meant[0]}. Rename the entry or, if that is "
                f'another column, add "{meant[0]}": {{}}.'
            )
    raise_problems(problems)
    return descriptions


def _misspelt_keys(entry: Any) -> Iterator[str]:
    """BIDS allows any other key, so only those that resemble ours are mistakes."""
    for key in entry if isinstance(entry, dict) else ():
        typed = _letters(key)
        if key.casefold() in (*map(str.casefold, _KEYS), *_OTHER_KEYS):
            continue
        alike = [ours for ours in _KEYS if _similarity(typed, ours.casefold()) >= _ALIKE]
        alike += [ours for ours in ("Missing", "Range", "Levels", "Role") if ours.casefold() in typed]
        if meant := _INSTEAD.get(typed) or next(iter(alike), None):
            yield f'{key} is not a key, and would have no effect. Did you mean "{meant}"?'


def nearly_match(entry: str, column: str) -> bool:
    """A slip, or words added or left off. `adas11` and `adas13`, or `trails_a` and `trails_b`, are two columns."""
    if column in ("participant_id", "session_id"):
        return False
    ours, theirs = (re.findall(r"[^\W\d_]+|\d+", name) for name in (entry, column))
    if _letters(entry) == _letters(column):
        return True
    differing = set(ours) ^ set(theirs)
    if len(ours) != len(theirs):
        return differing <= {"score", "total", "code", "years", "yrs", "bl", "baseline", "at", "scan", "visit", "id"}
    is_variant = any(word.isdigit() or len(word) < 3 or word in ("left", "right") for word in differing)
    is_transposed = sorted(_letters(entry)) == sorted(_letters(column))
    return not is_variant and (is_transposed or _similarity(entry, column) >= 0.8)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _similarity(one: str, other: str) -> float:
    return SequenceMatcher(None, one, other).ratio()
