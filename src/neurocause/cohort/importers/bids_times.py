"""When a BIDS dataset's sessions took place, from acq_time."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from neurocause.cohort import values
from neurocause.cohort.cohort import KEYS
from neurocause.cohort.descriptions import Description
from neurocause.cohort.formats.table import read_columns
from neurocause.cohort.importers.dates import day_numbers, parse_days
from neurocause.cohort.importers.ledger import Ledger
from neurocause.errors import InputError, raise_problems


def acquisition_days(cells: pd.Series, place: str, order: str | None) -> tuple[pd.Series, list[str]]:
    """Days since 1970. BIDS puts the year first, and allows any year; a spreadsheet may have rewritten the date."""
    text = values.recorded(cells.dropna(), Description())
    text = text[~text.str.match(r"\d\d?:\d\d")]  # the date was removed for privacy
    iso = text.where(text.str.match(r"\d{4}-\d\d-\d\d"))
    days = day_numbers(pd.to_datetime(iso, format="ISO8601", errors="coerce", utc=True).dt.tz_localize(None))
    rewritten, problems = parse_days(text[days.isna()], place, order)
    return (days if problems else days.fillna(rewritten)).reindex(cells.index), problems


def session_days(
    rows: pd.DataFrame, roots: Collection[Path], order: str | None, ledger: Ledger
) -> tuple[pd.Series, list[str]]:
    """From the sessions files or, where they have none, the earliest time in the session's *_scans.tsv."""
    owners: dict[str, int] = {}
    cells: dict[str, str] = {}
    for row, participant, session, stated in rows.reindex(columns=[*KEYS, "acq_time"]).itertuples():
        times = {f"{session} of {participant}": stated}
        if pd.isna(stated) or values.is_blank(stated):
            times = _listed(roots, participant, session, ledger)
        cells |= times
        owners |= dict.fromkeys(times, row)
    # Dates are read all together, as one of them may settle whether the others have the day first.
    days, problems = acquisition_days(pd.Series(cells, dtype=object), "acq_time", order)
    return days.groupby(owners).min().reindex(rows.index), problems


def _listed(roots: Collection[Path], participant: str, session: str, ledger: Ledger) -> dict[str, str]:
    name = "_".join(filter(None, [participant, session, "scans.tsv"]))
    if not (path := next(filter(Path.is_file, (root / participant / session / name for root in roots)), None)):
        return {}
    try:
        table, problems = read_columns(path, ["filename"], ["acq_time"])
        raise_problems(problems)
    except InputError:
        ledger.pass_over("lists of scans that cannot be read", [name])
        return {}
    ledger.tables.append(path)
    return {f"{number} of {name}": cell for number, cell in table.get("acq_time", {}).items()}
