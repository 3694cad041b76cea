"""Results that depend on one scan alone, kept by content and settings.

Entries are derived from participants' data, so only the user can read them.
"""

import functools
import hashlib
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

import neurocause
from neurocause.errors import InputError
from neurocause.files import atomic, json_hash
from neurocause.settings import Settings

Arrays = dict[str, np.ndarray]


def cache_folder(settings: Settings) -> Path:
    return settings.cache or platformdirs.user_cache_path("neurocause")


class Cache:
    """The entries that one of our packages computes. A change to that package's code outdates them."""

    def __init__(self, settings: Settings, package: str) -> None:
        self.folder = cache_folder(settings) / package
        self.code = _code_hash(package)
        try:
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the cache folder ({error}). Choose another with --cache.") from None

    def path(self, *key: Any) -> Path:
        return self.folder / f"{json_hash([self.code, *key])}.npz"


def read_entry(path: Path) -> Arrays | None:
    """None if the entry is absent, or fails the checksums of its zip file."""
    try:
        with path.open("rb") as file, np.load(file) as entry:
            return dict(entry)
    except (OSError, ValueError, EOFError, NotImplementedError, RuntimeError, zipfile.BadZipFile):
        return None


def write_entry(path: Path, arrays: Arrays) -> None:
    with atomic(path) as draft:
        draft.touch(mode=0o600)
        np.savez(draft, allow_pickle=False, **arrays)


@functools.cache
def _code_hash(package: str) -> str:
    sources = sorted((Path(neurocause.__file__).parent / package).rglob("*.py"))
    return hashlib.sha256(b"".join([neurocause.__version__.encode(), *map(Path.read_bytes, sources)])).hexdigest()
