"""What each column means: the JSON descriptions, and the role a column gets without one."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from neurocause.cohort.table import column_key
from neurocause.errors import InputError, raise_problems
from neurocause.files import read_text
from neurocause.settings import explain

VOLUME_COLUMNS = ("t1w", "bold")
SCAN_COLUMNS = (*VOLUME_COLUMNS, "timeseries")
NOTES = "notes"

# Columns whose name fixes their role, with the reason that `check` shows.
_RESERVED = {
    "participant_id": ("identifier", "keeps a participant's rows in one fold"),
    "session_id": ("identifier", "tells a participant's rows apart"),
    "diagnosis": ("label", "what is predicted"),
    "site": ("confounder", "site or scanner"),
    "t1w": ("input", "T1 volume"),
    "timeseries": ("input", "region series"),
    NOTES: ("text", "goes into the summary, less any statement of the diagnosis"),
    "bold": ("input", "4D scan: gives region series, or the visual input"),
    "tr": ("ignore", "acquisition setting"),
}
_BY_NAME = [
    ("confounder", "the name marks a site or scanner", r"(site|scanner|cent(er|re))(id|name|code|no|_.*)?|naccadc"),
    (
        "confounder",
        "the name marks head motion",
        r"(func_)?(mean_?(fd|framewise_displacement)|(fd|framewise_displacement)_?mean)(_power|_jenkinson|_mm)?",
    ),
    (
        "label_source",
        "Clinical Dementia Rating, which defines the label",
        r".*cdr.*|cdglobal|cdsob|cd(memory|orient|judge|commun|home|care)|.*dementia_?rating.*"
        r"|memory|orient|judgment|commun|homehobb|perscare|comport",
    ),
    (
        "label_source",
        "the name marks a diagnosis or its code",
        r".*dx|.*diagnos.*|(research|study|clinical|subject)group"
        r"|(.*_)?(dx\w*|diag\w*|icd\d*|dsm\w*|label|class|group|outcome|target|dement\w*|convert\w*)(_.*)?"
        r"|(is|has)_(ad|mci|cn)|ad|mci|normcog|impnomci|probad|possad|cogstat"
        r"|nacc(udsd|alzd|alzp|etpr|tmci|mci\w*|norm|idem)",
    ),
    (
        "identifier",
        "the name marks an identifier",
        r"(.*_)?(id|uid|uuid|guid|mrn|rid|ptid|naccid|imageuid|name|surname|initials|e_?mail|phone|address)(_bl)?"
        r"|id_.*|(sub|subj|subject|participant|patient|record|study|case|image|scan|row)_?(id|no|nr|num|number|code)?"
        r"|index|unnamed.*|(oasis|adni|mri|visit|session)id|subjectkey",
    ),
    ("ignore", "a date", r"(.*_)?((exam|visit|vis|scan|birth|user)?date\d?|dob|acq_time)(_.*)?"),
]
_COGNITIVE_TEST = (
    r".*(mmse|moca|adas|ravlt|cvlt|hvlt|fcsrt|cerad|rbans|fluency|mini_?mental|logical_?mem|digit_?(span|symbol)).*"
    r"|(.*_)?(mmscore|faq\w*|trails?(_?(a|b|making))?|tmt_?[ab]?|trabscor|traascor|logimem|memunits|ldeltotal|limmtotal"
    r"|avlt|craft\w*|animals|veg|vegetables|boston|bnt\w*|naming|mint(tots)?|wais|wms|digitscor|digi[fb]|dig(for|bac)ct"
    r"|stroop|clock|recall|m?pacc\w*|ecog(pt|sp)\w*|ace_?(r|iii|3)|[fvp]?iq|cognition|cognitive_(score|test))\d*(_.*)?"
)
_DATE = r"\d{1,4}[-/.](\d{1,2}|[A-Za-z]{3,9})[-/.]\d{1,4}.*|\d{1,2} [A-Za-z]{3,9} \d{4}|[A-Za-z]{3,9} \d{1,2},? \d{4}"
_FILE = r".*\.(nii|gz|mgz|img|hdr|dcm|npy|mat|1d|tsv|csv|txt|zip)"


class Description(BaseModel):
    """One column's entry in the JSON file."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    description: str = ""
    units: str = ""
    levels: dict[str, str] = {}
    missing: list[str] = []
    role: Literal["feature", "confounder", "label_source", "ignore"] | None = None
    preprocessed: bool = False
    cognitivetest: bool | None = None  # "CognitiveTest" in the file; without it, the name decides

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

    @field_validator("role", mode="before")
    @classmethod
    def _any_spelling(cls, role: Any) -> Any:
        return column_key(role) if isinstance(role, str) else role


class Column(BaseModel):
    """A column as it is used: its role, the reason for that role, and how its cells are read."""

    model_config = ConfigDict(frozen=True)

    role: str
    reason: str
    numeric: bool = False
    described: Description = Description()


def read_descriptions(path: Path, renames: Mapping[str, str], present: list[str]) -> dict[str, Description]:
    if not path.is_file():
        return {}
    try:
        entries = json.loads(read_text(path))
    except ValueError as error:
        raise InputError(f"{path}: this is not valid JSON ({error}). Correct or remove it.") from None
    if not isinstance(entries, dict):
        raise InputError(f'{path}: expected one entry per column, like {{"age": {{"Units": "years"}}}}.')
    descriptions, problems = {}, list[str]()
    for theirs, entry in entries.items():
        name = renames.get(column_key(theirs), column_key(theirs))
        if name not in present:
            continue
        keys = {k.casefold(): v for k, v in entry.items()} if isinstance(entry, dict) else {"description": entry}
        try:
            descriptions[name] = Description(**keys)
        except ValidationError as error:
            problems += explain(error, f"{path}: {theirs}.", Description).problems
    raise_problems(problems)
    return descriptions


def assign_role(name: str, cells: pd.Series, numeric: bool, described: Description) -> tuple[str, str]:
    """A column's role and the reason for it. `cells` holds one recorded value per participant."""
    if name in _RESERVED:
        role, reason = _RESERVED[name]
        can_be_dropped = role in ("input", "text") and described.role not in (None, "feature")
        return (str(described.role), "Role in the JSON file") if can_be_dropped else (role, reason)
    if described.role:
        return described.role, "Role in the JSON file"
    for role, reason, pattern in _BY_NAME:
        if re.fullmatch(pattern, _words(name)):
            return role, reason
    if cells.empty:
        return "ignore", "empty"
    if not numeric and not described.levels:
        if cells.str.fullmatch(_DATE).mean() > 0.5:
            return "ignore", "a date"
        if cells.str.fullmatch(_FILE, case=False).mean() > 0.5:
            return "ignore", "file names"
        if cells.nunique() > max(10, len(cells) / 2):
            return "identifier", "text that differs for most participants"
    return "feature", "clinical field"


def is_cognitive_test(name: str, column: Column) -> bool:
    """Whether a column scores cognition or daily function, which a clinician sees when making the diagnosis."""
    marked = column.described.cognitivetest
    return bool(re.fullmatch(_COGNITIVE_TEST, _words(name))) if marked is None else marked


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")
