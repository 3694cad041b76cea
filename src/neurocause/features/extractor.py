"""A kind of input of the user's own: a column of files, and a function from one file to numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from neurocause.encoding import Arrays as Entry
from neurocause.errors import InputError
from neurocause.execution.cache import Cache
from neurocause.execution.parallel import run_tasks
from neurocause.features.dataset import Arrays, Files, Input
from neurocause.features.extraction import Extraction
from neurocause.features.transformer import Transformer
from neurocause.files import file_hash
from neurocause.lazy_array import LazyArray
from neurocause.settings import Settings


@dataclass(frozen=True)
class File:
    """A visit's file of any kind. `digest` is a hash of its bytes."""

    path: Path
    digest: str


@dataclass(frozen=True)
class Extractor(Transformer):
    """Subclass this as a frozen dataclass, write `extract_visit`, and list it in `INPUTS` under its column's name.

    Its fields are its settings, and are saved with a model. Its results are cached only if it has a `version`, which
    is your promise to change that whenever they would change.
    """

    version: ClassVar[str | None] = None
    is_scan: ClassVar[bool] = True

    def extract_visit(self, path: Path) -> ArrayLike:
        """The numbers of the visit whose file is at `path`, in the same shape for all. NaN is missing."""
        raise NotImplementedError

    def extract(self, data: Input, settings: Settings) -> Input:
        return data.once(self, lambda: self._arrays(data, settings)) if isinstance(data, Files) else data

    def _arrays(self, data: Files, settings: Settings) -> Arrays:
        files, label = list(data.files.dropna()), type(self).__name__
        if self.version is None:
            batches = run_tasks(self._entries, (([file],) for file in files), len(files), label, settings)
            entries = [entry for [entry] in batches]
        else:
            key = type(self).__module__, repr(self), self.version
            extraction = Extraction.of(data.files, self._entries, Cache(settings, "imaging", [Extractor]), key)
            extraction.fill(label, settings)
            entries = [extraction[row] for row in extraction.scans]
        shape = entries[0]["values"].shape if entries else (0,)
        for file, entry in zip(files, entries, strict=True):
            if entry["values"].shape != shape:
                raise InputError(f"{file.path}: it gives shape {entry['values'].shape}, but {files[0].path} {shape}.")
        values = np.full((len(data), *shape), np.nan)
        values[data.present] = [entry["values"] for entry in entries]
        return Arrays(LazyArray.of(values, data.present, np.nan))

    def _entries(self, files: Sequence[File]) -> list[Entry]:
        entries = [{"values": np.atleast_1d(np.asarray(self.extract_visit(file.path), float))} for file in files]
        if any(file_hash(file.path) != file.digest for file in files):
            raise InputError("it has changed since the cohort was read. Run the command again.")
        return entries
