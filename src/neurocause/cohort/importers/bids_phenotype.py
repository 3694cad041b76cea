"""The tables in a BIDS dataset's folder phenotype, joined to the sessions that their rows belong to."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from neurocause.cohort import values
from neurocause.cohort.cohort import KEYS
from neurocause.cohort.columns import SCAN_COLUMNS, assign_role
from neurocause.cohort.descriptions import Description, read_descriptions
from neurocause.cohort.formats.rows import column_key
from neurocause.cohort.formats.table import ID
from neurocause.cohort.importers.bids_tables import FIRST_SESSIONS, read_keyed
from neurocause.cohort.importers.bids_times import acquisition_days
from neurocause.cohort.importers.finding import files
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.options import WINDOW_DAYS
from neurocause.cohort.vocabulary import MEASURED, kind_of, names_a_test
from neurocause.errors import InputError, raise_problems, some

_BOOKKEEPING = (*KEYS, "run_id", "acq_time")
_OURS = (*SCAN_COLUMNS, "tr", "slice_times", "mean_fd", "field_strength", "vendor")


@dataclass(frozen=True)
class Sessions:
    """`days` dates the cohort's rows. `followed` is whether anyone has several sessions, scanned or not."""

    days: pd.Series
    followed: bool
    date_order: str | None


@dataclass(frozen=True)
class _Instrument:
    """One table's cells for each of the cohort's rows."""

    name: str
    cells: pd.DataFrame
    described: dict[str, Description]


def read_phenotype(
    folder: Path, rows: pd.DataFrame, sessions: Sessions, renames: dict[str, str], ledger: Ledger
) -> tuple[pd.DataFrame, dict[str, Description]]:
    """New columns for `rows`, and their descriptions."""
    instruments = []
    for path in files(folder) if folder.is_dir() else ():
        if path.suffix.lower() in (".tsv", ".csv", ".xlsx"):
            try:
                instruments.append(_instrument(path, rows, sessions, renames, ledger))
            except InputError as error:
                ledger.remarks.append(f"phenotype/{path.name} is not used. {error.problems[0]}")
        elif path.suffix != ".json":
            ledger.pass_over("tables", [f"phenotype/{path.name}"])

    columns, described = _named(instruments, rows, renames, ledger)
    if used := [instrument.name for instrument in instruments if instrument.cells.notna().any(axis=None)]:
        ledger.remarks.append(f"{len(columns)} columns are from the folder phenotype: {some(used, 10)}.")
    return pd.DataFrame(columns, index=rows.index, dtype=object), described


def _instrument(
    path: Path, rows: pd.DataFrame, sessions: Sessions, renames: dict[str, str], ledger: Ledger
) -> _Instrument:
    table = read_keyed(path, {})
    if "session" in table and (table["session_id"] == "").all():
        table = read_keyed(path, {"session": "session_id"})
    names = [name for name in table if name not in _BOOKKEEPING]
    given = read_descriptions(path.with_suffix(".json"), {}, list(table.columns))
    title, place = column_key(path.stem), f"phenotype/{path.name}"
    times = table.get("acq_time", pd.Series("", index=table.index))
    days, problems = acquisition_days(times, f"{place}, column acq_time", sessions.date_order)
    if (table["session_id"] == "").any():
        raise_problems(problems)
    ledger.tables.append(path)
    described = {name: _described(name, title, given.get(name, Description()), renames) for name in names}

    table, scanned = table.assign(_day=days), sessions.days
    people = dict(list(table.groupby(ID)))
    fitting = {
        row: _fitting(people[participant], session, scanned[row])
        for row, participant, session in rows[KEYS].itertuples()
        if participant in people
    }
    chosen = pd.Series({row: found.index[0] for row, found in fitting.items() if len(found) == 1}, dtype=int)
    joined = table.loc[chosen].set_axis(chosen.index)
    if unclear := sum(len(found) > 1 for found in fitting.values()):
        ledger.remarks.append(
            f"{place} has several rows that could belong to one scan, so {unclear} scans take none. "
            "Keep one row per participant and session_id."
        )
    if unjoined := len(table) - len({number for found in fitting.values() for number in found.index}):
        ledger.remarks.append(f"{unjoined} of the {len(table)} rows of {place} belong to no scanned session.")

    cells = pd.DataFrame({name: values.recorded(joined[name], described[name]) for name in names}, index=rows.index)
    undated = joined.index[(joined["session_id"] == "") & (joined["_day"].isna() | scanned[joined.index].isna())]
    if sessions.followed and len(undated):
        changing = [name for name in names if _can_change(renames.get(name, name), described[name])]
        cells.loc[undated, changing] = None
        withheld = f" Scores could be a later visit's, so these are left out: {some(changing)}." if changing else ""
        ledger.remarks.append(
            f"{place} has rows that name no session, which are taken to hold at all of a person's sessions."
            f"{withheld} A column session_id would settle it."
        )
    return _Instrument(title, cells, described)


