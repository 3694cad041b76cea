"""A BIDS dataset's tables of participants and sessions."""

from pathlib import Path

import pandas as pd

from neurocause.cohort import values
from neurocause.cohort.cohort import KEYS
from neurocause.cohort.formats.table import ID, read_table
from neurocause.errors import InputError, raise_problems, some

FIRST_SESSIONS = r"(?i)ses-(sc|screen(ing)?|bl|base(line)?|init(ial)?|pre|test)"


def read_keyed(path: Path, renames: dict[str, str], participant: str | None = None) -> pd.DataFrame:
    """A table with ids as in file names. With `participant`, it is that person's sessions file."""
    table, problems = read_table(path, renames | ({"session_id": ID, ID: "_owner"} if participant else {}))
    if participant:
        table = table.assign(session_id=table[ID], participant_id=participant).drop(columns="_owner", errors="ignore")
    sessions = values.sessions(table)
    table["session_id"] = _prefixed("ses-", sessions).where(sessions != "", "")
    problems += [f"{path}, row {row}: no id. Fill it in or delete the row." for row in table.index[table[ID] == ""]]
    raise_problems(problems)
    return table.assign(participant_id=_prefixed("sub-", table[ID])).drop_duplicates()


def require_distinct(path: Path, table: pd.DataFrame) -> None:
    if len(twins := table.index[table.duplicated(KEYS, keep=False)]):
        raise InputError(f"{path}, rows {some(twins)}: different rows for one participant and session. Keep one.")


def _prefixed(prefix: str, labels: pd.Series) -> pd.Series:
    return prefix + labels.str.replace(f"^{prefix}", "", regex=True, case=False)
