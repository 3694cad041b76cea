"""Volumes as neural classifiers take them: standardised, and perhaps as maps of tissue."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy import special

from neurocause.errors import InputError
from neurocause.features.tissue_fractions import halved
from neurocause.lazy_array import LazyArray
from neurocause.models.visits import Visits
from neurocause.statistics.scaling import Scaling


@dataclass(frozen=True)
class VolumeInputs:
    """Volumes as departures from the training mean; the anatomy that all share would drown the rest."""

    scaling: Scaling
    tissue_maps: bool
    are_maps: bool = False

    @classmethod
    def fit(cls, visits: Visits, weights: np.ndarray, tissue_maps: bool) -> "VolumeInputs":
        if visits.volumes is None or not (rows := visits.has_volume).any():
            raise InputError("This model needs volumes to train on, and no training row has one.")
        channels = functools.partial(_channels, tissue_maps=tissue_maps, is_map=visits.volumes_are_maps)
        scaling = Scaling.fit(visits.volumes[rows].mapped(channels), weights[rows], pooled=True)
        return cls(scaling, tissue_maps, visits.volumes_are_maps)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.scaling.mean.shape

    def __call__(self, visits: Visits) -> LazyArray:
        """(rows, channels, x, y, z); zero for a row with no volume."""
        if visits.volumes is None:
            return LazyArray(np.zeros, np.full(len(visits), -1), self.shape)
        return visits.volumes.mapped(
            lambda volume: self.scaling(_channels(volume, self.tissue_maps, self.are_maps))
        ).stored()


def _channels(volume: np.ndarray, tissue_maps: bool, is_map: bool) -> np.ndarray:
    """The volume itself or, at half its resolution, how much of each voxel looks like fluid and grey matter.

    Intensities are relative to the brain's median. Atrophy changes how much there is of each tissue, which
    an average of intensities would blur. A volume that is a map already is only halved.
    """
    if not tissue_maps:
        return volume[None]
    maps = (
        volume[None] if is_map else _tissue_table().take(volume.astype(np.float16, copy=False).view(np.uint16), axis=1)
    )
    return halved(maps)


@functools.cache
def _tissue_table() -> np.ndarray:
    """The two maps' values for every half-precision number; looking them up is far quicker than computing them."""
    with np.errstate(invalid="ignore", over="ignore"):
        levels = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
        fluid = np.where(levels > 0.1, special.expit((0.7 - levels) * 10), 0)
        return np.nan_to_num(np.stack([fluid, np.exp(-(((levels - 0.9) / 0.15) ** 2))]))