def _fitting(records: pd.DataFrame, session: str, scanned: float) -> pd.DataFrame:
    """Those of a person's rows that may be joined to one scan."""
    named = records["session_id"]
    if session and (named == session).any():
        return records[named == session]
    if session:
        records = records[named == ""]
    if pd.notna(scanned) and records["_day"].notna().all():
        gaps = (records["_day"] - scanned).abs()
        return records[(gaps == gaps.min()) & (gaps <= WINDOW_DAYS)]
    # A scan with no session may be of any visit, but cannot be earlier than the first.
    return records[records["session_id"].str.fullmatch(rf"{FIRST_SESSIONS}|ses-v?0*1|")]


def _described(name: str, title: str, given: Description, renames: dict[str, str]) -> Description:
    """A column called `total` or `memory` shows what it is only by its table's name, such as cdr or moca."""
    if renames.get(name, name) == "diagnosis" or kind_of(name) in MEASURED:
        return given
    if not given.role and assign_role(title, pd.Series([], dtype=str), False, Description())[0] == "label_source":
        return given.model_copy(update={"role": "label_source"})
    if given.cognitivetest is None and not kind_of(name) and names_a_test(title):
        return given.model_copy(update={"cognitivetest": True})
    return given


def _can_change(name: str, described: Description) -> bool:
    is_test = names_a_test(name) if described.cognitivetest is None else described.cognitivetest
    return is_test or name == "diagnosis" or described.role == "label_source" or "rating" in kind_of(name)


def _named(
    instruments: list[_Instrument], rows: pd.DataFrame, renames: dict[str, str], ledger: Ledger
) -> tuple[dict[str, pd.Series], dict[str, Description]]:
    """A name that is taken gets its table's in front, unless the column only repeats the one that has it."""
    taken = {name: rows[name] for name in rows}
    uses = Counter(name for instrument in instruments for name in instrument.cells)
    columns: dict[str, pd.Series] = {}
    described, prefixed = {}, []
    for instrument in instruments:
        for name, cells in instrument.cells.items():
            ours = renames.get(str(name), str(name))
            if cells.isna().all() or (ours in taken and _repeats(cells, taken[ours])):
                continue
            is_shared = uses[name] > 1 and not all(
                _repeats(other.cells[name], cells) for other in instruments if name in other.cells
            )
            if name not in renames and (is_shared or ours in taken or ours in _OURS):
                ours = re.sub(r"\W+", "_", f"{instrument.name}_{name}")
                while ours in taken or ours in uses:
                    ours = f"phenotype_{ours}"
                prefixed.append(ours)
                ours = renames.get(ours, ours)
            if ours in taken:
                raise InputError(
                    f"phenotype/{instrument.name}: its {name} and another column both give the {ours}. Rename one."
                )
            taken[ours] = columns[ours] = cells
            described[ours] = instrument.described[str(name)]
    if prefixed:
        ledger.remarks.append(f"Columns of phenotype whose names clash are named after their tables: {some(prefixed)}.")
    return columns, described


def _repeats(cells: pd.Series, other: pd.Series) -> bool:
    filled = cells.dropna()
    theirs = other[filled.index].fillna("").astype(str)
    return list(map(values.spelling_key, filled)) == list(map(values.spelling_key, theirs))
