"""What a cohort was read from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from neurocause.files import write_tsv
from neurocause.settings import TableSource

UNMATCHED = ["block", "table", "participant_id", "session_id", "reason"]


@dataclass(frozen=True, eq=False, repr=False)
class Origin:
    """All that is needed to read the cohort again.

    frame         the DataFrame, if it is no file
    descriptions  as they were passed to `load_cohort`
    tables        the setting of that name, and likewise `blocks`
    entries       the description of each column, from every source, as a JSON file has it
    unmatched     a row for each id that found no partner in a join. It names people, so it is private
    """

    frame: pd.DataFrame | None = None
    descriptions: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, list[TableSource]] = field(default_factory=dict)
    blocks: dict[str, list[str]] = field(default_factory=dict)
    entries: dict[str, Any] = field(default_factory=dict)
    unmatched: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=UNMATCHED))

    def write_unmatched(self, folder: Path, name: str = "unmatched.tsv") -> None:
        """Write `unmatched` into a `folder` of results, if it lists anyone."""
        if not self.unmatched.empty:
            write_tsv(folder / name, self.unmatched)
