"""What a series' description and header say about the scan and the scanner."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

NIFTI = (".nii", ".nii.gz")
_VOLUMETRIC_T1 = r"mp ?rage|spgr|\bmpr\b|\bmt1\b|bravo|mempr"
_NOT_T1 = (
    r"mask|locali[sz]er|scout|calibration|mapping|flair|\bt2|hippo|\bseg"
    r"|\bpost|\bgad|contrast|\bc$|\bphase$|^(cor|tra|ax\w*) mpr$"
)
_RESTING = r"rs ?fmri|fc ?mri|resting"
_NOT_RESTING = r"moco|asl|perfusion|cbf|mapping|sbref|\bphase$"
_VENDORS = {"Siemens": r"siemens", "Philips": r"phill?ips", "GE": r"^ge\b|general electric"}
_DICOM_TAGS = {
    "SeriesDescription": "0008|103e",
    "SeriesInstanceUID": "0020|000e",
    "Manufacturer": "0008|0070",
    "MagneticFieldStrength": "0018|0087",
}


def scan_kind(description: str) -> str | None:
    """The cohort's column for a series, if it has one."""
    words = _words(description)
    if re.search(_RESTING, words):
        return None if re.search(_NOT_RESTING, words) else "bold"
    return "t1w" if re.search(rf"{_VOLUMETRIC_T1}|(\b|3d)t1", words) and not re.search(_NOT_T1, words) else None


def preference(description: str) -> int:
    """Among scans of one day the lowest is used: a 3D sequence, not a reformat or repeat, with the most corrections."""
    words = _words(description)
    rank = -len(re.findall(r"gradwarp|b1 correction|\bn3|scaled(?! 2)", words))
    if not re.search(_VOLUMETRIC_T1, words):
        rank += 100
    if re.search(r"\bmpr (cor|tra|ax|sag)|reformat", words):
        rank += 50
    if re.search(r"repeat|\brpt\b|mpr r\b", words):
        rank += 10
    if combines_echoes(description):
        rank -= 5
    return rank


def combines_echoes(description: str) -> bool:
    """Whether this is the root mean square of a multi-echo T1, which has less noise than any one echo."""
    return bool(re.search(r"rms\b|\brms|combined", _words(description)))


def scanner(header: Mapping[str, Any]) -> dict[str, str]:
    """`field_strength` and `vendor`, as far as known, from fields named as in BIDS."""
    found = {}
    if number := re.match(r"\s*(\d+(\.\d+)?)", str(header.get("MagneticFieldStrength"))):
        strength = float(number[1])
        # Some old scanners give gauss, and a "3 T" magnet may report 2.89.
        if tesla := round(2 * (strength / 10_000 if strength > 100 else strength)) / 2:
            found["field_strength"] = f"{tesla:g}T"
    if maker := str(header.get("Manufacturer") or "").strip().casefold():
        found["vendor"] = next((name for name, pattern in _VENDORS.items() if re.search(pattern, maker)), "other")
    return found


def dicom_header(path: Path) -> dict[str, str]:
    """A few fields, named as in BIDS; none if this is no DICOM image."""
    import SimpleITK  # slow to load, and most imports need no DICOM

    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("GDCMImageIO")
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError:
        return {}
    return {name: reader.GetMetaData(tag).strip() for name, tag in _DICOM_TAGS.items() if reader.HasMetaDataKey(tag)}


def _words(description: str) -> str:
    return re.sub(r"[\W_]+", " ", description.casefold())
