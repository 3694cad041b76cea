"""Third and fourth cumulants at the two ends of each link, after each scan is filtered to y, its likeliest inputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neurocause.connectivity.braingan_cohort.generators import Generators
from neurocause.connectivity.braingan_cohort.sample import PartSums, Sample
from neurocause.connectivity.braingan_cohort.spectra import BandedScan

# The rows of a scan's moments, with a for a link's first region and b for its second. The third cumulants are those of
# (a, a, b), (b, b, a), (a, a, a) and (b, b, b). The fourth ones follow, with the leading region once more.
FORWARD, BACKWARD, FIRST, SECOND = range(4)
THIRD, FOURTH = 0, 4
CONTRAST, SUM = 8, 9  # of the first two rows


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
            own = filters if scan.present.all() else model.mixing.conj().mT @ model.precisions_among(scan.present)
            inputs = scan.filtered(own)
            inputs = np.where(scan.present, inputs / np.maximum(inputs.std(axis=0), 1e-12), np.nan)
            return _moments(inputs[:, model.first], inputs[:, model.second])

        return cls(filters / spread[:, None], shares, sample.sums(measure))

    @cached_property
    def variance(self) -> np.ndarray:
        """Of the means. With few people one can be small by chance, so none is taken as below the mean of its kind."""
        own = self.measured.variance
        return np.maximum(own, own.mean(axis=1, keepdims=True)) + 1e-12

    def over_bands(self, values: np.ndarray) -> np.ndarray:
        return np.tensordot(self.shares, values.real, 1)


def _moments(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(10, links), from the standardised (time, links) inputs at the links' two ends."""
    aa, bb, ab = a * a, b * b, a * b
    third = [np.mean(each, axis=0) for each in (aa * b, bb * a, aa * a, bb * b)]
    fourth = [np.mean((square - 3) * each, axis=0) for square, each in ((aa, ab), (bb, ab), (aa, aa), (bb, bb))]
    return np.array([*third, *fourth, third[FORWARD] - third[BACKWARD], third[FORWARD] + third[BACKWARD]])
