"""Work that is kept in the cache as soon as it is done, so that a run which stopped goes on where it was."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from neurocause.settings import Settings
from neurocause.study.execution.cache import Arrays, read_entry, write_entry
from neurocause.study.execution.encoding import Kinds, decode, encode
from neurocause.study.execution.parallel import run_tasks

T = TypeVar("T")


@dataclass(frozen=True)
class CachedCheckpoint:
    """The epochs of an unfinished fit."""

    path: Path

    def load(self) -> bytes:
        entry = read_entry(self.path)
        return entry["state"].tobytes() if entry else b""

    def save(self, state: bytes) -> None:
        write_entry(self.path, {"state": np.frombuffer(state, np.uint8)})


def remembered(path: Path, compute: Callable[[], T]) -> T:
    """For plain data, arrays and tables."""
    return _opened(read_entry(path) or _stored(path, compute(), {}), {})


def remembered_tasks(
    function: Callable[..., T],
    tasks: Sequence[tuple[Path, Callable[[], tuple[Any, ...]]]],
    kinds: Kinds,
    label: str,
    settings: Settings,
) -> list[T]:
    """A task is a cache entry, and what makes its arguments if that is absent. `function` gets a checkpoint last."""
    distinct = dict(tasks)
    entries = {path: entry for path in distinct if (entry := read_entry(path))}
    waiting = [path for path in distinct if path not in entries]
    arguments = ((function, path, kinds, *distinct[path]()) for path in waiting)
    entries.update(zip(waiting, run_tasks(_run, arguments, len(waiting), label, settings), strict=True))
    results = {path: _opened(entry, kinds) for path, entry in entries.items()}
    return [results[path] for path, _ in tasks]


def _run(function: Callable[..., Any], path: Path, kinds: Kinds, *arguments: Any) -> Arrays:
    if entry := read_entry(path):  # another run got there first
        return entry
    checkpoint = CachedCheckpoint(path.with_stem(path.stem[::-1]))
    entry = _stored(path, function(*arguments, checkpoint), kinds)
    checkpoint.path.unlink(missing_ok=True)
    return entry


def _stored(path: Path, value: Any, kinds: Kinds) -> Arrays:
    structure, arrays = encode(value, kinds)
    write_entry(path, entry := {"structure": np.frombuffer(json.dumps(structure).encode(), np.uint8), **arrays})
    return entry


def _opened(entry: Arrays, kinds: Kinds) -> Any:
    return decode(json.loads(entry["structure"].tobytes()), entry, kinds)
