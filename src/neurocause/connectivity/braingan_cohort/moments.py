"""What third and fourth moments say of the links' directions: the inputs' skew, and bends in the links.

Each scan is filtered to y, the best estimate of its inputs. If the model is right, y = B · inputs + noise with a known
B, and so  E[y_a² y_b] = Σ_k κ_k B_ak² B_bk,  where κ_k is the skew of input k. A wrong tilt shows as a mismatch in the
contrast  E[y_a² y_b] − E[y_b² y_a].  Where inputs have no skew, the contrast does not depend on the tilt, and counts
for nothing.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neurocause.connectivity.braingan_cohort.fitting import Belief
from neurocause.connectivity.braingan_cohort.generators import Generators
from neurocause.connectivity.braingan_cohort.sample import PartSums, Sample
from neurocause.connectivity.braingan_cohort.spectra import BandedScan

# The rows of a scan's moments. The first four hold third, and the last four fourth cumulants, with a for a link's
# first region and b for its second: (a, a, b), (b, b, a), (a, a, a) and (b, b, b).
_FORWARD, _BACKWARD, _FIRST, _SECOND = range(4)
_CONTRAST, _SUM = 8, 9
_LEAN_ERROR = 0.2  # what the approximations here may cost, however many people there are
_BENT_LEAN_ERROR = 0.25
_BENT_Z = 4.0


@dataclass(frozen=True)
class Moments:
    """A cohort's (10, links) `measured` moments, after its (bands, inputs, regions) `filters`.

    `shares` are the bands' shares of the draws.
    """

    filters: np.ndarray
    shares: np.ndarray
    measured: PartSums

    @classmethod
    def of(cls, sample: Sample, model: Generators, counts: np.ndarray) -> "Moments":
        shares, filters = counts / counts.sum(), model.mixing.conj().mT @ model.precisions
        spread = np.sqrt(shares @ np.einsum("bii->bi", filters @ model.mixing).real)

        def measure(scan: BandedScan) -> np.ndarray:
            own = model.mixing.conj().mT @ model.precisions_among(scan.present)
            inputs = scan.filtered(own)
            inputs = np.where(scan.present, inputs / np.maximum(inputs.std(axis=0), 1e-12), np.nan)
            return _moments(inputs[:, model.first], inputs[:, model.second])

        return cls(filters / spread[:, None], shares, sample.sums(measure))

    @cached_property
    def bends(self) -> np.ndarray:
        """(links,): 1 where the second region is a bent function of the first, −1 for the reverse, and else 0.

        Inputs that are not normal make such cumulants too, but in proportion to their own.
        """
        size, error = np.abs(self.measured.mean), np.sqrt(_steadied(self.measured.variance))
        votes = np.zeros(size.shape[1])
        for order in (0, 4):
            forward, backward, first, second = size[order : order + 4]
            margin = _BENT_Z * np.hypot(error[order + _FORWARD], error[order + _BACKWARD])
            votes += forward > np.maximum(first / 2 + second / 4, 2 * backward) + margin
            votes -= backward > np.maximum(second / 2 + first / 4, 2 * forward) + margin
        return np.sign(votes)

    def bend_evidence(self, model: Generators) -> Belief:
        """Of the tilts."""
        precisions = np.abs(self.bends) / (_BENT_LEAN_ERROR * model.strength) ** 2
        return Belief.independent(precisions, self.bends * model.strength)

    def bend_pulls(self, model: Generators) -> np.ndarray:
        """(parts, links): how far each part pulls that belief's shift, by its share in the clearest cumulant."""
        mean, links = self.measured.mean, np.arange(model.links)
        rows = np.where(self.bends > 0, _FORWARD, _BACKWARD) + np.array([[0], [4]])
        clarity = (np.abs(mean) / np.sqrt(_steadied(self.measured.variance)))[rows, links]
        row = rows[clarity.argmax(axis=0), links]
        shares = self.measured.influences[:, row, links] / np.where(self.bends != 0, mean[row, links], 1)
        return shares * self.bend_evidence(model).shift

    def skew_evidence(self, model: Generators) -> tuple[Belief, np.ndarray]:
        """Of the tilts, near the `model`; and (parts, links), how far each part pulls its shift."""
        mixed = np.tensordot(self.shares, (self.filters @ model.mixing).real, 1)
        skews = self._skews(model, mixed)
        a, b = mixed[model.first], mixed[model.second]
        forward, backward = a**2 * b @ skews, b**2 * a @ skews
        slopes = _slopes(model, a, b, skews) - _slopes(model, b, a, skews)

        # The sum hardly depends on the tilts, so its mismatch shows how far this account of the moments can be trusted.
        mean, variance, straight = self.measured.mean, _steadied(self.measured.variance), self.bends == 0
        excess = (mean[_SUM] - forward - backward) ** 2 - variance[_SUM]
        doubt = max(excess[straight].mean(), 0) if straight.any() else 0
        errors = variance[_CONTRAST] + doubt + (_LEAN_ERROR * np.diag(slopes) * model.strength) ** 2
        weighted = slopes.T * straight / errors
        unexplained = mean[_CONTRAST] - (forward - backward) + slopes @ model.tilt
        return Belief(weighted @ slopes, weighted @ unexplained), self.measured[_CONTRAST].influences @ weighted.T

    def _skews(self, model: Generators, mixed: np.ndarray) -> np.ndarray:
        """κ, (regions,): each input's own, drawn towards the mean of all as far as they differ only by chance."""
        linked, places = np.unique(np.r_[model.first, model.second], return_index=True)
        seen, noise = (each[[_FIRST, _SECOND]].ravel()[places] for each in (self.measured.mean, self.measured.variance))
        cubes = mixed[np.ix_(linked, linked)] ** 3
        usual = cubes.sum(axis=1)
        common = usual @ seen / (usual @ usual)
        noise, departures = noise.mean() + 1e-12, seen - common * usual
        common *= max(1 - 9 * noise / (common**2 * (usual @ usual) + 1e-30), 0)  # nothing within three standard errors
        spread = max(np.mean(departures**2) - 2 * noise, 0) / np.mean(np.diag(cubes) ** 2)
        own = spread * cubes.T @ np.linalg.solve(spread * cubes @ cubes.T + noise * np.eye(len(linked)), departures)
        skews = np.zeros(model.regions)
        skews[linked] = common + own
        return skews


