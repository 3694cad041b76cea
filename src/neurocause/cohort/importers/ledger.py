"""What an import learns besides its rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from neurocause.cohort.cohort import KEYS
from neurocause.errors import some


@dataclass
class Ledger:
    """`scratch` is a folder for temporary files. A relative path in a row names one of the `writers`."""

    scratch: Path
    exclusions: list[tuple[str, str, str]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)  # those that were read
    seen: list[Path] = field(default_factory=list)  # all tables, read or not
    passed_over: dict[str, set[str]] = field(default_factory=dict)
    described: dict[str, dict[str, Any]] = field(default_factory=dict)  # on top of the vocabulary
    derived: dict[str, dict[str, Any]] = field(default_factory=dict)  # columns of ours outside it
    writers: dict[Path, Callable[[Path], None]] = field(default_factory=dict)

    def exclude(self, participant: str, session: str, reason: str) -> None:
        self.exclusions.append((participant, session, reason))

    def drop(self, rows: pd.DataFrame, which: pd.Series, reason: str) -> pd.DataFrame:
        """The other rows."""
        self.exclusions += [(who, when, reason) for who, when in rows.loc[which, KEYS].itertuples(index=False)]
        return rows[~which]

    def pass_over(self, what: str, names: Iterable[str]) -> None:
        """Notes files, folders or kinds of scans that belong to no one row and were not used."""
        self.passed_over.setdefault(what, set()).update(names)

    def all_remarks(self) -> tuple[str, ...]:
        read = {path.resolve() for path in self.tables}
        unused = {"tables": {path.name for path in self.seen if path.resolve() not in read}} | self.passed_over
        lists = [f"Passed over, {what}: {some(sorted(names), 8)}." for what, names in unused.items() if names]
        return tuple(dict.fromkeys([*self.remarks, *lists]))

    def excluded(self) -> pd.DataFrame:
        return pd.DataFrame(sorted(set(self.exclusions)), columns=[*KEYS, "reason"])
