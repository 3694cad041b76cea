"""The tissues of the MNI template that comes with nilearn, and known amounts of atrophy in them."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage, spatial

from neurocause.imaging.volume import Volume, shift

# Through the right hippocampus from head to tail, in millimetres. The template is symmetric.
_HIPPOCAMPAL_AXIS = np.array([(24, -12, -21), (28, -20, -16), (29, -28, -10), (25, -36, -3)])
_HIPPOCAMPUS_MM, _MEDIAL_TEMPORAL_MM = 6.5, 13.0  # from that axis
_CORTICAL_SHARE = 0.3  # of the hippocampus's loss, for the grey matter around it
_IN_A_VENTRICLE = (10, -4, 22)


@dataclass(frozen=True)
class Atrophy:
    """The share of the template's `hippocampi` that is left, and how many times its `ventricles` have grown."""

    hippocampi: float = 1.0
    ventricles: float = 1.0

    @classmethod
    def drawn(cls, disease: float, age: float, random: np.random.Generator) -> "Atrophy":
        """Each unit of `disease` takes 12% of the hippocampi and widens the ventricles by a fifth.

        `age` in years does both too, and `random` draws what else sets the ventricles' size.
        """
        hippocampi = 0.88 - 0.12 * disease - 0.003 * (age - 72)
        ventricles = 1.5 * np.exp(0.18 * disease + 0.02 * (age - 72) + random.normal(0, 0.25))
        return cls(float(np.clip(hippocampi, 0.3, 1)), float(np.clip(ventricles, 1, 5)))

    def volumes(self) -> dict[str, float]:
        """Of both sides together, before the brain is given its own shape."""
        brain = template_brain()
        hippocampi, ml = brain.grey.voxels.flat[brain.hippocampus].sum(), brain.grey.voxel_ml
        return {
            "hippocampi_ml": float(self.hippocampi * hippocampi * ml),
            "ventricles_ml": float(self.ventricles * brain.ventricles.sum() * ml),
        }


class Tissues(NamedTuple):
    """The share of each voxel, on the grid of `template_brain`."""

    fluid: np.ndarray
    grey: np.ndarray
    white: np.ndarray


@dataclass(frozen=True)
class Brain:
    """At 2 mm. `hippocampus` and `around_ventricles` are flat positions, in the order in which atrophy reaches them."""

    grey: Volume
    white: np.ndarray
    inside: np.ndarray
    ventricles: np.ndarray
    medial_temporal: Volume
    hippocampus: np.ndarray
    around_ventricles: np.ndarray


def atrophied(atrophy: Atrophy) -> Tissues:
    """Fluid takes the place of the hippocampi from the outside in, and of what surrounds the ventricles."""
    brain = template_brain()
    cortex = 1 - _CORTICAL_SHARE * (1 - atrophy.hippocampi) * brain.medial_temporal.voxels
    grey, white = brain.grey.voxels * cortex, brain.white.copy()
    own = brain.grey.voxels.flat[brain.hippocampus]
    grey.flat[brain.hippocampus] = own * _left(own, (1 - atrophy.hippocampi) * own.sum())
    near = brain.around_ventricles
    left = _left(grey.flat[near] + white.flat[near], (atrophy.ventricles - 1) * brain.ventricles.sum())
    grey.flat[near] *= left
    white.flat[near] *= left
    return Tissues(brain.inside - grey - white, grey, white)


def _left(amounts: np.ndarray, lost: float) -> np.ndarray:
    """The share of each of the `amounts` that is left once `lost` has been taken from the first ones."""
    return np.clip((amounts.cumsum() - lost) / np.maximum(amounts, 1e-6), 0, 1)


@functools.cache
def template_brain() -> Brain:
    from neurocause.imaging.template import fine_template, tissue_map  # nilearn takes seconds to import

    t1, grey, white = map(_halved, (fine_template(), tissue_map("grey"), tissue_map("white")))
    tissue = grey.voxels + white.voxels
    # The template's own mask is tight, and a real one leaves fluid around the cortex.
    mask = ndimage.binary_dilation(ndimage.binary_fill_holes(t1.voxels > 0.2))
    inside = np.maximum(mask, tissue)
    points = apply_affine(grey.affine, np.argwhere(mask))
    points[:, 0] = np.abs(points[:, 0])
    axis = np.linspace(_HIPPOCAMPAL_AXIS[:-1], _HIPPOCAMPAL_AXIS[1:], 10).reshape(-1, 3)
    from_axis = np.full(mask.shape, np.inf)
    from_axis[mask] = spatial.KDTree(axis).query(points, distance_upper_bound=_MEDIAL_TEMPORAL_MM)[0]
    ventricles = _ventricles(grey.holding(inside - tissue))
    # Nearness by smoothing has no ties, which would grow one side first.
    nearness = ndimage.gaussian_filter(ventricles, 2)
    return Brain(
        grey,
        white.voxels,
        inside,
        ventricles,
        grey.holding(np.isfinite(from_axis).astype(np.float32)),
        _descending(from_axis, from_axis < _HIPPOCAMPUS_MM),
        _descending(nearness, (nearness > 0.01) & np.isinf(from_axis)),
    )


def _halved(image: Volume) -> Volume:
    voxels = image.voxels
    x, y, z = np.array(voxels.shape) // 2
    means = sum(voxels[i : 2 * x : 2, j : 2 * y : 2, k : 2 * z : 2] for i, j, k in np.ndindex(2, 2, 2)) / 8
    return Volume(np.ascontiguousarray(means), image.affine @ shift([0.5] * 3) @ np.diag([2, 2, 2, 1]))


def _ventricles(fluid: Volume) -> np.ndarray:
    """The fluid of the lateral ventricles: two spaces that lie apart once the midline is left out."""
    x = apply_affine(fluid.affine, np.arange(len(fluid.voxels))[:, None] * (1, 0, 0))[:, 0]
    spaces, _ = ndimage.label((fluid.voxels > 0.8) & (np.abs(x) > 3)[:, None, None])
    seeds = fluid.indices(np.multiply(_IN_A_VENTRICLE, [(1, 1, 1), (-1, 1, 1)])).round().astype(int)
    return fluid.voxels * ndimage.binary_dilation(np.isin(spaces, spaces[tuple(seeds)]))


def _descending(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    positions = np.flatnonzero(where)
    return positions[np.argsort(-values.flat[positions], kind="stable")]
