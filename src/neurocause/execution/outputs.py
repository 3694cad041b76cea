"""An output folder: checked before the work starts, and filled only when the work has succeeded."""

import json
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import chain, count
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

import neurocause
from neurocause.errors import InputError, some
from neurocause.execution.cache import cache_folder
from neurocause.files import atomic, tsv_text, write_json, write_tsv
from neurocause.settings import Settings

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "pandas", "nibabel", "nilearn", "simpleitk", "deepbet", "torch")
_EARLIER = "earlier"
_EXCLUDED_COLUMNS = ["participant_id", "reason", "session_id"]


class OutputFolder:
    """A new or empty folder, or one that the same command wrote. Someone else's files are never touched.

    Results of an earlier run that differ from the new ones move to `earlier/1`, `earlier/2` and so on. Only its
    user can read a `private` one.
    """

    def __init__(self, path: str | Path, command: str, settings: Settings, private: bool = False) -> None:
        self.path, self.command, self.settings, self.private = Path(path), command, settings, private
        self._previous_files()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            raise InputError(f"{self.path}: cannot write here ({error.strerror}). Choose another --out.") from None

    @contextmanager
    def writing(self, excluded: pd.DataFrame | None, **details: Any) -> Iterator[Path]:
        """Yields a draft folder. `details` go into run.json."""
        with self._draft() as draft:
            yield draft
            if excluded is not None:
                write_tsv(draft / "excluded.tsv", excluded[_EXCLUDED_COLUMNS])
            files = sorted(entry.name for entry in draft.iterdir())
            write_json(draft / "run.json", self._record(files, details))
            if self.private:
                for file in draft.iterdir():
                    file.chmod(0o600)
                with suppress(PermissionError):  # someone else's folder; the files are private all the same
                    self.path.chmod(0o700)
            previous = self._previous_files()
            if all(_same(self.path / name, draft / name) for name in previous):
                files = [name for name in files if name not in previous]
            else:
                shelves = (self.path / _EARLIER / str(number) for number in count(1))
                shelf = next(each for each in shelves if not each.exists())
                shelf.mkdir(parents=True)
                for name in previous:
                    (self.path / name).rename(shelf / name)
            # run.json goes first, so that a folder left half-filled is still known as ours.
            for name in ["run.json", *files]:
                (draft / name).replace(self.path / name)

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        """A draft is locked while it is written, so one that is not locked was left by a run that was killed."""
        for lock in self.path.glob(".draft-*/lock"):
            with suppress(OSError):
                with FileLock(lock, blocking=False):
                    pass
                shutil.rmtree(lock.parent)  # Windows deletes no file that is open, as a held lock is
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=self.path) as name, FileLock(Path(name) / "lock"):
            (draft := Path(name) / "files").mkdir()
            yield draft

    def _record(self, files: list[str], details: dict[str, Any]) -> dict[str, Any]:
        versions = {"neurocause": neurocause.__version__, "python": platform.python_version()}
        settings = self.settings.deciding_results()
        for section in (settings, settings["preprocessing"]):
            if self.command == "train" and isinstance(section["atlas"], str):
                section["atlas"] = Path(section["atlas"]).name  # a model is passed on, and holds the atlas itself
        if self.command == "train":
            for name in ("tables", "external_tables"):
                settings[name] = {block: [Path(each).name for each in own] for block, own in settings[name].items()}
        if self.settings.device == "auto" and "torch" in sys.modules:  # without it, no device was chosen
            from neurocause.devices import fallback_remark

            if remark := fallback_remark():
                details = details | {"device_remark": remark}
        return {
            "command": self.command,
            "seed": self.settings.seed,
            "settings": settings,
            **details,
            "versions": versions | {name: version(name) for name in _LIBRARIES},
            "files": files,
        }

    def _previous_files(self) -> list[str]:
        """What an earlier run of this command left here, with run.json last."""
        if not self.path.exists():
            return []
        if not self.path.is_dir():
            raise InputError(f"{self.path}: this is a file. Give --out a new or empty folder.")
        cache = cache_folder(self.settings).resolve()
        present = {
            entry.name
            for entry in self.path.iterdir()
            if not entry.name.startswith(".") and not cache.is_relative_to(entry.resolve())
        }
        try:
            run = json.loads((self.path / "run.json").read_bytes())
            is_ours = run["command"] == self.command and "neurocause" in run["versions"]
            ours = [*run["files"], "run.json"] if is_ours else []
        except (OSError, ValueError, KeyError, TypeError):
            ours = []
        others = present - set(ours)
        if ours or (self.path / _EARLIER / "1").is_dir():
            others.discard(_EARLIER)
        if others:
            raise InputError(
                f"{self.path} holds files that `neurocause {self.command}` did not write ({some(sorted(others))}). "
                "Give --out a new or empty folder."
            )
        return [name for name in ours if name in present]


def write_exclusions_beside(folder: Path, excluded: pd.DataFrame) -> None:
    """As `<folder>_excluded.tsv`, or under a numbered name if a file with other content is already there."""
    text, folder = tsv_text(excluded[_EXCLUDED_COLUMNS]), folder.resolve()
    endings = chain([""], (f"_{number}" for number in count(2)))
    paths = (folder.with_name(f"{folder.name}_excluded{ending}.tsv") for ending in endings)
    with atomic(next(path for path in paths if not path.exists() or path.read_bytes() == text.encode())) as draft:
        draft.touch(mode=0o600)
        draft.write_bytes(text.encode())


def _same(old: Path, new: Path) -> bool:
    if old.is_dir() and new.is_dir():
        names = sorted(entry.name for entry in old.iterdir())
        return names == sorted(entry.name for entry in new.iterdir()) and all(_same(old / n, new / n) for n in names)
    return old.is_file() and new.is_file() and old.read_bytes() == new.read_bytes()
