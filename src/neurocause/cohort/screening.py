"""Opening every scan once, before any long computation."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import joblib
import pandas as pd

from neurocause.errors import InputError
from neurocause.files import beside

T = TypeVar("T")
NO_FILE = "no such file. Paths are relative to the table; correct or empty the cell"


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


def _attempt(read: Callable[[Path], T], path: Path) -> T | InputError:
    try:
        return read(path) if path.is_file() else InputError(NO_FILE)
    except InputError as error:
        return InputError(*error.problems)  # without the traceback, which holds the file's contents
    except Exception as error:  # each format's library has its own ways to fail on a damaged file
        cause = " ".join(str(error).split())[:120]
        return InputError(f"cannot be read ({cause}). Replace the file, or empty the cell")


def commonest(items: list[T]) -> T | None:
    """The first of the most frequent items; None if there are none."""
    return Counter(items).most_common(1)[0][0] if items else None
