"""The files of a BIDS dataset, raw or derived, by the entities in their names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.formats.fmriprep import split_name
from neurocause.cohort.formats.timing import read_sidecars
from neurocause.cohort.importers.ledger import Ledger
from neurocause.errors import InputError

_RUN_ENTITIES = ("sub", "ses", "task", "acq", "ce", "dir", "run")
_SCAN_EXTENSIONS = ("nii", "nii.gz", "gii", "mgz")
_READ = r"anat$|func$|ses-|\."


@dataclass(frozen=True)
class BidsFile:
    root: Path
    path: Path
    entities: dict[str, str]
    suffix: str
    extension: str

    @classmethod
    def of(cls, root: Path, path: Path) -> "BidsFile":
        return cls(root, path, *split_name(path))

    @property
    def is_image(self) -> bool:
        """A NIfTI file of magnitudes."""
        return self.extension in ("nii", "nii.gz") and self.entities.get("part", "mag") == "mag"

    @property
    def atlas(self) -> str:
        return self.entities.get("seg") or self.entities.get("atlas", "")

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

    def beside(self, suffix: str, extension: str = "tsv", desc: str | None = None) -> Path | None:
        """The same run's file of this kind."""
        for path in sorted(self.path.parent.glob(f"sub-*_{suffix}.{extension}")):
            other = BidsFile.of(self.root, path)
            if other.run == self.run and desc in (None, other.entities.get("desc")) and path.is_file():
                return path
        return None


def index(root: Path) -> list[BidsFile]:
    """Everything in the participants' anat and func folders."""
    paths = (path for pattern in ("sub-*/*/sub-*", "sub-*/ses-*/*/sub-*") for path in root.glob(pattern))
    kept = (path for path in paths if path.parent.name in ("anat", "func") and "_" in path.name)
    return [BidsFile.of(root, path) for path in sorted(kept, key=lambda path: natural_order(str(path)))]


def present(files: list[BidsFile], ledger: Ledger) -> list[BidsFile]:
    for file in files:
        if not file.path.is_file():
            ledger.exclude(*file.visit, "a scan is a link to a file that is not there; with DataLad, get it first")
    return [file for file in files if file.path.is_file()]


def pass_over_the_rest(roots: Iterable[Path], files: list[BidsFile], used: set[Path], ledger: Ledger) -> None:
    """Names the folders, tables and kinds of scans of which nothing was taken."""
    taken = {_kind(file) for file in files if file.path in used}
    scans = [file for file in files if file.extension.endswith(_SCAN_EXTENSIONS) or file.atlas]
    ledger.pass_over("kinds of scans", {_kind(file) for file in scans if file.extension != "json"} - taken)
    for root in roots:
        inner = (path for pattern in ("sub-*/*/", "sub-*/ses-*/*/") for path in root.glob(pattern))
        ledger.pass_over("folders", (f"sub-*/{path.name}" for path in inner if not re.match(_READ, path.name)))
        for path in root.glob("[!.]*"):
            if path.is_dir() and not re.match(r"sub-|phenotype$|derivatives$", path.name):
                ledger.pass_over("folders", [path.name])
            elif path.suffix.lower() in (".tsv", ".csv", ".xlsx"):
                ledger.seen.append(path)


def _kind(file: BidsFile) -> str:
    marks = [f"{key}-{file.entities[key]}" for key in ("ce", "desc") if key in file.entities]
    return "_".join([*marks, file.suffix])


def natural_order(text: str) -> list[tuple[int, str]]:
    """run-2 comes before run-10."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", text.casefold())]


def read_numbers(path: Path, columns: Iterable[str] | None = None) -> pd.DataFrame:
    """A table that a pipeline wrote. An empty line in it is a time point without values."""
    try:
        return pd.read_csv(
            path, sep="\t", usecols=columns and list(columns), dtype=np.float64, index_col=False, skip_blank_lines=False
        )
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: not the table of numbers that was expected ({error}). Restore the file.") from None
