"""What is stated of each link: its direction, the evidence for that, and how far one end trails the other."""

from dataclasses import dataclass

import numpy as np

from neurocause.connectivity.arrows import Directions, Parts, is_two_way
from neurocause.connectivity.braingan_cohort.bends import bend_evidence
from neurocause.connectivity.braingan_cohort.fitting import Quadratic
from neurocause.connectivity.braingan_cohort.gates import Gates
from neurocause.connectivity.braingan_cohort.generators import Generators
from neurocause.connectivity.braingan_cohort.global_signal import without_sum
from neurocause.connectivity.braingan_cohort.orientation import COVARIANCE, SKEW, Orientation, orient, without_strengths
from neurocause.connectivity.braingan_cohort.sample import Sample
from neurocause.connectivity.braingan_cohort.skews import skew_evidence
from neurocause.connectivity.braingan_cohort.spectra import BandedScan
from neurocause.connectivity.braingan_cohort.strengths import Strengths

_TELLING = 1.0  # a log likelihood ratio


@dataclass(frozen=True)
class Graph:
    """The cohort's links, which are those of `strengths.model`. The other fields have a value for each.

    `both_ways` is the probability of a two-way link. `evidence` names what favours the likeliest direction, the
    strongest first. `lags` are the time points by which the second region trails the first.
    `misfit` is 1 if the generators are right, and more as far as they are not.
    """

    strengths: Strengths
    directions: Directions
    both_ways: np.ndarray
    evidence: list[str]
    lags: np.ndarray
    misfit: float

    @classmethod
    def of(cls, sample: Sample, gates: Gates, seed: int) -> "Graph":
        spectra = sample.spectra().as_regressed()
        local, counts = gates.search(spectra), spectra.counts / sample.people.sum()
        if (orientation := orient(local, sample, spectra, gates)) is None:
            nothing = np.zeros(0)
            return cls(Strengths(local.model.shut(), counts), Directions(*[nothing] * 4), nothing, [], nothing, 1.0)
        model, moments = orientation.local.model, orientation.moments
        forward, backward, both_ways = orientation.probabilities()
        strengths = Strengths(model, counts)
        pulls = (
            orientation.trust[COVARIANCE] * _covariance_pulls(orientation.local, strengths, sample)
            + orientation.trust[SKEW] * skew_evidence(moments, model)[1]
            + bend_evidence(moments, model)[1]
        )
        leans = orientation.leans_by_part(pulls, sample.people / sample.people.sum())
        parts = Parts(leans, sample.people, sample.sites)
        directions = Directions.of(forward, backward, parts, seed)
        evidence = _evidence(orientation, directions.towards, is_two_way(both_ways))
        lags = spectra.lags(model.first, model.second, without_sum(model.spectra, model.regressed) - model.signal)
        return cls(strengths, directions, both_ways, evidence, lags, orientation.misfit)

    def weights(self, strengths: np.ndarray) -> np.ndarray:
        """(regions, regions). A link's strength follows its arrow or, without one, is shared by the two directions."""
        heads = self.directions.heads
        return self.strengths.model.as_matrix(strengths * (1 + heads) / 2, strengths * (1 - heads) / 2)


GRAPH_TAGS: dict[str, type] = {
    "cohort graph": Graph,
    "link strengths": Strengths,
    "cohort generators": Generators,
    "link directions": Directions,
}


def _covariance_pulls(local: Quadratic, strengths: Strengths, sample: Sample) -> np.ndarray:
    """(parts, links): how far each part pulls the shift of the covariance's evidence on the tilts."""
    size = 2 * local.model.links

    def measure(scan: BandedScan) -> np.ndarray:
        bands = zip(strengths.scores(scan), local.follow, strict=True)
        return np.sum([scores[:size] - scores[size:] @ follow for scores, follow in bands], axis=0)

    pulls = sample.sums(measure).influences * sample.people.sum()
    return pulls @ without_strengths(local).T


def _evidence(orientation: Orientation, towards: np.ndarray, is_two_way: np.ndarray) -> list[str]:
    """A one-way link is weighed against a two-way one, and a two-way link against its likelier single direction."""
    ratios = orientation.support(np.where(is_two_way, 0, towards), np.where(is_two_way, towards, 0))
    kinds, named = np.array(list(ratios)), []
    for own in np.column_stack(list(ratios.values())):
        order = np.argsort(-own)
        least = min(_TELLING, own.max())
        named.append("+".join(kinds[order][(own[order] >= least) & (own[order] > 0)]))
    return named
