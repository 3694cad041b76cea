"""An image of region labels, with the regions' names: one that the user names, or AAL-116."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from scipy import ndimage

from neurocause.cohort.formats.headers import FailedScan, open_volume, reading_scan
from neurocause.cohort.formats.region_names import describes, names_for
from neurocause.cohort.formats.volumes import FieldOfView
from neurocause.cohort.series import MAX_REGIONS
from neurocause.errors import InputError
from neurocause.settings import AAL

AAL_REGIONS = 116
_AAL_FILE = Path("aal_SPM12", "aal", "atlas", "AAL.nii")


@dataclass(frozen=True, repr=False)
class Atlas:
    """In `labels`, 0 is the background and k is the region `names[k - 1]`, which its file numbers `codes[k - 1]`."""

    labels: np.ndarray = field(compare=False)
    affine: np.ndarray = field(compare=False)
    names: list[str]
    codes: list[int]
    digest: str

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<Atlas of {len(self.names)} regions>"

    @property
    def view(self) -> FieldOfView:
        """The box around the regions."""
        corners = [[ends.min(), ends.max()] for ends in np.nonzero(self.labels)]
        low, high = np.transpose(corners)
        return FieldOfView.of(tuple(high - low + 1), self.affine @ nibabel.affines.from_matvec(np.eye(3), low))

    def centres(self, positions: Sequence[int]) -> np.ndarray:
        """(regions, 3) in millimetres, for these positions in `names`."""
        voxels = ndimage.center_of_mass(self.labels > 0, self.labels, [position + 1 for position in positions])
        return nibabel.affines.apply_affine(self.affine, voxels)

    def image(self) -> nibabel.Nifti1Image:
        return nibabel.Nifti1Image(np.array([0, *self.codes], dtype=np.int32)[self.labels], self.affine)


def read_atlas(path: Path) -> Atlas:
    """Names come from a table beside the image. Without one, the codes are the names. `aal` stands for AAL-116."""
    if str(path).casefold() == AAL:
        return fetch_aal()
    try:
        return _read(path)
    except (InputError, FailedScan) as error:
        raise InputError(f"{path}: this atlas cannot be used: {str(error).rstrip('.')}.") from None


def fetch_aal() -> Atlas:
    """From nilearn's data folder, into which nilearn downloads it the first time."""
    from nilearn import datasets  # it takes seconds to import

    if atlas := local_aal():
        return atlas
    try:
        # nilearn's default version is a later one, of 166 regions.
        maps = datasets.fetch_atlas_aal(version="SPM12", verbose=0).maps
    except Exception as error:  # requests, tarfile and nilearn each have their own errors
        raise InputError(
            f"The AAL-116 atlas could not be downloaded ({type(error).__name__}). On a machine with a network, run "
            "nilearn.datasets.fetch_atlas_aal(version='SPM12'), copy its nilearn_data folder here and set the "
            "variable NILEARN_DATA to it. Or name any label image in MNI space with --atlas FILE."
        ) from None
    return read_atlas(Path(maps))


def local_aal() -> Atlas | None:
    """AAL-116 if it is in one of nilearn's data folders. Nothing is downloaded."""
    from nilearn import datasets

    for folder in datasets.get_data_dirs():
        path = Path(folder) / _AAL_FILE
        if path.is_file() and path.with_suffix(".xml").is_file():
            atlas = read_atlas(path)
            if len(atlas.names) == AAL_REGIONS:
                return atlas
    return None


def _read(path: Path) -> Atlas:
    if not path.is_file():
        raise InputError("no such file. Name an image of region labels in MNI space, or `aal` for AAL-116")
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
    table = _table_beside(image)
    return names_for(table, codes) if table else [str(code) for code in codes]


def _table_beside(image: Path) -> Path | None:
    stem = Path(image.name.removesuffix(".gz")).stem
    # MRIcron's atlases have `aal.nii.txt`, and Schaefer's have one table for all resolutions.
    stems = [stem, f"{stem}.nii", re.sub(r"_FSLMNI152_\dmm$", "", stem), f"{stem}_LUT", f"{stem}_labels"]
    tables = [image.with_name(f"{each}.{kind}") for each in stems for kind in ("tsv", "csv", "xml", "txt", "lut")]
    if table := next((table for table in tables if table.is_file()), None):
        return table
    inherited = [table for table in sorted(image.parent.glob("*_dseg.tsv")) if _is_inherited(table.stem, stem)]
    if inherited:
        return max(inherited, key=lambda table: len(table.name))
    # FSL keeps its tables in the folder above the images.
    folders = (image.parent, image.absolute().parent.parent)
    return next((xml for folder in folders for xml in sorted(folder.glob("*.xml")) if describes(xml, stem)), None)


def _is_inherited(table: str, image: str) -> bool:
    """As in BIDS and TemplateFlow, where a table's name leaves out the resolution, but not the atlas."""
    parts = set(table.replace("atlas-CerebA_", "atlas-CerebrA_").split("_"))  # as TemplateFlow spells it
    left_out = set(image.split("_")) - parts
    return parts <= set(image.split("_")) and all(part.startswith(("res-", "space-", "tpl-")) for part in left_out)
