"""Studies that are easily taken for one that has an importer, and what to do with them instead."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from neurocause.cohort.importers.finding import files
from neurocause.cohort.importers.ledger import Ledger
from neurocause.errors import InputError

_INSTEAD = (
    "arrange the scans as BIDS, with the diagnoses in participants.tsv or the sessions files, and use `import bids`; "
    "or write a cohort table yourself, as docs/cohort.md describes."
)
_TOP_CHARACTERS = 20_000


@dataclass(frozen=True)
class _Study:
    """`name` is a pattern of what users and file names call it, and `sign` of what only its paths or tables hold."""

    title: str
    taken_for: str
    name: str
    sign: str

    def is_in(self, path: Path, by_name: bool) -> bool:
        if re.search(self.sign, str(path)) or (by_name and re.search(self.name, path.name, re.IGNORECASE)):
            return True
        if path.suffix.lower() not in (".csv", ".tsv") or not path.is_file():
            return False
        with path.open(encoding="latin-1") as file:  # any bytes will do for finding an id
            return bool(re.search(self.sign, file.read(_TOP_CHARACTERS)))


_STUDIES = (
    _Study("OASIS-3", "oasis", r"oasis[-_ ]?3(?!\d)", r"OAS3\d{4}"),
    _Study("OASIS-4", "oasis", r"oasis[-_ ]?4(?!\d)", r"OAS4\d{4}"),
    _Study("ABIDE II", "abide", r"abide[-_ ]?(ii|2(?!\d))", r"ABIDEII-"),
    _Study("AIBL", "adni", r"^aibl", r"aibl_(pdxconv|ptdemog|mmse|apoeres|neurobat)"),
)
_SUPPORTED = {"oasis": "OASIS-1 and OASIS-2", "abide": "ABIDE I", "adni": "ADNI's own files"}


def instead(kind: str) -> str:
    """Advice for a kind that has no importer."""
    study = next((study for study in _STUDIES if re.search(study.name, kind, re.IGNORECASE)), None)
    return _advice(study) if study else f"For any other study, {_INSTEAD} `import visits` takes a table of follow-up."


@contextmanager
def recognising(kind: str, source: Path, ledger: Ledger) -> Iterator[None]:
    """Around an importer. Another study's files may be why it fails, or pass for its own, as AIBL's do for ADNI's."""
    try:
        yield
    except InputError as error:
        # Once a table has been read, the error is about that. Its name, such as oasis_3_classes.csv, proves nothing.
        findings = _findings(kind, ledger.tables or files(source), by_name=not ledger.tables)
        raise InputError(*(findings or error.problems)) from None
    if findings := _findings(kind, ledger.tables, by_name=False):
        raise InputError(*findings)


def _findings(kind: str, paths: Iterable[Path], by_name: bool) -> list[str]:
    studies = [study for study in _STUDIES if study.taken_for == kind]
    for path in paths if studies else ():
        for study in studies:
            if study.is_in(path, by_name):
                return [f"{path}: this is from {study.title}. {_advice(study)}"]
    return []


def _advice(study: _Study) -> str:
    supported = f"`import {study.taken_for}` reads {_SUPPORTED[study.taken_for]}"
    return f"{study.title} is not supported: {supported} only. Instead, {_INSTEAD}"
