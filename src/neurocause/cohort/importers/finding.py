"""A download's files, and its tables by their columns."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from neurocause.cohort.formats.rows import WORKBOOKS, header_keys
from neurocause.cohort.importers.ledger import Ledger
from neurocause.errors import InputError, some

Signature = Sequence[str]  # the columns that a table needs, the id first; `a|b` is either
_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOKS)
_OTHER_FORMATS = (".xls", ".ods", ".rda", ".rds", ".rdata", ".sav", ".dta", ".sas7bdat", ".xpt", ".csv.gz", ".tsv.gz")
_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")


@dataclass(frozen=True)
class Layout:
    """A kind of table. One that lacks a needed column is still known by any of `marks`, or by its file's name.

    A table with any of the columns in `never` is of another kind.
    """

    needs: Signature
    marks: Collection[str]
    file_name: str
    never: Collection[str] = ()

    def lacking(self, keys: set[str]) -> list[str]:
        return [names for names in self.needs if keys.isdisjoint(names.split("|"))]

    def resembles(self, path: Path, keys: set[str]) -> bool:
        is_named = bool(keys) and bool(re.search(self.file_name, path.stem, re.IGNORECASE))
        return keys.isdisjoint(self.never) and (is_named or not keys.isdisjoint(self.marks))


class Tables:
    """The tables of each kind in some folders or files, whatever they are called."""

    def __init__(self, sources: Sequence[Path], layouts: Mapping[str, Layout], ledger: Ledger) -> None:
        self.source, self.layouts = sources[0], layouts
        self.paths: dict[str, list[Path]] = {}
        self.incomplete: dict[str, list[str]] = {}  # each kind's complaints
        candidates: dict[Path, Path] = {}  # one folder may lie within another
        for path in (path for source in sources for path in files(source)):
            if path in sources or path.name.lower().endswith(_SUFFIXES):
                candidates.setdefault(path.resolve(), path)
            elif path.name.lower().endswith(_OTHER_FORMATS):
                ledger.pass_over("tables in a format that is not read (save them as CSV)", [path.name])
        for path in candidates.values():
            self._sort(path, ledger)
        for kind, complaints in self.incomplete.items():
            if kind not in self.paths:
                ledger.remarks += complaints

    def __contains__(self, kind: str) -> bool:
        return kind in self.paths

    def only(self, kind: str) -> Path:
        if len(self.paths[kind]) > 1:
            raise InputError(
                f"{some(self.paths[kind])}: each is a {kind} table. Keep one in the folder, or name it as SOURCE."
            )
        return self.paths[kind][0]

    def require(self, *kinds: str) -> None:
        """At least one of these."""
        if any(kind in self for kind in kinds):
            return
        if complaints := [complaint for kind in kinds for complaint in self.incomplete.get(kind, [])]:
            raise InputError(*complaints)
        expected = " or of ".join(f"{kind} (columns {spelt_out(self.layouts[kind].needs)})" for kind in kinds)
        raise InputError(
            f"{self.source}: no table of {expected}. Name a folder that holds it, unzipped, with its header."
        )

    def _sort(self, path: Path, ledger: Ledger) -> None:
        if not path.is_file():
            ledger.pass_over("links to tables that are not there", [path.name])
            return
        keys = header_keys(path, {name for layout in self.layouts.values() for name in layout.needs[0].split("|")})
        for kind, layout in self.layouts.items():
            if not layout.lacking(keys) and keys.isdisjoint(layout.never):
                self.paths.setdefault(kind, []).append(path)
                ledger.seen.append(path)
                return
        if keys or path.suffix.lower() != ".txt":  # other text files are notes
            ledger.seen.append(path)
        needed = {name for layout in self.layouts.values() for names in layout.needs for name in names.split("|")}
        keys = keys or header_keys(path, needed)  # the id may be the column that it lacks
        alike = [kind for kind, layout in self.layouts.items() if layout.resembles(path, keys)]
        if alike:
            kind = min(alike, key=lambda kind: len(self.layouts[kind].lacking(keys)))
            self.incomplete.setdefault(kind, []).append(
                f"{path}: this looks like the {kind} table, but cannot be read as one without the column "
                f"{spelt_out(self.layouts[kind].lacking(keys))}. Download it again with all its columns."
            )


def spelt_out(columns: Signature) -> str:
    return ", ".join(columns).upper().replace("|", " or ")


def walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files' names, in order, without hidden ones and Excel's lock files."""
    seen = set()
    for parent, folders, names in os.walk(folder.absolute(), followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield Path(parent), sorted(name for name in names if not name.startswith((".", "~$")))


def files(source: Path) -> Iterator[Path]:
    """The files under a folder, other than DICOM slices; or the one file."""
    if not source.is_dir():
        yield source
    for parent, names in walk(source):
        yield from (parent / name for name in names if not name.lower().endswith(".dcm"))


def pass_over_archives(folder: Path | None, ledger: Ledger) -> None:
    archives = (path.name for path in (files(folder) if folder else ()) if path.name.lower().endswith(_ARCHIVES))
    ledger.pass_over("archives, which are not opened", archives)