def _moments(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(10, links), from the standardised (time, links) inputs at the links' two ends."""
    aa, bb, ab = a * a, b * b, a * b
    third = [np.mean(each, axis=0) for each in (aa * b, bb * a, aa * a, bb * b)]
    fourth = [np.mean((square - 3) * each, axis=0) for square, each in ((aa, ab), (bb, ab), (aa, aa), (bb, bb))]
    return np.array([*third, *fourth, third[_FORWARD] - third[_BACKWARD], third[_FORWARD] + third[_BACKWARD]])


def _slopes(model: Generators, a: np.ndarray, b: np.ndarray, skews: np.ndarray) -> np.ndarray:
    """(moments, tilts): of E[y_a² y_b], from the rows of B at `a` and `b`.

    The weight from i to j moves B_ak by B_aj times the total effect of k on i.
    """
    crossed, squared = (skews * a * b) @ model.total_effects, (skews * a * a) @ model.total_effects

    def of_weights(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return 2 * a[:, targets] * crossed[:, sources] + b[:, targets] * squared[:, sources]

    return (of_weights(model.first, model.second) - of_weights(model.second, model.first)) / 2


def _steadied(variances: np.ndarray) -> np.ndarray:
    """With few people a link's own variance can be small by chance, so none is taken as below the mean of its kind."""
    return np.maximum(variances, variances.mean(axis=1, keepdims=True)) + 1e-12
