"""The T1 among the series of one NACC scan: zip files or their unpacked folders, of NIfTI or DICOM, or NIfTI files."""

import json
import re
import shutil
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from neurocause.cohort.importers.finding import walk
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.scanners import NIFTI, dicom_header, preference, scan_kind, scanner
from neurocause.errors import InputError

MAX_SERIES_BYTES = 2_000_000_000
_NOT_DICOM = (*NIFTI, ".json", ".txt", ".xml", ".csv", ".bval", ".bvec", ".pdf", "dicomdir")
_Opener = Callable[[str], IO[bytes]]


@dataclass(frozen=True)
class ImageSeries:
    """`members` are paths within `download`. `suffix` is a NIfTI file's, and empty for DICOM."""

    download: Path
    members: list[str]
    description: str
    scanner: dict[str, str]
    suffix: str = ""
    shares_folder: bool = False

    @property
    def in_place(self) -> Path | None:
        """Where it can be read without a copy."""
        if _is_nifti(self.download):
            return self.download
        if not self.download.is_dir() or self.shares_folder:
            return None
        first = self.download / self.members[0]
        return first if self.suffix else first.parent


def find_t1(downloads: list[Path], ledger: Ledger) -> ImageSeries:
    """The best of all the files of one scan. Raises an `InputError` whose text is the reason to leave the scan out."""
    if not downloads:
        raise InputError("the listed scan was not found")
    sizes: list[tuple[ImageSeries, int]] = []
    damage = None
    for download in downloads:
        try:
            sizes += _series_with_sizes(download, ledger.scratch)
        except InputError as error:
            damage = error
    candidates = [(one, size) for one, size in sizes if scan_kind(one.description) == "t1w"]
    ledger.pass_over("series", (one.description for one, _ in sizes if scan_kind(one.description) != "t1w"))
    if not candidates:
        raise damage or InputError("no series of the scan is described as a T1")
    best, size = min(candidates, key=lambda pair: (preference(pair[0].description), not pair[0].suffix, -pair[1]))
    if size > MAX_SERIES_BYTES:
        raise InputError(f"the T1 is larger than the limit of {MAX_SERIES_BYTES // 10**6:,} MB")
    return best


def _series_with_sizes(download: Path, scratch: Path) -> list[tuple[ImageSeries, int]]:
    with _opened(download, "the scan's zip file is damaged") as (sizes, open_member):
        series = list(_nifti_series(download, sizes, open_member))
        series = series or _dicom_series(download, sizes, open_member, scratch)
    return [(one, sum(sizes[member] for member in one.members)) for one in series]


def unpack(series: ImageSeries, target: Path) -> None:
    """The files get names of our own, so no path in an archive can lead out of `target`."""
    damaged = f"{series.download}: the file is damaged. Download it again, or remove it."
    with _opened(series.download, damaged) as (_, open_member):
        for number, member in enumerate(series.members, 1):
            _copy(open_member, member, target if series.suffix else target / f"{number:05d}.dcm")


@contextmanager
def _opened(download: Path, if_damaged: str) -> Iterator[tuple[dict[str, int], _Opener]]:
    """The members' sizes by name, and a way to open one."""
    if download.is_dir():
        files = [parent / name for parent, names in walk(download) for name in names if (parent / name).is_file()]
        sizes = {file.relative_to(download).as_posix(): file.stat().st_size for file in files}
        yield sizes, lambda member: (download / member).open("rb")
        return
    if _is_nifti(download):
        sidecar = download.with_name(download.name.removesuffix(".gz")).with_suffix(".json")
        sizes = {file.name: file.stat().st_size for file in (download, sidecar) if file.is_file()}
        yield sizes, lambda member: download.with_name(member).open("rb")
        return
    try:
        with zipfile.ZipFile(download) as archive:
            parts = [part for part in archive.infolist() if not part.is_dir()]
            sizes = {p.filename: p.file_size for p in parts if not PurePosixPath(p.filename).name.startswith(".")}
            yield dict(sorted(sizes.items())), archive.open
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError):
        raise InputError(if_damaged) from None


def _is_nifti(download: Path) -> bool:
    return download.name.lower().endswith(NIFTI) and not download.is_dir()


def _copy(open_member: _Opener, member: str, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with open_member(member) as source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy)


def _nifti_series(download: Path, sizes: dict[str, int], open_member: _Opener) -> Iterator[ImageSeries]:
    for member in sizes:
        for suffix in NIFTI:
            if member.lower().endswith(suffix):
                sidecar = member[: -len(suffix)] + ".json"
                header = _sidecar(open_member, sidecar) if sidecar in sizes else {}
                description = header.get("SeriesDescription") or _own_name(member[: -len(suffix)], download)
                yield ImageSeries(download, [member], str(description), scanner(header), suffix)


def _own_name(member: str, download: Path) -> str:
    """The download's name may be any level of the path. It describes this series only if nothing else does."""
    whole = " ".join(PurePosixPath(member).parts[-2:])
    own = whole.replace(download.name.removesuffix(".zip"), "").strip()
    return own if re.search(r"\w", own) else whole


def _sidecar(open_member: _Opener, member: str) -> dict[str, Any]:
    with open_member(member) as file:
        try:
            return dict(json.loads(file.read(10**6)))
        except (ValueError, TypeError):
            return {}


def _dicom_series(download: Path, sizes: dict[str, int], open_member: _Opener, scratch: Path) -> list[ImageSeries]:
    def header(member: str) -> dict[str, str]:
        _copy(open_member, member, scratch / "header.dcm")
        return dicom_header(scratch / "header.dcm")

    folders = defaultdict(list)
    for member, size in sizes.items():
        if not member.lower().endswith(_NOT_DICOM) and size <= MAX_SERIES_BYTES:
            folders[PurePosixPath(member).parent].append(member)
    found = []
    for folder, members in folders.items():
        sample = [header(members[at]) for at in (0, len(members) // 2, -1)]
        mixed = len({one.get("SeriesInstanceUID") for one in sample}) > 1
        groups = defaultdict(list)
        for member in members:
            fields = header(member) if mixed else sample[0]
            groups[fields.get("SeriesInstanceUID")].append((member, fields))
        groups.pop(None, None)
        for group in groups.values():
            fields = group[0][1]
            description = fields.get("SeriesDescription") or folder.name
            found.append(ImageSeries(download, [name for name, _ in group], description, scanner(fields), "", mixed))
    return found
