"""The cohort's generators: Eq. 3, with gates that everyone shares, seen through a scanner.

    activity = activity · W + input                   W is zero off the links; inputs are independent, of variance 1
    series   = gain · activity + noise + factors      in each frequency band

So a band's cross-spectrum is  C = M Mᴴ + diag(noise) + F Fᵀ,  with  M = diag(gain) (I − W)⁻ᵀ.  Gains are complex, and
take up each region's haemodynamics. F holds what hits many regions at once, such as motion and the global signal.

A link's two weights are (strength ± tilt) / 2. Its lean, tilt / strength, is ±1 if it runs one way and 0 if both ways.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neurocause.connectivity.braingan_cohort.global_signal import precisions_without_sum

# The rows of a band's `regional` parameters. The factors' loadings follow.
LOG_GAIN, PHASE, LOG_NOISE, FACTORS = range(4)


@dataclass(frozen=True)
class Generators:
    """Links join regions `first` and `second`; those, `strength` and `tilt` are (links,).

    `regional` is (bands, 3 + factors, regions). `regressed` are the weights of the global signal, if scans lack it.
    """

    first: np.ndarray
    second: np.ndarray
    strength: np.ndarray
    tilt: np.ndarray
    regional: np.ndarray
    regressed: np.ndarray | None = None

    @property
    def regions(self) -> int:
        return self.regional.shape[2]

    @property
    def links(self) -> int:
        return len(self.first)

    @property
    def linked(self) -> np.ndarray:
        """A symmetric (regions, regions) mask."""
        return self.as_matrix(np.ones(self.links), np.ones(self.links)) > 0

    @property
    def weights(self) -> np.ndarray:
        return self.as_matrix((self.strength + self.tilt) / 2, (self.strength - self.tilt) / 2)

    @property
    def share_a_neighbour(self) -> np.ndarray:
        """A symmetric (regions, regions) mask."""
        return self.linked.astype(float) @ self.linked > 0

    @property
    def loop_gain(self) -> float:
        """From 1 on, activity would grow without end."""
        return float(np.linalg.eigvals(self.weights).real.max())

    @property
    def max_loop_gain(self) -> float:
        """The strongest loop's activity is lost with the global signal, so the data would not stop it short of 1."""
        return 1.0 if self.regressed is None else 0.99

    @cached_property
    def total_effects(self) -> np.ndarray:
        """(I − W)⁻¹: the effect of each row's input on each column's activity, by all paths."""
        return np.linalg.inv(np.eye(self.regions) - self.weights)

    @cached_property
    def mixing(self) -> np.ndarray:
        """M, (bands, regions, inputs)."""
        return np.exp(self.regional[:, LOG_GAIN] + 1j * self.regional[:, PHASE])[:, :, None] * self.total_effects.T

    @cached_property
    def signal(self) -> np.ndarray:
        return self.mixing @ self.mixing.conj().mT

    @cached_property
    def spectra(self) -> np.ndarray:
        """C, (bands, regions, regions)."""
        factors, noise = self.regional[:, FACTORS:], np.exp(self.regional[:, LOG_NOISE])
        return self.signal + factors.mT @ factors + noise[:, None] * np.eye(self.regions)

    @cached_property
    def precisions(self) -> np.ndarray:
        return precisions_without_sum(self.spectra, self.regressed)

    def precisions_among(self, present: np.ndarray) -> np.ndarray:
        """Those of the regions that a scan has, and zero for the others."""
        if present.all():
            return self.precisions
        across = self.precisions[:, :, ~present]
        return self.precisions - across @ np.linalg.solve(across[:, ~present], across.conj().mT)

    def as_matrix(self, forward: np.ndarray, backward: np.ndarray) -> np.ndarray:
        """(regions, regions), from a value for each direction of each link."""
        matrix = np.zeros((self.regions, self.regions))
        matrix[self.first, self.second], matrix[self.second, self.first] = forward, backward
        return matrix

    def keeping(self, links: np.ndarray) -> "Generators":
        return replace(
            self,
            first=self.first[links],
            second=self.second[links],
            strength=self.strength[links],
            tilt=self.tilt[links],
        )

    def stable(self) -> "Generators":
        """Weakened, if its loops are too strong."""
        if (gain := self.loop_gain) < self.max_loop_gain - 0.01:
            return self
        return replace(self, strength=0.95 / gain * self.strength, tilt=0.95 / gain * self.tilt)

    def shut(self) -> "Generators":
        return self.keeping(np.zeros(self.links, bool))

    def adding(self, first: np.ndarray, second: np.ndarray, strength: np.ndarray) -> "Generators":
        return replace(
            self,
            first=np.concatenate([self.first, first]),
            second=np.concatenate([self.second, second]),
            strength=np.concatenate([self.strength, strength]),
            tilt=np.pad(self.tilt, (0, len(first))),
        )
