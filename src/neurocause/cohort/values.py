"""Cells as people type them, turned into numbers, categories or nothing."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from neurocause.cohort.descriptions import Description
from neurocause.errors import some

BLANKS = {"", "n/a", "na", "n.a", "n.a.", "nan", "null", "#n/a", "<na>", ".", "-", "--", "–", "—", "?"}
_NUMBER = r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?"
_COULD_BE_THOUSANDS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_REMEDY = (
    'Write plain numbers, or in the JSON file list these under "Missing", give the column "Levels", '
    'or set "Role": "ignore".'
)
SEX_LEVELS = {"F": "female", "M": "male"}


def spelling_key(text: str) -> str:
    """Equal for spellings of one value: `MCI` and `mci`, or `1`, `1.0` and `1,0`."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("−", "-").split())
    text = text.removesuffix(".") or text
    return f"{float(text.replace(',', '.')):.15g}" if re.fullmatch(_NUMBER, text) else text


def is_among(cells: pd.Series, categories: Iterable[str]) -> pd.Series:
    """Whether each cell is one of the categories, however it is spelt. A missing cell is not."""
    return cells.map(spelling_key, na_action="ignore").isin(map(spelling_key, categories))


def recorded(cells: pd.Series, described: Description) -> pd.Series:
    """The cells that hold a value: neither blank nor a code for missing."""
    nothing = (BLANKS - {spelling_key(level) for level in described.levels}) | {""}
    nothing |= {spelling_key(code) for code in described.missing}
    return cells[~cells.map(spelling_key).isin(nothing)].astype(str)


def sessions(table: pd.DataFrame) -> pd.Series:
    """Each row's `session_id`; empty where it has none."""
    cells = table.get("session_id", pd.Series("", index=table.index))
    return cells.where(~cells.str.casefold().isin(BLANKS), "")


def levels_of(name: str, described: Description) -> dict[str, str]:
    return described.levels or (SEX_LEVELS if name in ("sex", "gender") else {})


def is_numeric(cells: pd.Series, described: Description) -> bool:
    """Whether recorded cells are meant as numbers, even if a few are mistyped or carry a unit."""
    if described.levels:
        return False
    looks_numeric = cells.str.fullmatch(r"[<>≤≥$€£'(]?\s*[+\-−]?[\d.,'’\s]*\d[.,]?([eE][+-]?\d+)?\s*[%)]?")
    return bool(described.units or looks_numeric.mean() > 0.5 or looks_numeric[~cells.duplicated()].mean() > 0.7)


def parse_numbers(cells: pd.Series, place: str, remedy: str = _REMEDY) -> tuple[pd.Series, list[str]]:
    """Numbers with a decimal point or comma, and a problem for cells that cannot be read safely."""
    text = cells.str.normalize("NFKC").str.replace("−", "-")
    valid = text.str.fullmatch(_NUMBER)
    problems = []
    if not valid.all():
        problems.append(f"{place}: not a number in {quote_rows(cells[~valid])}. {remedy}")
    commas = text[valid & text.str.contains(",")]
    unclear = commas[commas.str.fullmatch(_COULD_BE_THOUSANDS)]
    if len(unclear) and (len(unclear) == len(commas) or text.str.contains(".", regex=False).any()):
        problems.append(
            f"{place}: the comma in {quote_rows(unclear)} could mark decimals or thousands. "
            "Write numbers with a decimal point and no thousands separator."
        )
    points = text[valid & text.str.fullmatch(_COULD_BE_THOUSANDS) & ~text.str.contains(",")]
    if len(points) and len(commas) > len(unclear):
        problems.append(
            f"{place}: the column has decimal commas, so the point in {quote_rows(points)} could mark thousands. "
            "Write numbers with no thousands separator."
        )
    return text[valid].str.replace(",", ".").astype(np.float64), problems


def parse_categories(cells: pd.Series, levels: Mapping[str, str]) -> pd.Series:
    """One spelling per category: that of its level, or else the commonest in the column."""
    spellings = cells.value_counts().sort_index(ascending=False).sort_values(kind="stable").index
    spelling = {spelling_key(text): text for text in spellings}
    meanings = [spelling_key(meaning) for meaning in levels.values()]
    spelling |= {key: level for key, level in zip(meanings, levels, strict=True) if meanings.count(key) == 1}
    spelling |= {spelling_key(level): level for level in levels}
    return cells.map(lambda text: spelling[spelling_key(text)])


def quote_rows(cells: pd.Series) -> str:
    return some(f"row {row} ({text!r})" for row, text in cells.items())
