"""Parcellated series and matrices in CIFTI files, as the Human Connectome Project's tools and XCP-D write them."""

from pathlib import Path

import nibabel
import numpy as np
from nibabel.cifti2 import BrainModelAxis, Cifti2Image, ParcelsAxis, SeriesAxis

from neurocause.cohort.formats.matrices import matrix_error
from neurocause.cohort.formats.stored_matrix import Matrix, series_error
from neurocause.cohort.formats.stored_series import TIME_BY_REGION, Series, require_within_limits
from neurocause.errors import InputError


def read_cifti(path: Path) -> Series:
    """A .ptseries.nii file, time by region."""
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


def read_cifti_matrix(path: Path) -> Matrix:
    """A .pconn.nii file."""
    image = nibabel.load(path)
    if not isinstance(image, Cifti2Image):
        raise InputError('it is an image, not a matrix. Put it in the column bold, or in a column with the key "Map"')
    axes = [image.header.get_axis(number) for number in range(image.ndim)]
    kinds = [type(axis) for axis in axes]
    if SeriesAxis in kinds:
        raise series_error("it has an axis of time")
    if kinds != [ParcelsAxis, ParcelsAxis] or list(axes[0].name) != list(axes[1].name):
        raise InputError("it is not of one set of parcels. Make a .pconn.nii with `wb_command -cifti-parcellate`")
    require_within_limits(*image.shape)
    return Matrix(np.asarray(image.dataobj), tuple(str(name) for name in axes[0].name))
