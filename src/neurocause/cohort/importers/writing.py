"""An importer's rows, as a cohort's table and JSON file."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from neurocause.cohort.cohort import KEYS
from neurocause.cohort.columns import SCAN_COLUMNS
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.vocabulary import FIELDS
from neurocause.files import write_json, write_tsv


def cohort_columns(rows: pd.DataFrame, ledger: Ledger, own_columns: bool) -> pd.DataFrame:
    """The vocabulary is the allow-list. Only a user's own columns and derived ones pass besides."""
    names = [name for name in FIELDS if name in rows]
    names += [name for name in rows if own_columns and name not in FIELDS and name in ledger.described]
    names += [name for name in ledger.derived if name not in names]
    filled = [name for name in names if rows[name].notna().any() and (rows[name] != "").any()]
    return rows.sort_values(KEYS[0], kind="stable")[filled].reset_index(drop=True)


def write_cohort(rows: pd.DataFrame, ledger: Ledger, own_columns: bool, draft: Path, out: Path) -> pd.DataFrame:
    """Write participants.tsv and its JSON file in `draft`, which will become `out`. Returns the rows as written."""
    rows = rows.copy()
    for name in rows.columns.intersection(SCAN_COLUMNS):
        rows[name] = rows[name].map(lambda cell: _placed(cell, ledger, draft, out), na_action="ignore")
    write_tsv(draft / "participants.tsv", rows)
    write_json(draft / "participants.json", {name: _entry(name, ledger, own_columns) for name in rows})
    return rows


def _entry(name: str, ledger: Ledger, own_columns: bool) -> dict[str, Any]:
    """A user's column called `age` need not have our units or codes."""
    if name in ledger.derived:
        return ledger.derived[name]
    if own_columns and name in ledger.described:
        return ledger.described[name]
    return FIELDS[name].entry() | {key: value for key, value in ledger.described.get(name, {}).items() if value}


def _placed(cell: Path | list[Path], ledger: Ledger, draft: Path, out: Path) -> str:
    """A cell's text, relative to the final folder. A file that the import makes is written now."""
    if isinstance(cell, list):
        return "|".join(_placed(path, ledger, draft, out) for path in cell)
    if cell in ledger.writers:
        ledger.writers[cell](draft / cell)
        return cell.as_posix()
    # A link keeps its own name, by which a scan's kind and its sidecars are found.
    path = cell.parent.resolve() / cell.name
    return (Path(os.path.relpath(path, out.resolve())) if path.drive == out.resolve().drive else path).as_posix()
