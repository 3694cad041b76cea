"""The input of classifiers that take more than one kind of data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from neurocause.stacks import Stack
from neurocause.summaries.facts import Sentence


@dataclass(frozen=True)
class Visits:
    """One entry per visit, indexed like an array so that scikit-learn can split it.

    record     numeric and categorical fields; NaN is missing
    summaries  sentences about the record
    volumes    (visits, x, y, z), as a `Stack` or an array that is all zero where there is no scan
    networks   (visits, regions, regions), likewise; all NaN where there is none

    `volumes_are_maps` says that the volumes are measurements, such as of grey matter, and not T1 intensities.
    """

    record: pd.DataFrame
    summaries: list[list[Sentence]] | None = None
    volumes: Stack | None = None
    networks: Stack | None = None
    volumes_are_maps: bool = False

    def __post_init__(self) -> None:
        if isinstance(volumes := self.volumes, np.ndarray):
            object.__setattr__(self, "volumes", Stack.of(volumes, volumes.any(axis=(1, 2, 3))))
        if isinstance(networks := self.networks, np.ndarray):
            object.__setattr__(self, "networks", Stack.of(networks, ~np.isnan(networks).all(axis=(1, 2)), np.nan))

    def __len__(self) -> int:
        return len(self.record)

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    @property
    def has_volume(self) -> np.ndarray:
        return np.zeros(len(self), dtype=bool) if self.volumes is None else self.volumes.present

    @property
    def has_network(self) -> np.ndarray:
        return np.zeros(len(self), dtype=bool) if self.networks is None else self.networks.present

    def without_field(self, name: str) -> "Visits":
        """As if a field, or the notes, had not been recorded."""
        summaries = self.summaries and [[s for s in told if s.column != name] for told in self.summaries]
        return replace(self, record=self.record.assign(**{name: np.nan}), summaries=summaries)

    def without_scans(self) -> "Visits":
        volumes, networks = (
            each and replace(each, rows=np.full(len(self), -1)) for each in (self.volumes, self.networks)
        )
        return replace(self, volumes=volumes, networks=networks)

    def __getitem__(self, index: Any) -> "Visits":
        rows = np.arange(len(self))[index]
        return Visits(
            self.record.iloc[rows],
            None if self.summaries is None else [self.summaries[row] for row in rows],
            None if self.volumes is None else self.volumes[rows],
            None if self.networks is None else self.networks[rows],
            self.volumes_are_maps,
        )
