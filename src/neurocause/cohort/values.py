"""Cells as people type them, turned into numbers, categories or nothing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from neurocause.cohort.descriptions import Description
from neurocause.errors import some

BLANKS = {"", "n/a", "na", "n.a", "n.a.", "nan", "null", "#n/a", "<na>", ".", "-", "--", "–", "—", "?"}
# Spreadsheets' errors in any language (#NULL!, #DIV/0!, #¡VALOR!, #NV, Err:502), and Stata's and SAS's .a to .z.
_ERROR = re.compile(r"#[¡¿]?[^\W\d][\w/.]*[!?]|#(\w[/.]\w|nv|getting_data)|err:\d{3}|\.[a-z_]")
_UNKNOWN = re.compile(
    r"unk(nown)?|unbekannt|inconnue?|desconocido|onbekend|missing( data| value)?|no data|pending|tb[cd]|n/k|\?+"
    r"|refus(ed|al)|no (answer|response)|not (answered|asked)|keine angabe"
    r"|un(clear|certain|determined|specified|available|classified)|(do not|don.?t) know"
    r"|not[ _](yet )?(known|done|available|applicable|recorded|assessed|evaluated|determined|collected|tested|measured)"
)
_NUMBER = r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,3})?"
_PLAIN_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"
_MARKS = {".": "point", ",": "comma"}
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


def _starts_as_number(text: str) -> bool:
    """A quick way to pass over most cells: no word for a missing value does."""
    return text.removeprefix("-")[:1].isdigit()


def is_blank(text: str) -> bool:
    if _starts_as_number(text):
        return False
    key = spelling_key(text)
    return key in BLANKS or bool(_ERROR.fullmatch(key))


def is_unknown(text: str) -> bool:
    """Whether words say that there is no value. That can be a category, but never a number or a diagnosis."""
    return not _starts_as_number(text) and (is_blank(text) or bool(_UNKNOWN.fullmatch(spelling_key(text))))


def is_among(cells: pd.Series, categories: Iterable[str]) -> pd.Series:
    """Whether each cell is one of the categories, however it is spelt. A missing cell is not."""
    return cells.map(spelling_key, na_action="ignore").isin(map(spelling_key, categories))


def recorded(cells: pd.Series, described: Description) -> pd.Series:
    """The cells that hold a value: neither blank nor a code for missing."""
    levels = {spelling_key(level) for level in described.levels} - {""}
    codes = {spelling_key(code) for code in described.missing}

    def is_missing(text: str) -> bool:
        return bool(codes and spelling_key(text) in codes) or (is_blank(text) and spelling_key(text) not in levels)

    return cells[~cells.isin(list(filter(is_missing, cells.unique())))].astype(str)


def known(cells: pd.Series, levels: Iterable[str] = ()) -> pd.Series:
    """Recorded cells, less those such as `unknown` or `not done` that are not among the `levels`."""
    kept = set(map(spelling_key, levels))
    return cells[~cells.isin([text for text in cells.unique() if is_unknown(text) and spelling_key(text) not in kept])]


def sessions(table: pd.DataFrame) -> pd.Series:
    """Each row's `session_id`; empty where it has none."""
    cells = table.get("session_id", pd.Series("", index=table.index))
    return cells.mask(cells.map(is_blank).astype(bool), "")


def levels_of(name: str, described: Description) -> dict[str, str]:
    return described.levels or (SEX_LEVELS if name in ("sex", "gender") else {})


def is_numeric(cells: pd.Series, described: Description) -> bool:
    """Whether recorded cells are meant as numbers, even if a few are mistyped or carry a unit."""
    if described.levels:
        return False
    looks_numeric = cells.str.fullmatch(r"[<>≤≥$€£'(]?\s*[+\-−]?[\d.,'’\s]*\d[.,]?([eE][+-]?\d+)?\s*[%)]?")
    return bool(described.units or looks_numeric.mean() > 0.5 or looks_numeric[~cells.duplicated()].mean() > 0.7)


