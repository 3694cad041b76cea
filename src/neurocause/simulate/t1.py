"""A brain-extracted, aligned T1 phantom with graded medial temporal atrophy."""

import numpy as np
from scipy import ndimage, special

SHAPE = (40, 48, 40)
AFFINE = np.array([[4.0, 0, 0, -78], [0, 4, 0, -112], [0, 0, 4, -66], [0, 0, 0, 1]])
_FLUID, _GREY, _WHITE = 25.0, 70.0, 110.0
_HIPPOCAMPUS = (27.0, -20.0, -14.0)  # millimetres; mirrored for the left


def medial_temporal_mask() -> np.ndarray:
    """Where the disease changes the image."""
    return _ellipsoid(_mirrored(_positions()), _HIPPOCAMPUS, (17, 27, 15)) > 0.5


def simulate_t1(atrophy: float, age: float, random: np.random.Generator) -> np.ndarray:
    """A phantom of `SHAPE`, placed by `AFFINE`.

    Parameters
    ----------
    atrophy : float
        Each unit shrinks the hippocampi, and fluid takes their place.
    age : years
        It widens the ventricles.
    random : numpy Generator
    """
    # What an affine registration leaves: a slight shift and scale.
    positions = _positions() * random.normal(1, 0.01, 3) + random.normal(0, 0.7, 3)
    mirrored = _mirrored(positions)
    ventricle = np.clip(1 + 0.012 * (age - 72) + random.normal(0, 0.1), 0.5, 1.6)
    hippocampus = np.clip(0.92 - 0.13 * atrophy, 0.4, 1)
    image = np.full(SHAPE, _GREY)
    for tissue, inside in [
        (_WHITE, _ellipsoid(positions, (0, -18, 12), (56, 74, 54))),
        (_FLUID, _ellipsoid(mirrored, (10, -14, 16), ventricle * np.array([6, 28, 9]))),
        (_FLUID, _ellipsoid(mirrored, _HIPPOCAMPUS, (13, 23, 11))),
        (_GREY, _ellipsoid(mirrored, _HIPPOCAMPUS, hippocampus * np.array([13, 23, 11]))),
    ]:
        image += (tissue - image) * inside
    shading = ndimage.gaussian_filter(random.normal(size=SHAPE), 6)
    image = image * (1 + 0.02 * shading / shading.std()) + random.normal(0, 3, SHAPE)
    brain = _ellipsoid(positions, (0, -18, 12), (68, 86, 66))
    return (image * np.where(brain > 0.1, brain, 0) * random.uniform(5, 15)).clip(min=0).astype(np.int16)


def _positions() -> np.ndarray:
    return np.moveaxis(np.indices(SHAPE), 0, -1) @ AFFINE[:3, :3] + AFFINE[:3, 3]


def _mirrored(positions: np.ndarray) -> np.ndarray:
    return np.concatenate([np.abs(positions[..., :1]), positions[..., 1:]], axis=-1)


def _ellipsoid(positions: np.ndarray, centre: tuple[float, ...], radii: tuple[float, ...] | np.ndarray) -> np.ndarray:
    """The share of each voxel that lies inside, roughly."""
    distance = np.linalg.norm((positions - centre) / radii, axis=-1)
    return special.expit((1 - distance) * min(radii))
