"""The T1 among the series of one NACC scan: a zip file or its unpacked folder, of NIfTI or DICOM."""

import json
import shutil
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from neurocause.cohort.importers.finding import walk
from neurocause.cohort.importers.scanners import NIFTI, dicom_header, preference, scan_kind, scanner
from neurocause.errors import InputError

MAX_SERIES_BYTES = 2_000_000_000
_NOT_DICOM = (*NIFTI, ".json", ".txt", ".xml", ".csv", ".bval", ".bvec", ".pdf", "dicomdir")
_Opener = Callable[[str], IO[bytes]]


@dataclass(frozen=True)
class Series:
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
        if not self.download.is_dir() or self.shares_folder:
            return None
        first = self.download / self.members[0]
        return first if self.suffix else first.parent


def find_downloads(folder: Path, names: Iterable[str]) -> dict[str, Path]:
    """By NACCMRFI. The NIfTI download of `x.zip` is `xni.zip`; it is preferred, as is an unpacked folder."""
    present: dict[str, Path] = {}
    for parent, files in walk(folder):
        if parent.name.casefold() not in present or present[parent.name.casefold()].is_file():
            present[parent.name.casefold()] = parent
        for file in files:
            if file.lower().endswith(".zip"):
                present.setdefault(file[:-4].casefold(), parent / file)
    stems = {name: name.casefold().removesuffix(".zip") for name in names if name}
    return {name: path for name, stem in stems.items() if (path := present.get(f"{stem}ni", present.get(stem)))}


def find_t1(download: Path, scratch: Path) -> Series:
    """Raises an `InputError` whose text is the reason to leave the scan out."""
    with _opened(download, "the scan's zip file is damaged") as (sizes, open_member):
        series = list(_nifti_series(download, sizes, open_member)) or _dicom_series(
            download, sizes, open_member, scratch
        )
    if not (candidates := [one for one in series if scan_kind(one.description) == "t1w"]):
        raise InputError("no series of the scan is described as a T1")
    best = min(candidates, key=lambda one: (preference(one.description), -sum(map(sizes.__getitem__, one.members))))
    if sum(sizes[member] for member in best.members) > MAX_SERIES_BYTES:
        raise InputError(f"the T1 is larger than the limit of {MAX_SERIES_BYTES // 10**6:,} MB")
    return best


def unpack(series: Series, target: Path) -> None:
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
    try:
        with zipfile.ZipFile(download) as archive:
            parts = [part for part in archive.infolist() if not part.is_dir()]
            sizes = {p.filename: p.file_size for p in parts if not PurePosixPath(p.filename).name.startswith(".")}
            yield dict(sorted(sizes.items())), archive.open
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError):
        raise InputError(if_damaged) from None


def _copy(open_member: _Opener, member: str, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with open_member(member) as source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy)


def _nifti_series(download: Path, sizes: dict[str, int], open_member: _Opener) -> Iterator[Series]:
    for member in sizes:
        for suffix in NIFTI:
            if member.lower().endswith(suffix):
                sidecar = member[: -len(suffix)] + ".json"
                header = _sidecar(open_member, sidecar) if sidecar in sizes else {}
                # The download's own name may be any level of the path, and says nothing of this series.
                named = " ".join(PurePosixPath(member).parts[-2:]).replace(download.name.removesuffix(".zip"), "")
                yield Series(download, [member], str(header.get("SeriesDescription") or named), scanner(header), suffix)


def _sidecar(open_member: _Opener, member: str) -> dict[str, Any]:
    with open_member(member) as file:
        try:
            return dict(json.loads(file.read(10**6)))
        except (ValueError, TypeError):
            return {}


def _dicom_series(download: Path, sizes: dict[str, int], open_member: _Opener, scratch: Path) -> list[Series]:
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
            found.append(Series(download, [name for name, _ in group], description, scanner(fields), "", mixed))
    return found
