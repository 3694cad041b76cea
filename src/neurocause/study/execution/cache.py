"""Finished work, kept by content and settings: a scan's results, a fold's, a whole evaluation's.

Entries are derived from participants' data, so only the user can read them. Each is written whole or not at
all, under a name that says what it holds, so any number of runs can share a cache.
"""

import functools
import hashlib
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import platformdirs

import neurocause
from neurocause.errors import InputError
from neurocause.files import SCRATCH, atomic, json_hash
from neurocause.settings import Settings

Arrays = dict[str, np.ndarray]
LIBRARIES = ("numpy", "scipy", "scikit-learn", "pandas", "nibabel", "nilearn", "simpleitk", "deepbet", "torch")
# Each section of the cache, and the packages whose code decides what it holds.
_SECTIONS = {
    "connectivity": ("connectivity", "cohort", "study/per_visit"),
    "imaging": ("imaging", "cohort", "study/per_visit"),
    "summaries": ("summaries",),
    "training": ("",),
}
_ENTRY = re.compile(r"([0-9a-f]{64}|\.\d+-[0-9a-f]{8})\.(npz|nii\.gz|tsv)")


def cache_folder(settings: Settings) -> Path:
    return (settings.cache or platformdirs.user_cache_path("neurocause")).absolute()


class Cache:
    """One section's entries. A change to our code for it, or to a numerical library, outdates them."""

    def __init__(self, settings: Settings, section: str) -> None:
        self.folder = cache_folder(settings) / section
        self.threads = settings.threads
        # Sums are rounded by how they are split among threads. A language model's replies are too dear to ask twice.
        self.made_by = code_hash(section), section == "summaries" or self.threads
        try:
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the cache folder ({error}). Choose another with --cache.") from None

    def path(self, *key: Any) -> Path:
        return self.folder / f"{json_hash([self.made_by, *key])}.npz"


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
    """The number of `entries` and their `megabytes`, by `section`."""
    sizes = {name: [path.stat().st_size for path in paths] for name, paths in _entries(settings).items()}
    lines = [(name, len(each), round(sum(each) / 1e6, 1)) for name, each in sizes.items()]
    return pd.DataFrame(lines, columns=["section", "entries", "megabytes"])


def clear_cache(settings: Settings | None = None) -> int:
    """Delete every entry, and nothing else that is in the folder. Returns how many there were."""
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


@functools.cache
def code_hash(section: str) -> str:
    root = Path(neurocause.__file__).parent
    files = [file for package in _SECTIONS[section] for file in sorted((root / package).rglob("*.*"))]
    sources = [file.read_bytes() for file in files if file.suffix in (".py", ".html", ".toml", ".txt")]
    versions = repr([neurocause.__version__, *map(version, LIBRARIES)]).encode()
    return hashlib.sha256(b"".join([versions, *sources])).hexdigest()
