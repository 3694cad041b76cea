"""Which of a session's anatomical scans is its T1."""

from collections import defaultdict

from neurocause.cohort.importers.bids_files import BidsFile, present
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.scanners import combines_echoes, scan_kind

_SUFFIXES = ("T1w", "MEMPRAGE", "MEGRE", "UNIT1")  # in order of preference
_DERIVED = ("head", "preproc")  # C-PAC's preproc has lost its skull, which its head keeps


def t1_by_visit(files: list[BidsFile], ledger: Ledger) -> dict[tuple[str, str], BidsFile]:
    native = [file for file in files if _is_t1(file)]
    raw = [file for file in native if "desc" not in file.entities]
    derived = [file for file in native if file.entities.get("desc") in _DERIVED]
    candidates = raw if not derived or any(file.suffix == "T1w" for file in raw) else derived
    visits: dict[tuple[str, str], list[BidsFile]] = defaultdict(list)
    for file in present(candidates, ledger):
        visits[file.visit].append(file)
    for versions in visits.values():
        versions.sort(key=_rank)
    _remark_on_choices(list(visits.values()), ledger)
    return {visit: versions[0] for visit, versions in visits.items()}


def _remark_on_choices(sessions: list[list[BidsFile]], ledger: Ledger) -> None:
    """Each session's candidates have the chosen one first."""
    chosen = [versions[0] for versions in sessions]
    if uniform := sum(file.suffix == "UNIT1" for file in chosen):
        mixed = " Their contrast differs from the other T1s'." if uniform < len(chosen) else ""
        ledger.remarks.append(f"In {uniform} of {len(chosen)} sessions, the T1 is MP2RAGE's UNIT1.{mixed}")
    if both := sum(versions[0].suffix != "UNIT1" and versions[-1].suffix == "UNIT1" for versions in sessions):
        ledger.remarks.append(f"{both} sessions have both a T1w and a UNIT1. The T1w is used.")
    if single := sum("echo" in file.entities and not _is_combined(file) for file in chosen):
        ledger.remarks.append(f"{single} multi-echo T1s have no combined (RMS) image, so their first echo is used.")
    others = {file.run for versions in sessions for file in versions if file.suffix == "T1w"}
    if unused := others - {file.run for file in chosen}:
        ledger.remarks.append(f"A session has one T1, so {len(unused)} other T1w scans are not used.")


def _is_t1(file: BidsFile) -> bool:
    if not file.is_image or file.suffix not in _SUFFIXES or file.entities.keys() & {"space", "ce", "inv"}:
        return False
    if file.suffix != "MEGRE":
        return True
    # Most multi-echo gradient echoes are weighted by T2*, but MEMPRAGE is filed under this suffix too.
    sidecar = file.metadata()
    names = [file.entities.get("acq"), sidecar.get("SeriesDescription"), sidecar.get("ProtocolName")]
    return "InversionTime" in sidecar or any(scan_kind(str(name or "")) == "t1w" for name in names)


def _is_combined(file: BidsFile) -> bool:
    return any(combines_echoes(file.entities.get(key, "")) for key in ("acq", "rec", "echo", "desc"))


def _rank(file: BidsFile) -> tuple[bool, bool, int, int, bool]:
    """The lowest is used, and of equals the first by name."""
    echo = file.entities.get("echo", "")
    return (
        file.suffix == "UNIT1",
        not _is_combined(file),
        int(echo) if echo.isdecimal() else 0,
        _SUFFIXES.index(file.suffix),
        file.entities.get("desc") == "preproc",
    )
