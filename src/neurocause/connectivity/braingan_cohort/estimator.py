"""The cohort Brain GAN: one directed graph for everyone, and each scan's strengths on it.

    spectra      every scan becomes cross-spectra in three bands, which are averaged
    gates        generators are fitted to that mean, and links are opened and shut
    orientation  covariance, skew and bends give each link's direction
    graph        parts of the cohort must agree on an arrow
    strengths    each scan gets its own

docs/methods.md gives the reasons.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.utils.validation import check_is_fitted

from neurocause.connectivity.arrows import MIN_PARTICIPANTS, is_two_way
from neurocause.connectivity.base import Connectivity, Network
from neurocause.connectivity.braingan_cohort.discriminator import Discrimination, discriminate
from neurocause.connectivity.braingan_cohort.gates import Gates
from neurocause.connectivity.braingan_cohort.graph import Graph
from neurocause.connectivity.braingan_cohort.sample import Sample
from neurocause.connectivity.braingan_cohort.spectra import BandedScan
from neurocause.errors import InputError

MAX_REGIONS = 500
_REGIONS_FOR_FACTORS = (16, 20)


@dataclass(eq=False, repr=False)
class CohortBrainGAN(Connectivity):
    """Directed, signed effects on a graph that the fitted scans share. Once fitted, it transforms a single scan too.

    A link with an arrow has all its strength in that direction. Any other has half in each.

    Parameters
    ----------
    min_strength : float
        The least strength of a link, summed over its two directions, as large cohorts make trifles significant.
    factors : int
        Nuisances that hit many regions at once. By default there is one from 16 regions on, and two from 20.
    random_state : int
        Of the splits into halves.
    """

    directed: ClassVar[bool] = True
    reads_series: ClassVar[bool] = True
    learned: ClassVar[tuple[str, ...]] = ("graph_",)
    min_strength: Annotated[float, Field(gt=0, lt=1)] = 0.12
    factors: Annotated[int, Field(ge=0, le=8)] | None = None
    random_state: int = 0

    def fit(
        self, X: Sequence[np.ndarray], y: Any = None, groups: ArrayLike | None = None, sites: ArrayLike | None = None
    ) -> Self:
        """Find the graph.

        Parameters
        ----------
        X : a list of (time, regions) arrays, which is read a few times, one scan at a time
        y : ignored
        groups : (scans,) participants, who count once. By default each scan is one
        sites : (scans,) names. An arrow must repeat between them
        """
        sample = self._sample(X, groups, sites)
        self.graph_ = Graph.of(sample, self._gates(sample.regions), self.random_state)
        return self

    def discriminate(
        self, X: Sequence[np.ndarray], groups: ArrayLike | None = None, sites: ArrayLike | None = None
    ) -> Discrimination | None:
        """Fit other generators to most of `X`, `groups` and `sites`, which are as for `fit`, and test them on the rest.

        Returns None for under 20 participants.
        """
        sample = self._sample(X, groups, sites)
        return discriminate(sample, self._gates(sample.regions), self.random_state)

    @staticmethod
    def can_fit(participants: int, regions: int) -> bool:
        """Whether so many `participants` and `regions` are within its limits."""
        return participants >= MIN_PARTICIPANTS and regions <= MAX_REGIONS

    def estimate(self, X: Sequence[np.ndarray]) -> list[Network]:
        check_is_fitted(self)
        model, directions, both_ways = self.graph_.strengths.model, self.graph_.directions, self.graph_.both_ways
        two_way, lean = is_two_way(both_ways), (directions.forward - directions.backward) / 2
        edges = model.as_matrix(two_way | (directions.towards > 0), two_way | (directions.towards < 0)) > 0
        confidence = 0.5 + model.as_matrix(*(np.where(two_way, both_ways - 0.5, each) for each in (lean, -lean)))
        networks = []
        for position, series in enumerate(X):
            weights = self._weights(series, f"Scan {position}")
            is_known = ~np.isnan(weights)
            networks.append(Network(np.nan_to_num(weights), edges & is_known, np.where(is_known, confidence, 0.5)))
        return networks

    def fit_extracted(self, extracted: Any, participants: np.ndarray, sites: np.ndarray | None) -> Self:
        return self.fit(extracted, groups=participants, sites=sites)

    def finish(self, extracted: np.ndarray) -> np.ndarray:
        return self._weights(extracted, "A scan")

    @property
    def cohort_links(self) -> np.ndarray:
        return self.graph_.strengths.model.linked

    @property
    def cohort_arrows(self) -> np.ndarray:
        heads = self.graph_.directions.heads
        return self.graph_.strengths.model.as_matrix(heads > 0, heads < 0) > 0

    def _weights(self, series: np.ndarray, name: str) -> np.ndarray:
        scan = BandedScan.of(series, name, self.graph_.strengths.model.regions)
        weights = self.graph_.weights(self.graph_.strengths.of(scan))
        return np.where(np.outer(scan.present, scan.present), weights, np.nan)

    def _sample(self, X: Sequence[np.ndarray], groups: ArrayLike | None, sites: ArrayLike | None) -> Sample:
        if not len(X) or np.ndim(next(iter(X))) != 2:
            raise InputError("Expected a list of time-by-region arrays.")
        sample = Sample.of(X, groups, sites)
        if (people := round(sample.people.sum())) < MIN_PARTICIPANTS:
            raise InputError(
                f"braingan-cohort fits one graph to {MIN_PARTICIPANTS} or more participants, and has {people}. "
                "Use braingan, which fits one scan at a time."
            )
        if sample.regions > MAX_REGIONS:
            raise InputError(
                f"braingan-cohort takes up to {MAX_REGIONS} regions, not {sample.regions}. "
                "Use a coarser atlas, or tangent."
            )
        return sample

    def _gates(self, regions: int) -> Gates:
        # A missing factor is imitated by false links, but among few regions a spare one stands in for real links.
        usual = sum(regions >= least for least in _REGIONS_FOR_FACTORS)
        return Gates(self.min_strength, usual if self.factors is None else self.factors)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "graph_")
