"""Opening every scan once, before any long computation."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import joblib
import pandas as pd

from neurocause.cohort.cohort import Scan, Schema
from neurocause.cohort.formats.volumes import FieldOfView, read_volume, volume_hash
from neurocause.errors import InputError
from neurocause.files import beside
from neurocause.settings import Settings

T = TypeVar("T")
NO_FILE = "no such file. Paths are relative to the table; correct or empty the cell"
_MAX_THREADS = 4


@dataclass
class Screening:
    """What was found in one column of files; `scans` and `exclusions` are keyed by row number."""

    table: Path
    column: str
    scans: dict[int, Any] = field(default_factory=dict)  # a Scan, or a RawScan
    exclusions: dict[int, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def complain(self, row: int, path: Path, text: str) -> None:
        self.problems.append(f"{self.table}, row {row}, column {self.column}: {path}: {text}.")

    def locate(self, cell: str | Path) -> Path:
        relative = cell.replace("\\", "/") if isinstance(cell, str) else cell
        return beside(self.table, lambda table: table.parent / relative).absolute()

    def read_all(self, cells: pd.Series, read: Callable[[Path], T], threads: int = 1) -> Iterator[tuple[int, Path, T]]:
        paths = [self.locate(cell) for cell in cells]
        pool = joblib.Parallel(threads, backend="threading", return_as="generator")
        attempts = pool(joblib.delayed(_attempt)(read, path) for path in paths)
        for row, path, content in zip(cells.index, paths, attempts, strict=True):
            if isinstance(content, InputError):
                self.complain(row, path, str(content).removeprefix(f"{path}: ").rstrip("."))
            else:
                yield row, path, content


def screen_volumes(
    table: Path, cells: pd.Series, like: Schema | None, settings: Settings
) -> tuple[Screening, FieldOfView | None]:
    found = Screening(table, str(cells.name))
    views = {}
    # Unzipping and hashing release the interpreter's lock.
    threads = min(settings.jobs or joblib.cpu_count(), _MAX_THREADS)
    for row, path, (view, digest) in found.read_all(cells, _summarise_volume, threads):
        if digest is None:
            found.exclusions[row] = f"{found.column}: the volume is blank"
        else:
            views[row], found.scans[row] = view, Scan(path, digest)
    expected = like.field_of_view if like and like.field_of_view else commonest(list(views.values()))
    for row, view in views.items():
        if expected and not view.matches(expected):
            whose = "the training volumes" if like else "most volumes"
            found.complain(
                row, found.scans[row].path, f"it covers {view}, but {whose} cover {expected}. Align it to them"
            )
    return found, expected


def _attempt(read: Callable[[Path], T], path: Path) -> T | InputError:
    try:
        return read(path) if path.is_file() else InputError(NO_FILE)
    except InputError as error:
        return InputError(*error.problems)  # without the traceback, which holds the file's contents
    except Exception as error:  # each format's library has its own ways to fail on a damaged file
        cause = " ".join(str(error).split())[:120]
        return InputError(f"cannot be read ({cause}). Replace the file, or empty the cell")


def _summarise_volume(path: Path) -> tuple[FieldOfView, str | None]:
    """A blank volume has no digest."""
    voxels, affine = read_volume(path)
    is_blank = voxels.max() <= max(voxels.min(), 0)
    return FieldOfView.of(voxels.shape, affine), None if is_blank else volume_hash(voxels, affine)


def commonest(items: list[T]) -> T | None:
    return Counter(items).most_common(1)[0][0] if items else None
