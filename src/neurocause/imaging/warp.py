"""The nonlinear warp from a brain to the template.

Demons steps are composed from coarse to fine: over the whole brain at 8, 4 and 2 mm, then over each medial temporal
lobe at 1 mm. Both images are on the scale of `tissues.LEVELS`, so their plain difference pulls. Unlike a local
correlation, it still does so in the middle of a ventricle that is several times the template's. Nothing is sampled at
random.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import torch
from nibabel.affines import apply_affine
from torch import Tensor

from neurocause.cohort.formats.headers import FailedScan
from neurocause.imaging.lattice import from_pooled, indices, jacobian_determinant, moved, pooled, sampled, smoothed
from neurocause.imaging.sharpness import with_usual_sharpness
from neurocause.imaging.tissues import Levels, standardised, tissue_levels, tissue_template, with_own_grey
from neurocause.imaging.volume import Volume, shift


@dataclass(frozen=True)
class Stage:
    """`steps` on voxels of `mm`. Each step is smoothed by `fluid` voxels, and then the whole warp by `elastic`."""

    mm: float
    steps: int
    fluid: float
    elastic: float


_WHOLE_BRAIN = (Stage(8, 15, 1.0, 0.5), Stage(4, 30, 1.5, 0.5), Stage(2, 16, 1.5, 0.5))
_TEMPORAL = Stage(1, 40, 1.5, 0.55)
_TEMPORAL_BOX = ((4, 48), (-52, 12), (-44, 18))  # the right one, in MNI millimetres
_TAPER = 6  # voxels
_GAIN, _DAMPING = 2.0, 0.0015
_LEAST_JACOBIAN = 0.02
_MAX_REPAIRS = 30
_INVERSE_STEPS, _INVERSE_RATE = 40, 0.5


@dataclass(frozen=True)
class Warp:
    """Takes the voxel x of a brain to `to_mni` · (x + displacement(x)). `displacement` is (3, x, y, z), in voxels."""

    displacement: Tensor
    to_mni: np.ndarray

    def in_mni(self, positions: Tensor) -> Tensor:
        """From (3, …) voxel positions to MNI millimetres."""
        return moved(positions + sampled(self.displacement, positions), self.to_mni)

    def in_brain(self, points: Tensor) -> Tensor:
        """The inverse of `in_mni`, by damped fixed-point steps."""
        positions = wanted = moved(points, np.linalg.inv(self.to_mni))
        for _ in range(_INVERSE_STEPS):
            positions = positions + _INVERSE_RATE * (wanted - positions - sampled(self.displacement, positions))
        return positions


@dataclass(frozen=True)
class WarpedBrain:
    """`image` is the (1, x, y, z) brain on the scale of `tissues.LEVELS`.

    `fit` is its correlation with the warped template: the lowest of the whole brain's and each temporal lobe's.
    """

    warp: Warp
    image: Tensor
    fit: float
    least_jacobian: float


def warp_to_template(brain: Volume, to_scan: np.ndarray, device: torch.device) -> WarpedBrain:
    """`brain` has cubic voxels, and is zero around the brain. `to_scan` is the affine from MNI space to it."""
    template, size = tissue_template(device), float(brain.sizes[0])
    image = torch.from_numpy(brain.voxels)[None].to(device)
    is_fine = size < 1.5 * _TEMPORAL.mm
    image = with_usual_sharpness(image) if is_fine else image
    to_mni = np.linalg.inv(to_scan) @ brain.affine
    to_template = np.linalg.inv(template.affine) @ to_mni
    field = _Field(image.new_zeros(3, 2, 2, 2), 1)
    levels = _levels(image, field, to_template, size)
    stages = [stage for stage in _WHOLE_BRAIN if stage.mm > 0.8 * size] or _WHOLE_BRAIN[:1]
    for stage in stages:
        factor = max(1, round(stage.mm / size))
        fixed = smoothed(pooled(standardised(image, levels), factor), 0.5)
        moving = smoothed(template.image, 0.55 * factor * size)
        start = field.at(moved(indices(fixed), from_pooled(factor))) / factor
        field = _Field(_demons(fixed, moving, to_template @ from_pooled(factor), start, stage), factor)
        levels = _levels(image, field, to_template, size)

    field = replace(field, steps=_unfolded(field.steps))
    displacement, scaled = field.at(indices(image)), standardised(image, levels)
    fits = [_fit(fixed, sampled(moving, indices(fixed) + field.steps, to_template @ from_pooled(field.factor)))]
    for box in _temporal_boxes(to_mni, brain.voxels.shape) if is_fine else ():
        start, matrix = displacement[:, *box], to_template @ shift([part.start for part in box])
        cores, taper = sampled(template.cores, indices(start) + start, matrix), _taper(start)
        own = standardised(image[:, *box], with_own_grey(levels, image[0][box], cores))
        fixed = smoothed(own, 0.6)
        refined = _demons(fixed, template.image, matrix, start, _TEMPORAL)
        displacement[:, *box], scaled[:, *box] = start.lerp(refined, taper), scaled[:, *box].lerp(own, taper)
        fits.append(_fit(fixed, sampled(template.image, indices(fixed) + refined, matrix)))
    displacement = _unfolded(displacement)
    least = float(jacobian_determinant(displacement).min())
    return WarpedBrain(Warp(displacement, to_mni), scaled, min(fits), least)


@dataclass(frozen=True)
class _Field:
    """A displacement on the brain's voxels once they are pooled by `factor`, and in those larger voxels."""

    steps: Tensor
    factor: int

    def at(self, positions: Tensor) -> Tensor:
        """Both in the brain's own voxels."""
        return self.factor * sampled(self.steps, positions, np.linalg.inv(from_pooled(self.factor)))


