"""The role that a column has, by its description, its name or its cells."""

import re

import pandas as pd
from pydantic import BaseModel, ConfigDict

from neurocause.cohort.descriptions import Description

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


class Column(BaseModel):
    """A column as it is used: its role, the reason for that role, and how its cells are read."""

    model_config = ConfigDict(frozen=True)

    role: str
    reason: str
    numeric: bool = False
    described: Description = Description()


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
