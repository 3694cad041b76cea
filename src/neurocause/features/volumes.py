"""Aligned volumes, put on one grid."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.volume_screening import VolumeScan
from neurocause.encoding import Arrays
from neurocause.execution.cache import Cache
from neurocause.features.dataset import Files, Input, Volumes
from neurocause.features.extraction import Extraction
from neurocause.features.scanner_groups import TEXTURE_SHAPE, texture
from neurocause.features.tissue_fractions import CORE, Tissues, change_for, tissue_maps
from neurocause.features.transformer import Transformer
from neurocause.imaging.grid import PAPER_SHAPE, Grid
from neurocause.settings import Settings


@dataclass(frozen=True)
class VolumeTransformer(Transformer):
    """Takes `Files` of volumes, and gives `Volumes` on the `grid`. T1 intensities are divided by their median, unless
    the volumes `are_maps`. The grid is None while the scans await preprocessing."""

    grid: Grid | None
    are_maps: bool = False
    is_scan: ClassVar[bool] = True

    @classmethod
    def for_cohort(cls, cohort: Cohort, column: str, settings: Settings) -> Self:
        view, grid = cohort.schema.view_of(column), None
        if view:
            grid = Grid(view, PAPER_SHAPE) if settings.preset == "paper" else Grid.for_laptop(view)
        return cls(grid, bool(cohort.schema.map_of(column)))

    def extract(self, data: Input, settings: Settings) -> Input:
        return data.once(self, lambda: self._volumes(data, settings)) if isinstance(data, Files) else data

    def description(self) -> dict[str, Any]:
        return {"grid": self.grid and self.grid.shape}

    def textures(self, data: Files, settings: Settings) -> np.ndarray:
        """(rows, parts, measures) of the T1 scans in `data`, or NaN. `settings` give the cache and the workers."""
        return np.asarray(self._extraction(data, settings).lazy("texture", TEXTURE_SHAPE, np.nan), np.float32)

    def _volumes(self, data: Files, settings: Settings) -> Volumes:
        assert self.grid is not None
        extraction = self._extraction(data, settings)
        return Volumes(extraction.lazy("volume", self.grid.shape), extraction.origins(), self.are_maps)

    def _extraction(self, data: Files, settings: Settings) -> Extraction:
        extraction = self._entries(data.files, Cache(settings, "imaging", [self]))
        extraction.fill("Volumes", settings)
        return extraction

    def _entries(self, files: pd.Series, cache: Cache) -> Extraction:
        return Extraction.of(files, self._resampled, cache, asdict(self))

    def _resampled(self, scans: Sequence[VolumeScan]) -> list[Arrays]:
        assert self.grid is not None
        if self.are_maps:
            return [{"volume": self.grid.resample_map(*scan.volume())} for scan in scans]
        volumes = (self.grid.resample(*scan.volume()) for scan in scans)
        return [{"volume": volume, "texture": texture(volume)} for volume in volumes]


@dataclass(frozen=True)
class TissueTransformer(VolumeTransformer):
    """For T1 intensities. Its `Volumes` also have their `tissues`."""

    @classmethod
    def for_cohort(cls, cohort: Cohort, column: str, settings: Settings) -> Any:
        """A plain `VolumeTransformer` where the volumes are maps, or are read as in the paper."""
        plain = VolumeTransformer.for_cohort(cohort, column, settings)
        return plain if plain.are_maps or settings.preset == "paper" else cls(plain.grid)

    def _volumes(self, data: Files, settings: Settings) -> Volumes:
        assert self.grid is not None
        volumes = (plain := VolumeTransformer(self.grid)).extract(data, settings)
        assert isinstance(volumes, Volumes)
        cache, shape = Cache(settings, "imaging", [self]), tuple(-(-size // 2) for size in self.grid.shape)
        compute = partial(self._tissue_maps, Cache(settings, "imaging", [plain]))
        extraction = Extraction.of(data.files, compute, cache, ["tissues", asdict(self)])
        extraction.fill("Tissues", settings)
        changes = data.files.map(lambda scan: change_for(scan.digest), na_action="ignore").fillna(0).to_numpy(int)
        sizes = tuple((self.grid.view.extent / shape).tolist())
        return replace(volumes, tissues=Tissues(extraction.lazy("maps", (CORE + 1, *shape)), changes, sizes))

    def _tissue_maps(self, of_volumes: Cache, scans: Sequence[VolumeScan]) -> list[Arrays]:
        assert self.grid is not None
        sizes = self.grid.view.extent / self.grid.shape
        volumes = VolumeTransformer(self.grid)._entries(pd.Series(scans, dtype=object), of_volumes)
        return [{"maps": tissue_maps(volumes[row]["volume"], sizes, scan.digest)} for row, scan in enumerate(scans)]


def further_grey_maps(cohort: Cohort) -> tuple[str, ...]:
    """The first column of grey-matter maps beside `t1w`, if the cohort has one."""
    schema = cohort.schema
    return tuple(name for name in schema.map_columns if schema.map_of(name) == "grey" and cohort.has(name).any())[:1]
