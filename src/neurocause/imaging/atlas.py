"""The default atlas, AAL-116, and what plots and rankings need to know about regions."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine
from nilearn import datasets
from scipy import ndimage

from neurocause.cohort.cohort import Schema
from neurocause.cohort.formats.atlas import AAL_REGIONS, Atlas, read_atlas
from neurocause.errors import InputError
from neurocause.imaging.grid import Grid
from neurocause.imaging.volume import Volume

_AAL_FILE = Path("aal_SPM12", "aal", "atlas", "AAL.nii")


def fetch_aal() -> Atlas:
    """From nilearn's data folder, into which nilearn downloads it the first time."""
    if atlas := local_aal():
        return atlas
    try:
        # nilearn's default version is a later one, of 166 regions.
        maps = datasets.fetch_atlas_aal(version="SPM12", verbose=0).maps
    except Exception as error:  # requests, tarfile and nilearn each have their own errors
        raise InputError(
            f"The AAL-116 atlas could not be downloaded ({type(error).__name__}). On a machine with a network, run "
            "nilearn.datasets.fetch_atlas_aal(version='SPM12'), copy its nilearn_data folder here and set the "
            "variable NILEARN_DATA to it. Or name any label image in MNI space, with `preprocess --atlas FILE` or "
            "as atlas under [preprocessing] in a config file."
        ) from None
    return read_atlas(Path(maps))


def local_aal() -> Atlas | None:
    """AAL-116 if it is in one of nilearn's data folders. Nothing is downloaded."""
    for folder in datasets.get_data_dirs():
        path = Path(folder) / _AAL_FILE
        if path.is_file() and path.with_suffix(".xml").is_file():
            atlas = read_atlas(path)
            if len(atlas.names) == AAL_REGIONS:
                return atlas
    return None


def known_atlas(schema: Schema | None = None) -> Atlas | None:
    """The atlas that made a cohort's series, or else a local AAL-116. Nothing is downloaded."""
    return _carried(schema) or local_aal()


def region_centres(regions: Sequence[str], schema: Schema | None = None) -> np.ndarray | None:
    """(regions, 3) in MNI millimetres, if all are names, or all are codes, of the schema's atlas or a local AAL-116."""
    for find in (lambda: _carried(schema), local_aal):
        atlas = find()
        for keys in (atlas.names, map(str, atlas.codes)) if atlas else ():
            labels = {key.casefold(): label for label, key in enumerate(keys, 1)}
            wanted = [labels.get(region.casefold().removesuffix(".0")) for region in regions]
            if atlas and wanted and all(wanted):
                return apply_affine(atlas.affine, ndimage.center_of_mass(atlas.labels > 0, atlas.labels, wanted))
    return None


def labels_on(grid: Grid, atlas: Atlas) -> tuple[np.ndarray, list[str]]:
    """Labels of `grid.shape`, in which k is the region `names[k - 1]` and 0 is none; and the names.

    The grid must be in MNI space. A region smaller than its voxels may get none.
    """
    return Volume(atlas.labels, atlas.affine).onto(grid.shape, grid.affine, order=0), atlas.names


def _carried(schema: Schema | None) -> Atlas | None:
    made = schema.prepared.get("timeseries") if schema else None
    return made.atlas if made else None
