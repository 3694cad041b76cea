"""That every row of a table says whose it is."""

import re
from pathlib import Path

import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort, visit_name
from neurocause.cohort.formats.table import ID
from neurocause.cohort.vocabulary import kind_of
from neurocause.errors import InputError, some

ROWS_AS_IDS = "There is no participant_id, so each row counts as a different person."
_MIN_FINE_FIELDS = 3
_VISIT = re.compile(r"(^|_)(visit|viscode|session|ses|time_?point|wave|naccvnum|redcap_event)")


def identity_problems(path: Path, table: pd.DataFrame) -> list[str]:
    """The rows of a `table` of text that have no id, or the id and session of another."""
    blank = table[ID].str.fullmatch(r"|n/a|#[^\W\d].*[!?]|#n/a", case=False)
    problems = [f"{path}, row {row}, column {ID}: empty. Fill it in or delete the row." for row in table.index[blank]]
    table = table[~blank]
    # File names are made from these, and some file systems ignore case.
    names = [visit_name(*key).casefold() for key in table[KEYS].itertuples(index=False)]
    visits = pd.Series(names, index=table.index, dtype=object)
    repeated = visits.duplicated(keep=False)
    for _, twins in table[repeated].groupby(visits[repeated]):
        problems.append(
            f"{path}, rows {some(sorted(twins.index))}: duplicate rows for {twins[ID].iloc[0]}. "
            "Delete the repeats, or give each visit its own session_id."
        )
    return problems


def row_ids(rows: pd.Index, are_new: bool) -> pd.Series:
    """Ids from row numbers, in their order. Those of people who `are_new` are never taken for training ones."""
    prefix, digits = "new" if are_new else "row", len(str(len(rows)))
    return pd.Series([f"{prefix}-{row:0{digits}d}" for row in rows], index=rows, name=ID, dtype=object)


def require_one_row_each(frame: pd.DataFrame, cohort: Cohort, has_tables: bool) -> None:
    """Refuse a `frame` without ids if anything suggests that a person has several rows, which folds would part."""
    signs = [
        f"it has the column {name}"
        for name, column in cohort.schema.columns.items()
        if name not in KEYS and (column.role == "identifier" or kind_of(name) == "identifier" or _is_visit(name))
    ]
    if cohort.rows["session_id"].any():
        signs.append("it has a session_id")
    if None in frame.index.names and not (frame.index.is_unique and frame.index.dtype.kind in "iu"):
        signs.append("its index is not a count of rows")
    if _has_copied_rows(cohort.rows):
        signs.append("some of them are repeated")
    if has_tables:
        signs.append("tables are joined by id")
    if signs:
        raise InputError(
            f"{cohort.path}: no participant_id, and its rows cannot be taken for different people, since {signs[0]}. "
            'Add that column, give the index that name, or name yours: Settings(columns={"participant_id": "RID"}).'
        )


def _has_copied_rows(rows: pd.DataFrame) -> bool:
    """Two people do not agree in all of several finely measured fields."""
    numbers = rows.select_dtypes("number")
    fine = numbers.loc[:, (numbers % 1 > 0).any() & (numbers.nunique() >= len(rows) / 2)]
    return fine.shape[1] >= _MIN_FINE_FIELDS and bool(numbers[fine.notna().all(axis=1)].duplicated().any())


def _is_visit(name: str) -> bool:
    return bool(_VISIT.search(name)) and kind_of(name) not in ("age", "test", "measure")