def _demons(fixed: Tensor, moving: Tensor, matrix: np.ndarray, displacement: Tensor, stage: Stage) -> Tensor:
    """`matrix` takes the displaced voxels of `fixed` to those of `moving`."""
    here = indices(fixed)
    for _ in range(stage.steps):
        warped = sampled(moving, here + displacement, matrix)
        difference = fixed - warped
        slope = torch.stack(torch.gradient((fixed + warped)[0] / 2))
        curvature = slope.square().sum(dim=0, keepdim=True) + difference.square()
        pull, weight = smoothed(torch.cat([slope * difference, curvature]), stage.fluid).split([3, 1])
        step = _GAIN * pull / (weight + _DAMPING)
        step *= torch.rsqrt(1 + step.square().sum(dim=0))  # shorter than a voxel
        displacement = smoothed(step + sampled(displacement, here + step), stage.elastic)
    return displacement


def _levels(image: Tensor, field: _Field, to_template: np.ndarray, size: float) -> Levels:
    every = max(1, round(2 / size))
    thinned = image[0, ::every, ::every, ::every]
    positions = every * torch.nonzero(thinned).T.float()
    cores = sampled(tissue_template(image.device).cores, positions + field.at(positions), to_template)
    return tissue_levels(thinned[thinned != 0], cores)


def _temporal_boxes(to_mni: np.ndarray, shape: tuple[int, ...]) -> list[tuple[slice, ...]]:
    boxes = []
    for side in (-1, 1):
        corners = apply_affine(np.linalg.inv(to_mni), np.array(list(itertools.product(*_TEMPORAL_BOX))) * [side, 1, 1])
        low, high = (ends.clip(0, shape).astype(int) for ends in (corners.min(axis=0), corners.max(axis=0)))
        if (high - low).min() < 2 * _TAPER:
            raise FailedScan("a temporal lobe is not in the field of view")
        boxes.append(tuple(map(slice, low, high)))
    return boxes


def _taper(like: Tensor) -> Tensor:
    """One within a box, falling to zero at its faces."""
    here = indices(like)
    to_face = torch.minimum(here, here.new_tensor(like.shape[-3:])[:, None, None, None] - 1 - here)
    return (to_face / _TAPER).clamp(max=1).prod(dim=0)


def _unfolded(displacement: Tensor) -> Tensor:
    """Smoothed around every voxel that folds or nearly does, until none is left."""
    for _ in range(_MAX_REPAIRS):
        folded = jacobian_determinant(displacement) < _LEAST_JACOBIAN
        if not folded.any():
            break
        near = (50 * smoothed(folded.float(), 1.5)).clamp(max=1)
        displacement = torch.lerp(displacement, smoothed(displacement, 1.0), near)
    return displacement


def _fit(fixed: Tensor, warped: Tensor) -> float:
    """Within the brain and its fluid: the dark surroundings agree in any case."""
    inside = smoothed((fixed > 0.1).float(), 1.0) > 0.9
    return float(torch.corrcoef(torch.stack([fixed[inside], warped[inside]]))[0, 1].nan_to_num())
