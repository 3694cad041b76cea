"""How much of each place in an aligned T1 is fluid and grey matter, by that scan's own shading and contrast.

Each scan is read a second time, as another scanner would have shown it. The difference tells a model what to ignore.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage, special

from neurocause.files import array_hash
from neurocause.lazy_array import LazyArray

FLUID, GREY = 0, 1
# The channels of a scan's entry: both tissues, both again after its change of scanner, and where the brain's core is.
OWN, CHANGED, CORE = slice(0, 2), slice(2, 4), 4
_BRAIN_LEVEL = 0.1  # of its median
_SHADING_MM, _SHADING_ROUNDS = 10.0, 4
_MIN_SAMPLE = 20  # voxels
_GREY_LEVEL = 0.72  # where standardising puts it, with white matter at one
_SMOOTHING = 0.7  # voxels
_USUAL_VOXEL_MM = 2.0

# From standardised levels, the voxels' sizes and a generator to other levels. The first stands for shading, see
# `ScannerDirections`. benchmarks/scanner_effects.py holds other kinds out, so they must stay out of this list.
_Change = Callable[[np.ndarray, np.ndarray, np.random.Generator], np.ndarray]
CHANGES: dict[str, _Change] = {
    "brighter": lambda levels, sizes, random: 1.04 * levels,
    "steeper": lambda levels, sizes, random: levels**1.2,
    "flatter": lambda levels, sizes, random: 0.12 + 0.88 * levels,
    "blurred": lambda levels, sizes, random: ndimage.gaussian_filter(levels, 1.5 / sizes),
    "noisier": lambda levels, sizes, random: levels + 0.04 * random.standard_normal(levels.shape, np.float32),
}


@dataclass(frozen=True)
class Tissues:
    """(visits, 5, x, y, z) `maps` from `tissue_maps`, whose voxels are `sizes` millimetres wide.

    `changes` is (visits,): the position in `CHANGES` of the one that each scan was given.
    """

    maps: LazyArray
    changes: np.ndarray
    sizes: tuple[float, ...]

    @classmethod
    def of(cls, volumes: LazyArray) -> "Tissues":
        """Computed now, from (visits, x, y, z) `volumes` that come with no grid. They are taken for 2 mm."""
        sizes = np.full(3, _USUAL_VOXEL_MM)
        maps = volumes.mapped(lambda volume: tissue_maps(volume, sizes, array_hash(volume))).stored()
        return cls(maps, np.array([change_for(array_hash(volume)) for volume in volumes]), tuple(2 * sizes))

    def __getitem__(self, rows: Any) -> "Tissues":
        return replace(self, maps=self.maps[rows], changes=self.changes[rows])


def change_for(digest: str) -> int:
    """By the scan's hash, so that it does not depend on who else is in the cohort."""
    return int(digest, 16) % len(CHANGES)


def tissue_maps(volume: np.ndarray, sizes: np.ndarray, digest: str) -> np.ndarray:
    """(5, x, y, z) at half the resolution of a `volume`, whose brain has a median of one and this `digest`."""
    volume = volume.astype(np.float32).clip(min=0)
    brain = volume > _BRAIN_LEVEL
    # The brain's edge moves with every blur and every skull stripping.
    core = ndimage.minimum_filter(ndimage.binary_fill_holes(brain[::2, ::2, ::2]), 3, mode="nearest")
    levels = _standardised(volume, core & brain[::2, ::2, ::2], sizes)
    changed = list(CHANGES.values())[change_for(digest)](levels, sizes, np.random.default_rng(int(digest, 16)))
    # Smoothed first, so that a shift by part of a voxel moves little between neighbours.
    averages = [ndimage.gaussian_filter1d(_halving(count), _SMOOTHING, axis=0) for count in volume.shape]
    fractions = _along_axes(np.stack([*_fractions(levels), *_fractions(changed)]), averages)
    return np.concatenate([fractions, core[None]], dtype=np.float16)


def _fractions(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Grey matter's curve peaks below its level: the cortex and hippocampus are darker than its blend with white."""
    return special.expit((0.5 - levels) / 0.06), np.exp(-(((levels - 0.67) / 0.12) ** 2))


def _standardised(volume: np.ndarray, sampled: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Without shading, and raised to the power that puts grey matter at its usual level beside white.

    `sampled` masks the voxels to go by, among every second one along each axis.
    """
    if sampled.sum() < _MIN_SAMPLE:
        return volume
    even = volume / _shading(volume, sampled, sizes)
    levels = even / np.float32(np.percentile(even[::2, ::2, ::2][sampled], 85))
    values, grey = levels[::2, ::2, ::2][sampled], _GREY_LEVEL
    for _ in range(2):  # fluid is left out, or large ventricles would darken the grey
        grey = float(np.percentile(values[values > 0.72 * grey], 25))
    return levels ** np.float32(np.log(_GREY_LEVEL) / np.log(min(grey, 0.9)))


def _shading(volume: np.ndarray, sampled: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The smooth factor by which grey and white matter depart from their means, in a mixture of three tissues."""
    values, sums = volume[::2, ::2, ::2][sampled], np.zeros((2, *sampled.shape), np.float32)
    kernels = [_gaussian(count, size) for count, size in zip(volume.shape, sizes, strict=True)]
    logs = np.zeros_like(values)
    for _ in range(_SHADING_ROUNDS):
        even = values / np.exp(logs)
        grey, white = np.percentile(even, [35, 82]).tolist()
        # Fluid is put low, or grey matter in a deep shadow would be taken for it.
        centres = np.array([[3 * grey - 2 * white], [grey], [white]], np.float32)
        shares = special.softmax(-0.5 * ((even - centres) / max((white - grey) / 3, 1e-3)) ** 2, axis=0)[1:]
        means = shares @ np.log(even) / np.maximum(shares.sum(axis=1), 1e-6)
        sums[:, sampled] = (shares * (np.log(values) - means[:, None])).sum(axis=0), shares.sum(axis=0)
        logs = _local_mean(sums, [kernel[:, ::2] for kernel in kernels])[sampled]
    return np.exp(_local_mean(sums, kernels))


def _gaussian(count: int, size: float) -> np.ndarray:
    """The (every second voxel, every voxel) weights along an axis."""
    distances = size * (np.arange(0, count, 2)[:, None] - np.arange(count))
    return np.exp(-0.5 * np.minimum((distances / _SHADING_MM) ** 2, 40), dtype=np.float32)


def _local_mean(sums: np.ndarray, kernels: list[np.ndarray]) -> np.ndarray:
    """From weighted values and their weights. It fades to zero far from any weight."""
    total, weight = _along_axes(sums, kernels)
    return total / (weight + 0.01 * weight.max())


def halved(maps: np.ndarray) -> np.ndarray:
    """(channels, x, y, z) `maps` with neighbours averaged."""
    return _along_axes(maps, [_halving(size) for size in maps.shape[1:]])


def _along_axes(maps: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
    for matrix in matrices:
        maps = np.tensordot(maps, matrix, (1, 0))
    return maps


@functools.cache
def _halving(size: int) -> np.ndarray:
    """The (size, half as many) matrix that averages neighbours. With an odd size, some are in two averages."""
    half = -(-size // 2)
    places, steps = np.arange(size)[:, None], np.arange(half)
    inside = (places >= steps * size // half) & (places < -(-(steps + 1) * size // half))
    return (inside / inside.sum(axis=0)).astype(np.float32)
