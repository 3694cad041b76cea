"""A BIDS dataset's tables of participants and sessions, and when each session was scanned."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from neurocause.cohort import values
from neurocause.cohort.cohort import KEYS
from neurocause.cohort.formats.table import ID, read_columns, read_table
from neurocause.cohort.importers.ledger import Ledger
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


def iso_times(cells: pd.Series) -> pd.Series:
    """As BIDS writes them, year first. Any other cell is NaT."""
    text = cells.fillna("").astype(str)
    return pd.to_datetime(text.where(text.str.match(r"\d{4}-\d\d-\d\d")), format="ISO8601", errors="coerce", utc=True)


def scan_times(roots: Iterable[Path], visits: pd.DataFrame, ledger: Ledger) -> pd.Series:
    """The earliest acq_time in each visit's *_scans.tsv, as it is written there."""
    times = pd.Series(None, index=visits.index, dtype=object)
    unread = []
    for row, participant, session in visits[KEYS].itertuples():
        name = "_".join(filter(None, [participant, session, "scans.tsv"]))
        paths = (root / participant / session / name for root in roots)
        if not (path := next(filter(Path.is_file, paths), None)):
            continue
        try:
            table, problems = read_columns(path, ["filename"], ["acq_time"])
            raise_problems(problems)
        except InputError:
            unread.append(name)
            continue
        ledger.tables.append(path)
        cells = table.get("acq_time", pd.Series([], dtype=object))
        if (parsed := iso_times(cells)).notna().any():
            times[row] = cells[parsed.idxmin()]
        elif not cells.str.casefold().isin(values.BLANKS).all():
            unread.append(name)
    if unread:
        ledger.remarks.append(f"No acq_time like 2011-03-25T10:00:00 could be read from {some(unread)}.")
    return times


def _prefixed(prefix: str, labels: pd.Series) -> pd.Series:
    return prefix + labels.str.replace(f"^{prefix}", "", regex=True, case=False)
