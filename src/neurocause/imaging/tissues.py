"""How much of each voxel is fluid, grey matter and white matter, whatever the scanner's contrast.

Intensities are first put on one scale, on which the pure tissues have the values `LEVELS`. A voxel's fractions f are
then those nearest to the warped template's fractions p that explain its intensity v:

    f_k ∝ p_k · exp(λ · level_k),   with λ such that   Σ f_k · level_k = v − λ · tolerance²

So the rim of a ventricle, where fluid and white matter mix to the intensity of grey matter, is not taken for it.
"""

import functools
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from neurocause.cohort.formats.headers import FailedScan
from neurocause.imaging.lattice import smoothed
from neurocause.imaging.template import fine_template, tissue_map

FLUID, GREY, WHITE = range(3)
LEVELS = (0.0, 0.6, 1.0)
_BRIGHTEST = 1.05  # a vessel must not pull at the warp
_TEMPLATE_LEVELS = (0.25, 0.645, 0.875)
_USUAL_CONTRAST = 0.65  # grey matter over white in an MPRAGE
_POWERS = (0.7, 1.5)
_CORE_SHARES = (0.6, 0.72, 0.95)
_THICKEST_GREY = 0.85
_QUANTILES = (0.15, 0.5, 0.5)  # narrow ventricles hold little pure fluid
_MIN_CONTRAST = 0.03  # between two tissues, as a share of white matter's intensity
_LEAST_PRIOR = 0.003
_PRIOR_POWER = 2.0
_TOLERANCE = 0.03
_STEPS = 12

Levels = tuple[float, ...]


@dataclass(frozen=True)
class TissueTemplate:
    """The template at 1 mm, as (channels, x, y, z) tensors whose voxels `affine` places in MNI space.

    `image` is on the scale of `LEVELS`. `fractions` are of each tissue. `cores` are high where one is pure and thick.
    """

    image: Tensor
    fractions: Tensor
    cores: Tensor
    affine: np.ndarray


@functools.cache
def tissue_template(device: torch.device) -> TissueTemplate:
    t1 = fine_template()
    grey, white = torch.from_numpy(tissue_map("grey").voxels), torch.from_numpy(tissue_map("white").voxels)
    deep = ndimage.minimum_filter(t1.voxels > 0, 21)
    ventricles = torch.from_numpy(deep & (t1.voxels < 0.35)).float()
    image = standardised(torch.from_numpy(t1.voxels)[None], _TEMPLATE_LEVELS)
    fractions = torch.stack([(1 - grey - white).clamp(min=0), grey, white])
    cores = torch.stack([smoothed(ventricles, 1.0), smoothed(grey, 2.0), smoothed(white, 1.5)])
    return TissueTemplate(image.to(device), fractions.to(device), cores.to(device), t1.affine)


def tissue_levels(intensities: Tensor, cores: Tensor) -> Levels:
    """Each pure tissue's intensity in a scan, from (n,) `intensities` and the template's (3, n) `cores` there."""
    values, shares = intensities.cpu().numpy(), cores.cpu().numpy()
    pure = [values[own > least] for own, least in zip(shares, _CORE_SHARES, strict=True)]
    if not all(map(len, pure)):
        raise FailedScan("the warp failed: no ventricle, grey matter or white matter was found")
    levels = tuple(float(np.quantile(own, quantile)) for own, quantile in zip(pure, _QUANTILES, strict=True))
    if np.diff(levels).min() < _MIN_CONTRAST * levels[WHITE]:
        raise FailedScan("it does not have a T1's contrast, with dark fluid and bright white matter")
    return levels


def with_own_grey(levels: Levels, intensities: Tensor, cores: Tensor) -> Levels:
    """For a part of the brain, with arguments as for `tissue_levels`. Grey matter's brightness differs by place."""
    pure = intensities[(cores[GREY] > _THICKEST_GREY) & (intensities > 0)].cpu().numpy()
    grey = float(np.median(pure)) if len(pure) else levels[GREY]
    return levels[FLUID], float(np.clip(grey, *np.interp([0.7, 1.3], range(3), levels))), levels[WHITE]


def standardised(image: Tensor, levels: Levels) -> Tensor:
    """From a scan's `levels` to `LEVELS`.

    Tissues mix linearly in a voxel, but some sequences and converters bend the intensities. One scan cannot tell a
    bend from another contrast, so half of its departure from the usual contrast is undone as one.
    """
    power = (np.log(_USUAL_CONTRAST) / np.log(levels[GREY] / levels[WHITE])) ** 0.5
    power = float(np.clip(power, *_POWERS))
    fluid, grey, white = (max(level / levels[WHITE], 0) ** power for level in levels)
    image = (image / levels[WHITE]).clamp(min=0) ** power
    darker = LEVELS[GREY] * (image - fluid) / (grey - fluid)
    brighter = LEVELS[GREY] + (LEVELS[WHITE] - LEVELS[GREY]) * (image - grey) / (white - grey)
    return torch.where(image < grey, darker, brighter).clamp(0, _BRIGHTEST)


def tissue_fractions(values: Tensor, prior: Tensor) -> Tensor:
    """(3, n), from (n,) `values` on the scale of `LEVELS` and the template's (3, n) fractions."""
    levels = values.new_tensor(LEVELS)[:, None]
    log_prior = (prior**_PRIOR_POWER + _LEAST_PRIOR).log()
    tilt, step = torch.zeros_like(values), 20.0
    for _ in range(_STEPS):  # bisection: the intensity that is explained rises with the tilt
        explained = (torch.softmax(log_prior + tilt * levels, dim=0) * levels).sum(dim=0)
        tilt += step * torch.sign(values - explained - tilt * _TOLERANCE**2)
        step /= 2
    return torch.softmax(log_prior + tilt * levels, dim=0)
