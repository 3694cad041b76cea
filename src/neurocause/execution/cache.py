"""Finished work, kept by content and settings: a scan's results, a fold's, a whole evaluation's.

Entries are derived from participants' data, so only the user can read them. Each is written whole or not at
all, under a name that says what it holds, so any number of runs can share a cache.
"""

import json
import re
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import platformdirs

from neurocause.encoding import Arrays, Codec
from neurocause.errors import InputError
from neurocause.execution.code import code_hash
from neurocause.files import SCRATCH, atomic, json_hash
from neurocause.settings import Settings

_SECTIONS = ("connectivity", "imaging", "summaries", "training")
_ENTRY = re.compile(r"([0-9a-f]{64}|\.\d+-[0-9a-f]{8})\.(npz|nii\.gz|tsv)")


def cache_folder(settings: Settings) -> Path:
    """The folder that `settings` name, or else the user's own for caches."""
    return (settings.cache or platformdirs.user_cache_path("neurocause")).absolute()


class Cache:
    """The entries of one step. `code` lists its functions and objects; a change to what they run outdates them.

    What code from outside neurocause made is never used again, as nothing shows when that code has changed.
    """

    def __init__(self, settings: Settings, section: str, code: Iterable[object]) -> None:
        self.folder = cache_folder(settings) / section
        self.threads, self.code = settings.threads, code_hash(code)
        # Sums are rounded by how they are split among threads. A language model's replies are too dear to ask twice.
        threads = None if section == "summaries" else self.threads
        self.made_by = self.code or uuid.uuid4().hex, threads
        try:
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the cache folder ({error}). Choose another with --cache.") from None

    def path(self, *key: Any) -> Path:
        return self.folder / f"{json_hash([self.made_by, *key])}.npz"

    def entry(self, *key: Any, codec: Codec) -> "Entry":
        return Entry(self.path(*key) if self.code else None, codec)


@dataclass(frozen=True)
class Entry:
    """A result of plain data, arrays, tables and the codec's classes. With no `path`, nothing is kept."""

    path: Path | None
    codec: Codec = field(default_factory=Codec)

    @property
    def checkpoint(self) -> "Checkpoint | None":
        """Where the work towards it can keep its progress."""
        return Checkpoint(self.path.with_stem(self.path.stem[::-1])) if self.path else None

    def read(self) -> Any:
        """None if it is absent."""
        arrays = self.path and read_entry(self.path)
        return self.codec.decode(json.loads(arrays["structure"].tobytes()), arrays) if arrays else None

    def write(self, result: Any) -> Any:
        """Returns the result as a later run will read it."""
        if not (self.path and self.checkpoint):
            return result
        structure, arrays = self.codec.encode(result)
        text = json.dumps(structure)
        write_entry(self.path, {"structure": np.frombuffer(text.encode(), np.uint8), **arrays})
        self.checkpoint.path.unlink(missing_ok=True)
        return self.codec.decode(json.loads(text), arrays)


@dataclass(frozen=True)
class Checkpoint:
    """The epochs of an unfinished fit."""

    path: Path

    def load(self) -> bytes:
        entry = read_entry(self.path)
        return entry["state"].tobytes() if entry else b""

    def save(self, state: bytes) -> None:
        write_entry(self.path, {"state": np.frombuffer(state, np.uint8)})


def read_entry(path: Path) -> Arrays | None:
    """None if the entry is absent, or fails the checksums of its zip file."""
    try:
        with path.open("rb") as file, np.load(file) as entry:
            arrays = dict(entry)
        # A damaged index can hide a member without failing any checksum.
        return arrays if arrays.pop("members") == len(arrays) else None
    except Exception:  # zipfile and numpy's header parser each have their own ways to fail
        return None


def write_entry(path: Path, arrays: Arrays) -> None:
    try:
        with atomic(path) as draft:
            draft.touch(mode=0o600)
            np.savez(draft, allow_pickle=False, members=len(arrays), **arrays)
    except PermissionError:
        # Windows replaces no file that is being read. If it is whole, another process has done the same work.
        if read_entry(path) is None:
            raise


def cache_contents(settings: Settings | None = None) -> pd.DataFrame:
    """The number of `entries` and their `megabytes`, by `section`, in the cache of these `settings`."""
    sizes = {name: [path.stat().st_size for path in paths] for name, paths in _entries(settings).items()}
    lines = [(name, len(each), round(sum(each) / 1e6, 1)) for name, each in sizes.items()]
    return pd.DataFrame(lines, columns=["section", "entries", "megabytes"])


def clear_cache(settings: Settings | None = None) -> int:
    """Delete every entry in the cache of these `settings`, and nothing else there. Returns how many there were."""
    paths = [path for section in _entries(settings).values() for path in section]
    for path in paths:
        path.unlink(missing_ok=True)
    return len(paths)


def _entries(settings: Settings | None) -> dict[str, list[Path]]:
    """With what a killed run left: its drafts, and the scans that it was converting."""
    found = {}
    for section in _SECTIONS:
        folder = cache_folder(settings or Settings()) / section
        found[section] = [
            *filter(lambda path: _ENTRY.fullmatch(path.name), folder.glob("*")),
            *folder.glob(f"{SCRATCH}*/*"),
        ]
    return found
