"""The files of a BIDS dataset, raw or derived, by the entities in their names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.formats.timing import read_sidecars
from neurocause.errors import InputError

_RUN_ENTITIES = ("sub", "ses", "task", "acq", "ce", "dir", "run")


@dataclass(frozen=True)
class BidsFile:
    root: Path
    path: Path
    entities: dict[str, str]
    suffix: str
    extension: str

    @classmethod
    def of(cls, root: Path, path: Path) -> "BidsFile":
        stem, _, extension = path.name.partition(".")
        *pairs, suffix = stem.split("_")
        return cls(root, path, dict(pair.partition("-")[::2] for pair in pairs), suffix, extension)

    @property
    def visit(self) -> tuple[str, str]:
        return f"sub-{self.entities['sub']}", f"ses-{self.entities['ses']}" if "ses" in self.entities else ""

    @property
    def run(self) -> frozenset[tuple[str, str]]:
        """What tells one acquisition from another, as opposed to versions of the same one."""
        return frozenset((key, self.entities[key]) for key in _RUN_ENTITIES if key in self.entities)

    def metadata(self) -> dict[str, Any]:
        try:
            return read_sidecars(self.path)
        except InputError as error:
            raise InputError(f"{self.path}: {error}.") from None

    def beside(self, *endings: str) -> Path | None:
        """The table of the same run whose name has one of these endings."""
        paths = (path for ending in endings for path in sorted(self.path.parent.glob(f"sub-*_{ending}")))
        return next((path for path in paths if BidsFile.of(self.root, path).run == self.run and path.is_file()), None)


def index(root: Path) -> list[BidsFile]:
    """Everything in the participants' anat and func folders."""
    paths = (path for pattern in ("sub-*/*/sub-*", "sub-*/ses-*/*/sub-*") for path in root.glob(pattern))
    kept = (path for path in paths if path.parent.name in ("anat", "func") and "_" in path.name)
    return [BidsFile.of(root, path) for path in sorted(kept, key=lambda path: natural_order(str(path)))]


def natural_order(text: str) -> list[tuple[int, str]]:
    """run-2 comes before run-10."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", text.casefold())]


def read_numbers(path: Path, columns: Iterable[str] | None = None) -> pd.DataFrame:
    """A table that a pipeline wrote. An empty line in it is a time point without values."""
    try:
        return pd.read_csv(
            path, sep="\t", usecols=columns and list(columns), dtype=np.float64, index_col=False, skip_blank_lines=False
        )
    except ValueError as error:
        raise InputError(f"{path}: not the table of numbers that was expected ({error}). Restore the file.") from None
