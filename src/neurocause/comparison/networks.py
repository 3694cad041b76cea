"""Comparing networks: connections, regions, lobes and the whole graph."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.columns import MATRICES
from neurocause.cohort.formats.axis_labels import region_key
from neurocause.cohort.places import stated_centres, stated_systems
from neurocause.cohort.systems import named_systems
from neurocause.comparison.covariates import with_length
from neurocause.comparison.links import Links, Tested
from neurocause.comparison.result import ALPHA, Family, Layout
from neurocause.comparison.sample import Sample
from neurocause.connectivity.arrows import arrowheads
from neurocause.connectivity.base import Connectivity, standardise
from neurocause.connectivity.braingan_cohort.estimator import CohortBrainGAN
from neurocause.connectivity.tangent import Tangent
from neurocause.errors import some
from neurocause.features.dataset import SERIES
from neurocause.features.inputs import dataset_of
from neurocause.features.labels import Labels
from neurocause.features.matrices import MatrixTransformer
from neurocause.features.networks import NetworkTransformer
from neurocause.features.whole_cohort import WholeCohort
from neurocause.settings import Settings
from neurocause.statistics.components import network_based_statistic
from neurocause.statistics.gaps import presence_rates
from neurocause.statistics.graphs import graph_measures
from neurocause.statistics.permutation import permutation_test
from neurocause.tasks.classification import Classification

NO_LINKS = (
    "The cohort's graph has no links, so no connection was tested. --method tangent tests every pair of regions, and a "
    "lower min_strength keeps weaker links."
)
MIN_STRENGTH = 0.08  # lower than a cohort's usual one, as a link that one group has lost is weak on average
_MIN_GRAPH = 3  # regions
_NOISE_GOES_WITH, _NOISE_SHUFFLES = 0.01, 999


@dataclass(frozen=True)
class Networks:
    """A `sample`'s (scans, regions, regions) `weights`, from a fitted `method` or, without one, ready-made."""

    sample: Sample
    weights: np.ndarray
    method: Connectivity | None
    layout: Layout
    description: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, sample: Sample, method: Connectivity | None, settings: Settings) -> "Networks":
        cohort, column = sample.cohort, MATRICES if method is None else SERIES
        layout, files, classes = layout_of(cohort, column), dataset_of(cohort)[column], sample.by.classes(cohort)
        design, notes = sample.design, []
        labels = Labels(Classification.of(classes), design.participants, design.families, cohort.confounders)
        if method is None:
            given = MatrixTransformer.for_cohort(cohort, column, settings)
            matrices: Any = given.extract(files, settings)
            return cls(sample, np.asarray(matrices.values), None, layout, given.description()["method"])
        if isinstance(method, CohortBrainGAN) and "min_strength" not in settings.estimators.get("braingan-cohort", {}):
            method = replace(method, min_strength=MIN_STRENGTH)
        reader = NetworkTransformer(method, len(layout.regions)).planned(files, labels, np.ones(len(labels), bool))
        if reader.sampling:
            notes.append(f"How series were sampled goes with {sample.by.column}, so all were cut to {reader.sampling}.")
        if sample.allows_for_length:
            sample = sample.allowing_for(with_length(sample.covariates, cohort, reader.sampling))
        matrices, doubts = reader.extract(files, settings), []
        if isinstance(method, CohortBrainGAN):
            whole = WholeCohort(method, matrices, design.participants, cohort.sites, settings)
            reader = replace(reader, method=whole.fitted())
            doubts = _of_noise(matrices.flat(), sample, settings.seed)
        else:
            reader = reader.fitted(matrices, labels)
        weights = np.asarray(reader.transform(matrices).values)
        return cls(sample, weights, reader.method, layout, reader.description()["method"], notes, doubts)

    def compared(self, permutations: int, seed: int) -> tuple[dict[str, Family], list[str]]:
        """The tables, and notes on how to read them."""
        linked, layout = None if self.method is None else self.method.cohort_links, self.layout
        if linked is not None and not linked.any():
            return {}, [*self.notes, NO_LINKS]
        links = Links.of(self.weights, linked)
        tested = links if linked is None else Links.summed(self.weights, linked)
        families = {"connections": self._connections(tested, links.directed, permutations, seed)}
        others, notes = {"regions": links.by_region(layout.regions)}, list(self.notes)
        if linked is not None:
            notes.append(
                f"Only the links of the cohort's graph are tested, of which there are {len(tested.sources)}. It was "
                f"fitted without {self.sample.by.column}. Each is tested once, as the sum of its two directions. "
                + (
                    "A region's inflow and outflow divide its links' strengths by the directions of that graph."
                    if links.directed
                    else "No link has an arrow, so a region has one total: half the strength of its links."
                )
            )
        elif not links.directed:
            notes.append("These networks have no directions, so a region has one strength, not an inflow and outflow.")
        if layout.systems:
            others["systems"] = links.by_system(layout.regions, layout.systems)
        else:
            notes.append(
                "The regions' lobes or networks are not known, so none are tested. Name the regions with --atlas, or "
                "list them with a column system in participants_regions.tsv."
            )
        whole = np.flatnonzero(self._has_region.all(axis=0))  # a smaller graph has other measures for that alone
        if len(whole) >= max(_MIN_GRAPH, len(layout.regions) / 2):
            others["graph"] = self._graph(whole)
            if len(whole) < len(layout.regions):
                notes.append(f"Graph measures are of the {len(whole)} regions that every scan has.")
        else:
            notes.append(f"Only {len(whole)} regions are in every scan, too few for graph measures.")
        for name, (keys, values) in others.items():
            result = permutation_test(values, self.sample.design, permutations=permutations, seed=seed)
            families[name] = Family.of(self.sample, keys, values, result)
        return families, notes

    def _connections(self, links: Links, has_directions: bool, permutations: int, seed: int) -> Family:
        design, ends, regions = self.sample.design, (links.sources, links.targets), np.array(self.layout.regions)
        heads = np.zeros(len(links.sources), dtype=int)
        if has_directions:
            heads = arrowheads(self.method, self.weights, ends, design.participants, self.sample.cohort.sites, seed)
        sources, targets, has_arrow = links.sources, links.targets, heads > 0
        if not links.directed:  # a row is a pair, which is turned to follow its arrow
            sources, targets, has_arrow = *np.where(heads < 0, ends[::-1], ends), heads != 0
        keys = pd.DataFrame({"source": regions[sources], "target": regions[targets], "arrow": has_arrow})
        joints = np.where(has_arrow, " → ", " to " if links.directed else " – ")
        keys = keys.set_axis(keys["source"] + joints + keys["target"])
        result = network_based_statistic(links.weights, design, ends, permutations=permutations, seed=seed)
        return Family.of(self.sample, keys, links.weights, result)

    @property
    def warnings(self) -> list[str]:
        """A missing region's own links are left out, but most methods estimate the others a little differently."""
        sample, partly = self.sample, np.flatnonzero(~self._has_region.all(axis=0))
        classes = sample.by.classes(sample.cohort)
        p_values = presence_rates(self._has_region[:, partly], classes, sample.cohort.weights)[1]
        if not (uneven := [self.layout.regions[region] for region in partly[p_values * len(partly) < ALPHA]]):
            return self.doubts
        return [
            *self.doubts,
            f"Whether a scan lacks {some(uneven, 3)} goes with {sample.by.column}. That can move the weights of other "
            "links, and so look like a difference.",
        ]

    @cached_property
    def _has_region(self) -> np.ndarray:
        """(scans, regions)."""
        return np.array([np.isnan(weights).sum(axis=1) < len(weights) - 1 for weights in self.weights])

    def _graph(self, whole: np.ndarray) -> Tested:
        regions, systems = self.layout.regions, self.layout.systems
        modules = [systems[regions[position]] for position in whole] if systems else None
        measures = pd.DataFrame([graph_measures(each[np.ix_(whole, whole)], modules) for each in self.weights])
        if isinstance(self.method, Tangent):  # under its plain name, a row would be quoted as the network's own
            measures = measures.add_suffix(" of departures from the mean network")
        return pd.DataFrame({"measure": measures.columns}, index=measures.columns), measures.to_numpy()


