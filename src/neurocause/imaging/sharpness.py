"""Bringing brains to one sharpness. Blur turns thin white matter and fluid into grey, so scanners would disagree.

Sharpness is the ratio of an image's gradient at a fine scale to that at a coarse one. Contrast, shading and noise
hardly change it, and people differ in it less than scanners do.
"""

import torch
from scipy import optimize
from torch import Tensor

from neurocause.imaging.lattice import smoothed

_FINE, _COARSE = 0.7, 1.6  # voxels of 1 mm
_USUAL = 1.58  # of a 1 mm MPRAGE that has been interpolated once
_MAX_BLUR, _MAX_GAIN = 1.5, 2.5
_UNSHARP = 0.8
_MARGIN = 3.0


def with_usual_sharpness(image: Tensor) -> Tensor:
    """A (1, x, y, z) brain of 1 mm voxels, zero around it: blurred, or sharpened by an unsharp mask."""
    inside = image > 0
    # A slab is enough to judge by. The brain's edge is as sharp as its mask, and is left out.
    slab = slice(3 * image.shape[3] // 8, 3 * image.shape[3] // 4)
    part, core = image[..., slab], smoothed(inside.float(), _MARGIN)[0, ..., slab] > 0.995
    core[..., :4] = core[..., -4:] = False

    def excess(change: float) -> float:
        changed = _changed(part, change)[0]
        fine, coarse = (
            torch.stack(torch.gradient(smoothed(changed, sigma))).square().sum(dim=0)[core].mean()
            for sigma in (_FINE, _COARSE)
        )
        return float((fine / coarse).sqrt()) - _USUAL

    if not excess(_MAX_GAIN) > 0:
        change = _MAX_GAIN
    elif not excess(-_MAX_BLUR) < 0:
        change = -_MAX_BLUR
    else:
        change = optimize.brentq(excess, -_MAX_BLUR, _MAX_GAIN, xtol=0.01)
    return _changed(image, change).clamp(min=1e-6) * inside


def _changed(image: Tensor, change: float) -> Tensor:
    """A negative `change` is a blur's variance, and a positive one the gain of the mask."""
    if change < 0:
        return smoothed(image, (-change) ** 0.5)
    return image + change * (image - smoothed(image, _UNSHARP))
