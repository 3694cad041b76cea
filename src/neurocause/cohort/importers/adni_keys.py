"""Whose and which visit's a row of an ADNI table is."""

import re

import pandas as pd

from neurocause.cohort.importers.adni_codes import BASELINE, SCREENING
from neurocause.cohort.importers.tables import SourceTable, first_recorded

VISIT = ("rid", "viscode|viscode2")
UNNAMED = "visit"
_ADNI3, _ADNI4 = 1000, 2000  # after any month that VISCODE2 can name


def rids(table: SourceTable) -> pd.Series:
    return table.ids("rid", r"\d{1,6}([.,]0*)?", "4123").str.extract(r"(\d+)")[0].astype(int)


def visit_codes(table: SourceTable) -> pd.Series:
    """VISCODE2 counts months from a person's baseline. VISCODE starts again in each phase."""
    return first_recorded(table.words("viscode2"), table.words("viscode")).fillna(UNNAMED)


def month_of_study(code: str) -> int | None:
    """Good only for putting one person's visits in order."""
    if code in SCREENING:
        return -1
    if code in BASELINE:
        return 0
    if counted := re.fullmatch(r"(m|y|4_m)(\d+)", code):
        number = int(counted[2])
        return {"m": number, "y": _ADNI3 + 12 * number, "4_m": _ADNI4 + number}[counted[1]]
    return {"init": _ADNI3, "4_init": _ADNI4}.get(code)
