"""The `import` workflow."""

import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from neurocause.cohort.importers import abide, adni, bids, download, long_table, nacc, oasis, unsupported
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.options import Options
from neurocause.cohort.importers.writing import cohort_columns, write_cohort
from neurocause.errors import InputError, some
from neurocause.execution.outputs import OutputFolder
from neurocause.files import SCRATCH, file_hash, read_text, write_text
from neurocause.settings import Settings

_READERS = {"adni": adni.read, "nacc": nacc.read, "oasis": oasis.read, "abide": abide.read, "bids": bids.read}
_READERS["visits"] = long_table.read
_OF_USERS = ("bids", "visits")  # with columns of their own


@dataclass(frozen=True)
class ImportedCohort:
    """The path of the new table, its rows, who was left out and why, and what else a user should know."""

    table: Path
    rows: pd.DataFrame
    excluded: pd.DataFrame
    remarks: tuple[str, ...]

    def __fspath__(self) -> str:
        return str(self.table)


def import_cohort(
    kind: str,
    source: str | Path | None,
    out: str | Path,
    *,
    images: str | Path | None = None,
    show_terms: Callable[[str], object] = print,
    settings: Settings | None = None,
    **choices: Any,
) -> ImportedCohort:
    """Write a study's download as a cohort.

    Parameters
    ----------
    kind : adni, nacc, oasis, abide, bids or visits
    source : the download; with `download=True`, where nilearn keeps it, or None for nilearn's own folder
    out, images : a new or empty folder for the cohort, and the folder of the scans
    show_terms : called with the terms of use before a download
    settings, **choices : `Settings`, and the command's options such as `visits="all"`, which `Options` lists
    """
    kind, settings = kind.casefold(), settings or Settings()
    options = Options(images=Path(images) if images else None, **choices)
    if kind == "bids" and not options.diagnosis:
        options = replace(options, diagnosis=settings.columns.get("diagnosis"))
    options.check(kind)
    if not options.download and (source is None or not Path(source).exists()):
        raise InputError(f"{source or 'SOURCE'}: no such file or folder. Name the folder of the download, or a table.")
    folder = OutputFolder(out, "import", settings)
    record = {"source": kind, "options": asdict(options) | {"images": images and str(images)}}
    terms = []
    if options.download:
        show_terms(download.TERMS[kind])
        fetched = download.download(kind, Path(source) if source else None, options)
        terms = [download.TERMS[kind], *([read_text(fetched.agreement)] if fetched.agreement else [])]
        for text in terms[1:]:
            show_terms(text)
        source, options = fetched.table, replace(options, images=fetched.images)

    with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=folder.path) as scratch:
        ledger = Ledger(Path(scratch))
        with unsupported.recognising(kind, Path(source or ""), ledger):
            rows = _READERS[kind](Path(source or ""), options, ledger)
    if kind not in _OF_USERS:  # tables are found by their columns, so one that was passed over should be noticed
        ledger.remarks.insert(0, f"Tables read: {some((path.name for path in ledger.tables), 15)}.")
    excluded, remarks = ledger.excluded(), ledger.all_remarks()
    if rows.empty:
        reasons = some(f"{count} ({reason})" for reason, count in excluded["reason"].value_counts().items())
        raise InputError(f"{source}: no one is left to import. Left out: {reasons}.")
    rows = cohort_columns(rows, ledger, own_columns=kind in _OF_USERS)
    hashes = {str(path): file_hash(path) for path in ledger.tables}
    with folder.writing(excluded, **record, remarks=remarks, inputs=hashes) as draft:
        rows = write_cohort(rows, ledger, kind in _OF_USERS, draft, folder.path)
        if terms:
            write_text(draft / "terms.txt", "\n\n".join(terms) + "\n")
    return ImportedCohort(folder.path / "participants.tsv", rows, excluded, remarks)