def decimal_mark(columns: Iterable[pd.Series], unshown: str = ".") -> str:
    """The decimal mark of most of a table's columns: empty if they are divided, `unshown` if none shows one."""
    shown = Counter(mark for cells in columns for mark in _decimal_marks(cells))
    if not shown:
        return unshown
    return "" if shown["."] == shown[","] else shown.most_common(1)[0][0]


def _decimal_marks(cells: pd.Series) -> list[str]:
    """Those that a column of numbers shows beyond doubt. Its cells may have a limit or a unit."""
    cells = cells.drop_duplicates()
    numbers = cells.str.extract(r"^[<>≤≥]?\s*([+-]?\d*[.,]?\d+)(?:\s*(?:%|[^\W\d_])\S*)?$")[0].dropna()
    if len(numbers) <= len(known(cells.drop(numbers.index))):
        return []
    return [
        mark
        for mark in _MARKS
        if (numbers.str.contains(mark, regex=False) & ~numbers.str.fullmatch(_grouped(mark))).any()
    ]


def parse_numbers(
    cells: pd.Series, place: str, remedy: str = _REMEDY, table_mark: str = "."
) -> tuple[pd.Series, list[str]]:
    """Numbers with either decimal mark and any thousands separator, and a problem for cells that cannot be read safely.

    `table_mark` is the decimal mark of the table's other columns, or empty if that is in doubt.
    """
    if cells.str.fullmatch(_PLAIN_NUMBER).all():
        text, separators, numbers = cells, list[str](), cells.astype(np.float64)
    else:
        text, separators = _ungrouped(cells)
        numbers = text[text.str.fullmatch(_NUMBER)].str.replace(",", ".").astype(np.float64)
    numbers = numbers[np.isfinite(numbers)]
    problems = []
    if len(numbers) < len(cells):
        problems.append(f"{place}: not a number in {quote_rows(cells.drop(numbers.index))}. {remedy}")
    usual_mark = "," if separators == ["."] else table_mark
    for mark, name in _MARKS.items():
        if len(rows := _could_be_thousands(text[numbers.index], numbers, mark, usual_mark)):
            problems.append(
                f"{place}: the {name} in {quote_rows(cells[rows])} could mark decimals or thousands. "
                "Write all numbers with one decimal mark, and with no thousands separator."
            )
    return numbers, problems


def _ungrouped(cells: pd.Series) -> tuple[pd.Series, list[str]]:
    """Without what can only be thousands separators; and which of point and comma were."""
    text = cells.str.normalize("NFKC").str.replace("−", "-")
    spaced = text.str.fullmatch(_grouped(" '’") + r"([.,]\d*)?")
    text = text.mask(spaced, text.str.replace(r"[ '’]", "", regex=True))
    separators = []
    for mark, other in (".,", ",."):
        is_grouped = text.str.fullmatch(rf"{_grouped(mark)}([{other}]\d*)?")
        if (is_grouped & ~text.str.fullmatch(_NUMBER)).any():  # 1.234,5 or 1.234.567 leaves no doubt
            separators.append(mark)
            text = text.mask(is_grouped, text.str.replace(mark, ""))
    return text, separators


def _grouped(separators: str) -> str:
    return rf"[+-]?[1-9]\d{{0,2}}([{separators}]\d{{3}})+"


def _could_be_thousands(text: pd.Series, numbers: pd.Series, mark: str, usual_mark: str) -> pd.Index:
    """The rows like 1.200, unless the column or else the table shows that `mark` sets off decimals."""
    if mark not in "".join(text):
        return text.index[:0]
    has_mark, has_other = (text.str.contains(each, regex=False) for each in (mark, "," if mark == "." else "."))
    unclear = has_mark & text.str.fullmatch(_grouped(mark))
    if not unclear.any() or has_other.any():
        return text.index[unclear]
    if (has_mark & ~unclear).any():
        return text.index[:0]
    # Beside 601, 1.200 is nearer as 1200 than as 1.2.
    fits_as_thousands = numbers[~has_mark].abs().median() > 1000**0.5 * numbers[unclear].abs().median()
    return text.index[unclear] if mark != usual_mark or fits_as_thousands else text.index[:0]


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
