"""The role that a column has, by its description, its name or its cells."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from neurocause.cohort.descriptions import Description
from neurocause.cohort.identifiers import counts_people, links_participants
from neurocause.cohort.vocabulary import MEASURED, kind_of, names_a_test, usual_range

VOLUME_COLUMNS = ("t1w", "bold")
SCAN_COLUMNS = (*VOLUME_COLUMNS, "timeseries")  # those that a name makes so; `Schema.scan_columns` has them all
MATRICES = "connectivity"
EVERY_MAP = "*"  # in a list of wanted columns: every column of maps
ANATOMY, GREY = "anatomy", "grey"  # the block of volumes, and the column of maps, that are measured in a raw T1
NOTES = "notes"
SLICE_CORRECTION = "slice_correction"
SKULL = "t1w_skull"
DROPOUT_WEIGHT = "dropout_weight"
TRAITS = ("age", "sex")
_DECLARED = "Role in the JSON file"
_MAP = "aligned map, which keeps its values"

# Columns whose name fixes their role, with the reason that `check` shows.
_RESERVED = {
    "participant_id": ("identifier", "keeps a participant's rows in one fold"),
    "session_id": ("identifier", "tells a participant's rows apart"),
    "diagnosis": ("label", "what is predicted"),
    "site": ("confounder", "site or scanner"),
    DROPOUT_WEIGHT: ("weight", "how many people the row stands for, with those who dropped out"),
    "t1w": ("input", "T1 volume"),
    "timeseries": ("input", "region series"),
    "bold": ("input", "4D scan: gives region series, or the visual input"),
    "tr": ("ignore", "acquisition setting"),
    "slice_times": ("ignore", "acquisition setting"),
    SLICE_CORRECTION: ("confounder", "how the scan was prepared"),
    SKULL: ("confounder", "how the scan was prepared"),
}
_BY_KIND = {
    "rating": ("label_source", "the name marks a rating that defines the label"),
    "diagnosis": ("label_source", "the name marks a diagnosis, its code or its history"),
    "treatment": ("label_source", "the name marks treatment or care that follows from the diagnosis"),
    "follow-up": ("label_source", "the name marks what was learnt at follow-up"),
    "motion": ("confounder", "the name marks head motion"),
    "site": ("confounder", "the name marks a site"),
    "batch": ("confounder", "the name marks a scanner, batch or study"),
    "repetition time": ("ignore", "acquisition setting"),
    "date": ("ignore", "the name marks when or how the data were collected"),
    "personal": ("identifier", "the name marks a person's name or contact details"),
    "identifier": ("identifier", "the name marks an identifier"),
}
_DATE = r"\d{1,4}[-/.](\d{1,2}|[A-Za-z]{3,9})[-/.]\d{1,4}.*|\d{1,2} [A-Za-z]{3,9} \d{4}|[A-Za-z]{3,9} \d{1,2},? \d{4}"
_DATE_AS_NUMBER = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"
_FILE = r".*\.(nii|gz|mgz|img|hdr|dcm|npy|mat|1d|tsv|csv|txt|zip)"
_ANY_FILE = r".+\.([a-z]\w*|1d)"
_CODE = r"\S*\d\S*"
_MAX_CATEGORIES = 10


class Column(BaseModel):
    """A column of the table as it is used.

    Parameters
    ----------
    role : str
        "feature", "text", "input", "label", "label_source", "confounder", "group", "weight", "identifier"
        or "ignore".
    reason : str
        Why it has that role, as `check` shows it.
    numeric : bool
        Whether its cells are read as numbers.
    described : Description
        Its entry in the JSON file.
    block : str
        The named set of measures that a feature belongs to, if any.
    """

    model_config = ConfigDict(frozen=True)

    role: str
    reason: str
    numeric: bool = False
    described: Description = Description()
    block: str = ""


def assign_role(name: str, cells: pd.Series, numeric: bool, described: Description) -> tuple[str, str]:
    """A column's role and the reason for it. `cells` are the recorded ones, indexed by participant."""
    if name == NOTES:
        if described.role == "feature":
            return "text", "goes into the summary, less any statement of the diagnosis"
        return described.role or "ignore", 'free text can give the diagnosis away; "Role": "feature" uses it'
    if name in _RESERVED:
        role, reason = _RESERVED[name]
        if name == "t1w" and described.map:
            reason = _MAP
        can_be_dropped = role == "input" and described.role not in (None, "feature")
        return (str(described.role), _DECLARED) if can_be_dropped else (role, reason)
    if described.map or (name == MATRICES and cells.astype(str).str.fullmatch(_ANY_FILE, case=False).any()):
        if described.role not in (None, "feature"):
            return "ignore", _DECLARED
        return "input", _MAP if described.map else "ready-made matrix"
    if described.role:
        return "feature" if described.role in TRAITS else described.role, _DECLARED
    kind = kind_of(name)
    if kind == "rating or measure":
        kind = "measure" if numeric and cells.nunique() > 2 * _MAX_CATEGORIES else "rating"
    role, reason = _BY_KIND.get(kind) or _role_by_cells(cells, numeric, described, kind)
    is_code = kind in ("identifier", "relatives") or (not kind and cells.str.fullmatch(r"\S+").all())
    if (role == "identifier" or kind == "relatives") and is_code and links_participants(cells):
        return "group", "an identifier that participants share, so they stay in one fold"
    return role, reason


