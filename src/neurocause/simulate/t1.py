"""A simulated T1, brain-extracted and aligned: the MNI template with one person's atrophy, shape and scanner."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from neurocause.simulate.brain import Atrophy, atrophied, template_brain
from neurocause.statistics.smooth_fields import smooth_field

SHAPE = (52, 64, 54)
AFFINE = np.array([[3.0, 0, 0, -76.5], [0, 3, 0, -112.5], [0, 0, 3, -73.5], [0, 0, 0, 1]])
# What an affine registration leaves of a person's shape: millimetres of displacement, by the distance between bends.
_WARPS = {60: 1.2, 18: 1.0}
_SHADING_MM = 90


@dataclass(frozen=True)
class Scanner:
    """The brightness of `fluid` and `grey` matter, the `shading` and the `noise`, all relative to white matter's.

    `blur` is in voxels. `coil` seeds the pattern of shading that all its scans share.
    """

    fluid: float = 0.25
    grey: float = 0.65
    shading: float = 0.02
    noise: float = 0.025
    blur: float = 0.0
    coil: int = 0


SCANNERS = {
    "north": Scanner(),
    "south": Scanner(fluid=0.2, grey=0.6, shading=0.03, noise=0.035, coil=1),
    "west": Scanner(fluid=0.28, grey=0.69, noise=0.02, blur=0.4, coil=2),
}


def medial_temporal_mask() -> np.ndarray:
    """The voxels of `SHAPE` in which the disease takes grey matter. It also widens the ventricles."""
    return template_brain().medial_temporal.onto(SHAPE, AFFINE) > 0.5


def ventricle_mask() -> np.ndarray:
    """The voxels of `SHAPE` that the lateral ventricles fill at three times the template's size."""
    brain = template_brain()
    wide = atrophied(Atrophy(ventricles=3))
    return brain.grey.holding(brain.ventricles + wide.fluid - atrophied(Atrophy()).fluid).onto(SHAPE, AFFINE) > 0.25


def simulate_t1(atrophy: Atrophy, random: np.random.Generator, scanner: Scanner = SCANNERS["north"]) -> np.ndarray:
    """A scan of `SHAPE`, placed by `AFFINE`, of a brain with this `atrophy` on a `scanner`.

    `random` draws the person's shape, and the scan's own shading and noise.
    """
    tissues, extent = atrophied(atrophy), np.multiply(SHAPE, AFFINE[0, 0])
    unwarped = scanner.fluid * tissues.fluid + scanner.grey * tissues.grey + tissues.white
    points = apply_affine(AFFINE, np.indices(SHAPE).reshape(3, -1).T)
    for spacing, size in _WARPS.items():
        points += size * np.column_stack([smooth_field(SHAPE, extent / spacing, random).ravel() for _ in range(3)])
    image = ndimage.gaussian_filter(template_brain().grey.holding(unwarped).at(points).reshape(SHAPE), scanner.blur)
    coil, own = (smooth_field(SHAPE, extent / _SHADING_MM, r) for r in (np.random.default_rng(scanner.coil), random))
    noisy = np.abs(image * np.exp(scanner.shading * (coil + own / 2)) + random.normal(0, scanner.noise, SHAPE))
    return np.where(image > scanner.fluid / 2, noisy * random.uniform(500, 1500), 0).astype(np.int16)
