"""What an import learns besides its rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from neurocause.cohort.cohort import KEYS


@dataclass
class Ledger:
    """`scratch` is a folder for temporary files. A relative path in a row names one of the `writers`."""

    scratch: Path
    exclusions: list[tuple[str, str, str]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    described: dict[str, dict[str, Any]] = field(default_factory=dict)  # on top of the vocabulary
    writers: dict[Path, Callable[[Path], None]] = field(default_factory=dict)

    def exclude(self, participant: str, session: str, reason: str) -> None:
        self.exclusions.append((participant, session, reason))

    def drop(self, rows: pd.DataFrame, which: pd.Series, reason: str) -> pd.DataFrame:
        """The other rows."""
        self.exclusions += [(who, when, reason) for who, when in rows.loc[which, KEYS].itertuples(index=False)]
        return rows[~which]

    def excluded(self) -> pd.DataFrame:
        return pd.DataFrame(sorted(set(self.exclusions)), columns=[*KEYS, "reason"])