def is_measured(name: str) -> bool:
    """Whether an input of this name can come from a raw T1. The maps take the longer name if theirs is taken."""
    return name in (ANATOMY, GREY, f"{ANATOMY}_{GREY}")


def with_their_source(inputs: Collection[str]) -> Collection[str]:
    """The `inputs`, and the T1 if one of them can come from it."""
    return [*inputs, "t1w"] if any(map(is_measured, inputs)) else inputs


def can_hold_maps(name: str) -> bool:
    """Whether a column of this name may have the key Map."""
    return name == "t1w" or name not in (*_RESERVED, NOTES, MATRICES)


def _role_by_cells(cells: pd.Series, numeric: bool, described: Description, kind: str) -> tuple[str, str]:
    people = cells.groupby(level=0).first()
    if people.empty:
        return "ignore", "empty"
    if kind == "relatives" and people.nunique() > 2 and not described.levels:
        return _BY_KIND["identifier"]
    if numeric and kind not in MEASURED:
        if people.str.fullmatch(_DATE_AS_NUMBER).all():
            return "ignore", "a date"
        if any(counts_people(pd.to_numeric(each, errors="coerce").to_numpy(np.float64)) for each in (people, cells)):
            return "identifier", "a running number"
    if not numeric and not described.levels:
        if people.str.fullmatch(_DATE).mean() > 0.5:
            return "ignore", "a date"
        if people.str.fullmatch(_FILE, case=False).mean() > 0.5:
            return "ignore", "file names"
        if people.nunique() > max(_MAX_CATEGORIES, len(people) / 2):
            return "identifier", "text that differs for most participants"
        if not kind and people.str.fullmatch(_CODE).all() and people.nunique() > max(_MAX_CATEGORIES, len(people) / 8):
            return "identifier", "codes that few participants share"
    return "feature", "clinical field"


def is_cognitive_test(name: str, column: Column) -> bool:
    """Whether a column scores cognition or daily function, which a clinician sees when making the diagnosis."""
    marked = column.described.cognitivetest
    return names_a_test(name) if marked is None else marked


def possible_range(name: str, column: Column) -> tuple[float, float] | None:
    """The column's Range, or that of a usual measure. Units such as months or z-scores put it on another scale."""
    usual_units = ("", "year", "yr", "y", "point", "score", "second", "sec", "kg/m2", "kg/m^2", "kg/m²")
    on_usual_scale = column.described.units.casefold().rstrip("s") in usual_units
    return column.described.range or (usual_range(name) if on_usual_scale else None)
