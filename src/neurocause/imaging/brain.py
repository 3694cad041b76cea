"""ScanQuality the brain in a T1 with deepbet, and evening out its brightness with N4."""

import functools
import warnings
from typing import Any

import numpy as np
import SimpleITK
import torch
from deepbet import BrainExtraction
from deepbet.utils import keep_largest_connected_component, normalize
from scipy import ndimage
from torch.nn import functional

from neurocause.cohort.formats.headers import FailedScan
from neurocause.imaging.volume import Volume

NO_HEAD = "no head was found in it"
_COARSE = (128, 128, 128)
_COARSE_MM = 2.0
_N4_SPACING_MM = 6.0
_N4_ITERATIONS = [15, 15, 15]


def brain_mask(head: Volume) -> np.ndarray:
    """`head` has its axes towards right, anterior and superior."""
    try:
        # Voxels that are no finer than the first network's leave the second, five times slower, nothing to add.
        if head.sizes.min() > _COARSE_MM and max(head.voxels.shape) <= _COARSE[0]:
            return ndimage.binary_fill_holes(keep_largest_connected_component(_coarse_mask(head.voxels)))
        return _networks().postprocess(_networks().run_model(head.voxels) > 0.5)
    except (AssertionError, ValueError):  # how deepbet fails on an empty mask
        raise FailedScan(NO_HEAD) from None


def without_bias(brain: Volume) -> Volume:
    """`brain` is zero outside the brain. The field is smooth, so it is fitted on a coarse copy."""
    small = brain.thinned(_N4_SPACING_MM)
    image = SimpleITK.GetImageFromArray(small.voxels.T / np.median(small.voxels[small.voxels > 0]))
    image.SetSpacing(small.sizes.tolist())
    before = SimpleITK.ProcessObject.GetGlobalDefaultNumberOfThreads()
    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(torch.get_num_threads())
    try:
        n4 = SimpleITK.N4BiasFieldCorrectionImageFilter()
        n4.SetMaximumNumberOfIterations(_N4_ITERATIONS)
        n4.Execute(image, image > 0)
        log_field = SimpleITK.GetArrayFromImage(n4.GetLogBiasFieldAsImage(image)).T
    finally:
        SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(before)
    field = ndimage.affine_transform(
        log_field, brain.sizes / small.sizes, output_shape=brain.voxels.shape, order=1, mode="nearest"
    )
    return brain.holding(brain.voxels * np.exp(-field))


@functools.cache
def _networks() -> Any:
    with warnings.catch_warnings(action="ignore"):  # torch deprecates the format of its weights
        return BrainExtraction(no_gpu=True)


def _coarse_mask(voxels: np.ndarray) -> np.ndarray:
    """The first half of `BrainExtraction.run_model`."""
    small = functional.interpolate(torch.from_numpy(voxels)[None, None], _COARSE, mode="trilinear")
    low, high = np.quantile(voxels, [0.005, 0.995]).tolist()
    with torch.no_grad():
        chance = _networks().bbox_model(normalize(small, low, high))[:, 1:2]
    return functional.interpolate(chance, voxels.shape, mode="trilinear")[0, 0].numpy() > 0.5
