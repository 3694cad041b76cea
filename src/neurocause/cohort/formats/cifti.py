"""Parcellated series in CIFTI files, as the Human Connectome Project's tools and XCP-D write them."""

from pathlib import Path

import nibabel
import numpy as np
from nibabel.cifti2 import BrainModelAxis, Cifti2Image, ParcelsAxis, SeriesAxis

from neurocause.cohort.formats.matrices import matrix_error
from neurocause.cohort.formats.stored_series import TIME_BY_REGION, Series, require_within_limits
from neurocause.errors import InputError


def read_cifti(path: Path) -> Series:
    image = nibabel.load(path)
    if not isinstance(image, Cifti2Image):
        raise InputError("it is an image, not region series. Put it in the column bold")
    axes = [image.header.get_axis(number) for number in range(image.ndim)]
    kinds = [type(axis) for axis in axes]
    if BrainModelAxis in kinds:
        raise InputError("it has a value for each vertex. Make a .ptseries.nii with `wb_command -cifti-parcellate`")
    if kinds.count(ParcelsAxis) > 1:
        raise matrix_error("parcel by parcel")
    if len(kinds) != 2 or set(kinds) != {ParcelsAxis, SeriesAxis}:
        raise InputError("it is a CIFTI file, but not of parcels over time. Name a .ptseries.nii file")
    require_within_limits(*image.shape)
    values = np.moveaxis(np.asarray(image.dataobj), kinds.index(SeriesAxis), 0)
    return Series(values, [str(name) for name in axes[kinds.index(ParcelsAxis)].name], layout=TIME_BY_REGION)