def _of_noise(series: Iterable[np.ndarray], sample: Sample, seed: int) -> list[str]:
    """One scan cannot wholly tell more noise from weaker links. But noise also makes its series rougher."""
    scans = (standardise(each, "A scan")[0] for each in series)
    products = (np.mean(own[1:] * own[:-1], axis=1) for own in scans)
    smoothness = [[pd.Series(own).mean()] for own in products]  # a gap's products are NaN
    tested = permutation_test(smoothness, sample.design, permutations=_NOISE_SHUFFLES, seed=seed)
    if not tested.table["p_value"].iloc[0] <= _NOISE_GOES_WITH:
        return []
    return [
        f"How smooth the series are goes with {sample.by.column}, beyond the covariates, as when some scans are "
        "noisier or were filtered differently. That moves many links a little, and so totals and graph measures most. "
        "Add a measure of the scans' quality to --covariates."
    ]


def layout_of(cohort: Cohort, column: str) -> Layout:
    """What the user states of the regions of a `column` comes first, and then what their names imply."""
    regions, centres = cohort.schema.regions_of(column), stated_centres(cohort, column)
    systems = stated_systems(cohort, column) or named_systems(regions)
    if cohort.schema.has_named_regions(column) and (centres is None or not systems):
        from neurocause.imaging import atlas  # loads nilearn

        centres = atlas.region_centres(regions, cohort.schema) if centres is None else centres
        if not systems and (known := atlas.known_atlas(cohort.schema)):
            by_code = dict(zip(map(str, known.codes), known.names, strict=True))
            names = [by_code.get(region_key(region), "") for region in regions]
            if all(names) and (by_name := named_systems(names)):
                systems = {region: by_name[name] for region, name in zip(regions, names, strict=True)}
    return Layout(regions, systems, {} if centres is None else dict(zip(regions, centres, strict=True)))
