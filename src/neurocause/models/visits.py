"""The input of classifiers that take more than one kind of data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from neurocause.features.dataset import RECORD, Dataset, Matrices, Table, Volumes
from neurocause.features.tissue_fractions import Tissues
from neurocause.lazy_array import LazyArray
from neurocause.summaries.facts import Sentence


@dataclass(frozen=True)
class Visits:
    """One entry per visit, indexed like an array so that scikit-learn can split it.

    record     numeric and categorical fields; NaN is missing
    summaries  sentences about the record
    volumes    (visits, x, y, z), as a `LazyArray` or an array that is all zero where there is no scan
    networks   (visits, regions, regions), likewise; all NaN where there is none
    blocks     further tables of measures, by name
    grey       (visits, x, y, z) grey-matter maps beside the volumes, likewise, on a grid of their own
    tissues    the volumes' tissue fractions, where they have been computed already

    `volumes_are_maps` says that the volumes are measurements, such as of grey matter, and not T1 intensities.
    """

    record: pd.DataFrame
    summaries: list[list[Sentence]] | None = None
    volumes: LazyArray | None = None
    networks: LazyArray | None = None
    volumes_are_maps: bool = False
    blocks: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    grey: LazyArray | None = None
    tissues: Tissues | None = None

    def __post_init__(self) -> None:
        for name in ("volumes", "grey"):
            if isinstance(volumes := getattr(self, name), np.ndarray):
                object.__setattr__(self, name, LazyArray.of(volumes, np.asarray(volumes.any(axis=(1, 2, 3)))))
        if isinstance(networks := self.networks, np.ndarray):
            object.__setattr__(self, "networks", LazyArray.of(networks, ~np.isnan(networks).all(axis=(1, 2)), np.nan))

    @classmethod
    def of(cls, inputs: Dataset) -> "Visits":
        """From a predictor's transformed `inputs`, whose tables other than the `record` are blocks.

        A second input of volumes holds the grey-matter maps.
        """
        tables = dict(inputs.of_kind(Table))
        record = tables.pop(RECORD, Table(pd.DataFrame(index=range(len(inputs)))))
        visits = cls(record.frame, record.sentences, blocks={name: table.frame for name, table in tables.items()})
        for _, volumes in list(inputs.of_kind(Volumes))[:1]:
            visits = replace(visits, volumes=volumes.values, volumes_are_maps=volumes.are_maps, tissues=volumes.tissues)
        for _, grey in list(inputs.of_kind(Volumes))[1:2]:
            visits = replace(visits, grey=grey.values)
        for _, networks in list(inputs.of_kind(Matrices))[:1]:
            # Networks are small, and are read many times.
            in_memory = LazyArray.of(np.asarray(networks.values, np.float32), networks.present, np.nan)
            visits = replace(visits, networks=in_memory)
        return visits

    def __len__(self) -> int:
        return len(self.record)

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    @property
    def has_volume(self) -> np.ndarray:
        return np.zeros(len(self), dtype=bool) if self.volumes is None else self.volumes.present

    @property
    def has_grey(self) -> np.ndarray:
        return np.zeros(len(self), dtype=bool) if self.grey is None else self.grey.present

    @property
    def has_network(self) -> np.ndarray:
        return np.zeros(len(self), dtype=bool) if self.networks is None else self.networks.present

    def __getitem__(self, index: Any) -> "Visits":
        rows = np.arange(len(self))[index]
        return Visits(
            self.record.iloc[rows],
            None if self.summaries is None else [self.summaries[row] for row in rows],
            None if self.volumes is None else self.volumes[rows],
            None if self.networks is None else self.networks[rows],
            self.volumes_are_maps,
            {name: block.iloc[rows] for name, block in self.blocks.items()},
            None if self.grey is None else self.grey[rows],
            None if self.tissues is None else self.tissues[rows],
        )
