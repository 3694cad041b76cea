"""An image of region labels, with the regions' names."""

import csv
import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import nibabel
import numpy as np

from neurocause.cohort.formats.headers import FailedScan, open_volume, reading_scan
from neurocause.cohort.formats.volumes import FieldOfView
from neurocause.cohort.series import MAX_REGIONS
from neurocause.errors import InputError, some
from neurocause.files import read_text

AAL_REGIONS = 116


@dataclass(frozen=True, repr=False)
class Atlas:
    """In `labels`, 0 is the background and k is the region `names[k - 1]`, which its file numbers `codes[k - 1]`."""

    labels: np.ndarray = field(compare=False)
    affine: np.ndarray = field(compare=False)
    names: list[str]
    codes: list[int]
    digest: str

    def __repr__(self) -> str:
        return f"<Atlas of {len(self.names)} regions>"

    @property
    def view(self) -> FieldOfView:
        """The box around the regions."""
        corners = [[ends.min(), ends.max()] for ends in np.nonzero(self.labels)]
        low, high = np.transpose(corners)
        return FieldOfView.of(tuple(high - low + 1), self.affine @ nibabel.affines.from_matvec(np.eye(3), low))

    def image(self) -> nibabel.Nifti1Image:
        return nibabel.Nifti1Image(np.array([0, *self.codes], dtype=np.int32)[self.labels], self.affine)


def read_atlas(path: Path) -> Atlas:
    """Names come from a .tsv, .csv or .xml file of the same stem. Without one, the codes are the names."""
    try:
        return _read(path)
    except (InputError, FailedScan) as error:
        raise InputError(f"{path}: this atlas cannot be used: {str(error).rstrip('.')}.") from None


def _read(path: Path) -> Atlas:
    if not path.is_file():
        raise InputError("no such file. Name an image of region labels in MNI space, or leave it out for AAL-116")
    image: Any = open_volume(path, min_slices=1)
    with reading_scan():
        stored = np.nan_to_num(np.asarray(image.dataobj)).reshape(image.shape[:3])
    # A scale factor in the header can leave whole numbers slightly off.
    if stored.min() < 0 or stored.max() >= 2**31 or np.abs(stored - stored.round()).max() > 0.01:
        raise InputError("its voxels must be whole numbers, with 0 for the background. Supply labels, not a map")
    stored = stored.round().astype(np.int32)
    codes = np.unique(stored[stored > 0])
    if not 2 <= len(codes) <= MAX_REGIONS:
        raise InputError(f"it has {len(codes)} regions, outside the limits of 2 to {MAX_REGIONS}")
    labels = np.searchsorted(codes, stored, side="right").astype(np.min_scalar_type(len(codes)), order="C")
    affine = image.affine.astype(np.float32).astype(float) + 0.0  # as NIfTI stores it, with no negative zero
    digest = hashlib.sha256(repr(labels.shape).encode() + labels.tobytes() + affine.tobytes()).hexdigest()
    return Atlas(labels, affine, _names(path, codes.tolist()), codes.tolist(), digest)


def _names(image: Path, codes: list[int]) -> list[str]:
    stem = Path(image.name.removesuffix(".gz")).stem
    tables = [path for suffix in ("tsv", "csv", "xml") if (path := image.with_name(f"{stem}.{suffix}")).is_file()]
    if not tables:
        return [str(code) for code in codes]
    try:
        by_code = {int(code): " ".join(name.split()) for code, name in _entries(tables[0])}
    except (KeyError, ValueError, TypeError, AttributeError, csv.Error, ElementTree.ParseError):
        raise InputError(f"{tables[0].name} must give an index and a name for each region. Correct it") from None
    if unnamed := [code for code in codes if not by_code.get(code)]:
        raise InputError(f"{tables[0].name} has no name for the labels {some(unnamed)}. Add them")
    names = [by_code[code] for code in codes]
    if len(set(names)) < len(names):
        raise InputError(f"two regions have the same name in {tables[0].name}. Give each its own")
    return names


def _entries(table: Path) -> list[tuple[Any, Any]]:
    """As in a BIDS `dseg.tsv`, or in the XML file that comes with AAL."""
    if table.suffix == ".xml":
        return [(label.findtext("index"), label.findtext("name")) for label in ElementTree.parse(table).iter("label")]
    rows = csv.DictReader(read_text(table).splitlines(), delimiter="\t" if table.suffix == ".tsv" else ",")
    return [(row["index"], row["name"]) for row in rows]
