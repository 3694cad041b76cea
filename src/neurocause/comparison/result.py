"""What `compare` found."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.comparison.by import By
from neurocause.comparison.sample import Sample
from neurocause.imaging.atlas import Regions
from neurocause.imaging.grid import Grid
from neurocause.statistics.permutation import PermutationResult

ALPHA = 0.05
SHOWN = 6  # findings of a table whose values are kept for the report
STATISTICS = ["effect", "ci_low", "ci_high", "statistic", "p_value", "q_value", "p_corrected"]


@dataclass(frozen=True)
class Family:
    """Tests that are corrected together, in one `sample`.

    `table` and `contrasts` are sorted by evidence, and indexed by what was tested, in words. `values` has the sample's
    rows, and a column for each of the first findings.
    """

    sample: Sample
    table: pd.DataFrame
    contrasts: pd.DataFrame
    values: pd.DataFrame

    @classmethod
    def of(cls, sample: Sample, keys: pd.DataFrame, values: np.ndarray, result: PermutationResult) -> "Family":
        """`keys` say what each column of `values` is, and are indexed by its name in words."""
        cells, means, design = sample.by.cells(sample.cohort), {}, sample.design
        if design.within:  # a mean over other people at each visit could move against the effect
            known = pd.DataFrame(np.where(np.isnan(values), np.nan, design.by[:, None])).groupby(design.participants)
            values = np.where(known.transform("max") > known.transform("min"), values, np.nan)
        for group in sample.by.groups:
            rows = (cells == group).to_numpy()
            by_participant = pd.DataFrame(values[rows], dtype=float).groupby(design.participants[rows]).mean()
            means[f"mean_{group}"] = by_participant.mean().to_numpy()
        table = pd.concat([keys, result.table.assign(**means).set_axis(keys.index)], axis=1)
        order = np.argsort(-table["statistic"].abs().to_numpy(), kind="stable")
        shown = order[(table["p_corrected"].to_numpy()[order] <= ALPHA)][:SHOWN]
        contrasts = result.contrasts.set_axis(keys.index[result.contrasts["column"]])
        contrasts = contrasts.iloc[np.argsort(order.argsort()[contrasts.pop("column")], kind="stable")]
        return cls(sample, table.iloc[order], contrasts, pd.DataFrame(values[:, shown], columns=keys.index[shown]))

    @property
    def findings(self) -> pd.DataFrame:
        return self.table[self.table["p_corrected"] <= ALPHA]


@dataclass(frozen=True)
class VoxelMaps:
    """A column of images, tested in so many `voxels` of a `grid` after `smoothing`, with their `mean` to draw on.

    `overall` has the maps effect, t, p_corrected and t_corrected, which is t where that is significant. With three or
    more groups each voxel shows the two that differ most, and `pairs` has the same maps for each two. `head_size` is
    the column that was one more covariate. `regions` are an atlas's labels on the grid, with their names.
    """

    grid: Grid
    mean: np.ndarray
    overall: dict[str, np.ndarray]
    pairs: dict[str, dict[str, np.ndarray]]
    voxels: int
    smoothing: float
    head_size: str | None
    regions: Regions | None


@dataclass(frozen=True)
class Layout:
    """The `regions` of the networks and, as far as they are known, their `systems` and `centres`."""

    regions: list[str] = field(default_factory=list)
    systems: dict[str, str] = field(default_factory=dict)
    centres: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`. Each table is an attribute under its file's name, and is empty if it does not apply.

    Parameters
    ----------
    cohort : Cohort
        Those who are in any table, with the reasons why others are not.
    by : By
        The `column` that was compared, and its `groups`.
    families : dict
        By table: its tests, with their sample.
    maps : dict
        By column of images: the results at each voxel.
    method : str
        How networks were estimated, if any were compared.
    method_settings : dict
    layout : Layout
        The regions, with their lobes and centres.
    permutations : int
    notes, warnings : list of str
        What a reader needs to know of how the tables were made, and what weakens them.
    """

    cohort: Cohort
    by: By
    families: dict[str, Family]
    maps: dict[str, VoxelMaps]
    method: str | None
    method_settings: dict[str, Any]
    layout: Layout
    permutations: int
    notes: list[str]
    warnings: list[str]

    def __repr__(self) -> str:
        found = ", ".join(f"{len(family.findings)} in {name}" for name, family in self.families.items())
        return f"<Comparison by {self.by.column}: {found}>"

    @property
    def connections(self) -> pd.DataFrame:
        return self._table("connections")

    @property
    def regions(self) -> pd.DataFrame:
        return self._table("regions")

    @property
    def systems(self) -> pd.DataFrame:
        return self._table("systems")

    @property
    def graph(self) -> pd.DataFrame:
        return self._table("graph")

    @property
    def measures(self) -> pd.DataFrame:
        return self._table("measures")

    @property
    def clusters(self) -> pd.DataFrame:
        return self._table("clusters")

    @property
    def contrasts(self) -> pd.DataFrame:
        """Every pair of groups, for each row of each table."""
        tables = {name: family.contrasts for name, family in self.families.items()}
        return pd.concat(tables, names=["table", "tested"]).reset_index()

    @property
    def samples(self) -> dict[str, Sample]:
        """Who was tested in the "networks", the "measures" and the "images"."""
        tables = {"networks": "connections", "measures": "measures", "images": "clusters"}
        return {kind: self.families[name].sample for kind, name in tables.items() if name in self.families}

    @property
    def record(self) -> dict[str, Any]:
        """For run.json."""
        return {
            "by": self.by.column,
            "classes": self.by.groups,
            "method": self.method,
            "method_settings": self.method_settings,
            "permutations": self.permutations,
            "smoothing_mm": {column: maps.smoothing for column, maps in self.maps.items()},
            "covariates": {kind: list(sample.covariates) for kind, sample in self.samples.items()},
            "within_participants": {kind: sample.design.within for kind, sample in self.samples.items()},
            "participants": {kind: sample.participants for kind, sample in self.samples.items()},
            "notes": self.notes,
            "warnings": self.warnings,
            "simulated": self.cohort.simulated,
            "inputs": {"cohort": self.cohort.hashes},
        }

    def _table(self, name: str) -> pd.DataFrame:
        if name not in self.families:
            return pd.DataFrame(columns=STATISTICS)
        return self.families[name].table.reset_index(drop=True)
