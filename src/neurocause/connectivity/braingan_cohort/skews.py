"""Direction from the skew of the regions' inputs.

If the model is right, y = B · inputs + noise with a known B, and so  E[y_a² y_b] = Σ_k κ_k B_ak² B_bk,  where κ_k is
the skew of input k. A wrong tilt shows as a mismatch in the contrast  E[y_a² y_b] − E[y_b² y_a].  Where inputs have no
skew, the contrast does not depend on the tilt, and counts for nothing.

The BOLD signal saturates, which hides most of the inputs' skew and can even reverse it. So each region's signal also
gets q times its own square.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special, stats

from neurocause.connectivity.braingan_cohort.bends import bends
from neurocause.connectivity.braingan_cohort.fitting import Belief
from neurocause.connectivity.braingan_cohort.generators import Generators
from neurocause.connectivity.braingan_cohort.moments import CONTRAST, FIRST, SECOND, SUM, Moments

_LEAN_ERROR = 0.2  # what the approximations here may cost, however many people there are
_SHARED_ERROR = 4.0
_PRIOR_SPREADS = np.array([1.0, 0.2])  # of the common κ, and of q
_AGAINST_NEGATIVE, _AGAINST_ANY = 4.0, 4.5  # log odds: bursts of activity skew upwards, if at all
_LEANS = np.array([-1.0, 0.0, 1.0])


def skew_evidence(moments: Moments, model: Generators) -> tuple[Belief, np.ndarray]:
    """Of the tilts, near the `model`; and (parts, links), how far each part pulls its shift."""
    account, mean, variance = _Account(moments, model), moments.measured.mean, moments.variance
    skews, saturation = account.fitted()
    (forward, backward), slopes = account.of_skews(skews) + saturation * account.saturated[:2], account.slopes(skews)
    unexplained = mean[CONTRAST] - (forward - backward) + slopes @ model.tilt

    # How far this account can be trusted shows in the sum, which hardly depends on the tilts, and in contrasts that no
    # tilts could explain.
    beyond = (np.abs(unexplained) - np.abs(slopes) @ np.abs(model.strength)).clip(0)
    excesses = [(mean[SUM] - forward - backward) ** 2 - variance[SUM], beyond**2 - variance[CONTRAST]]
    doubt = max(0, *(each @ account.straight / max(account.straight.sum(), 1) for each in excesses))
    # An error as large as an arrow's own sign is not chance. It may turn every link alike, as changing strengths do.
    signals = (np.diag(slopes) * model.strength) ** 2
    doubt *= 1 + _SHARED_ERROR * doubt / (signals.mean() + 1e-12)
    errors = variance[CONTRAST] + doubt + _LEAN_ERROR**2 * signals
    weighted = slopes.T * account.straight / errors
    return Belief(weighted @ slopes, weighted @ unexplained), moments.measured[CONTRAST].influences @ weighted.T


@dataclass(frozen=True)
class _Account:
    """The third cumulants that a `model` implies for some `moments`."""

    moments: Moments
    model: Generators

    @cached_property
    def straight(self) -> np.ndarray:
        """(links,): those that do not bend, which alone it describes."""
        return bends(self.moments) == 0

    @cached_property
    def mixed(self) -> np.ndarray:
        """B."""
        return self.moments.over_bands(self.moments.filters @ self.model.mixing)

    @cached_property
    def saturated(self) -> np.ndarray:
        """(4, links): the third cumulants for q = 1."""
        moments, model = self.moments, self.model
        passed = moments.over_bands(moments.filters) / np.sqrt(np.diag(moments.over_bands(model.signal)))
        shared = moments.over_bands(moments.filters @ model.signal)

        def cumulant(twice: np.ndarray, once: np.ndarray) -> np.ndarray:
            return 2 * np.sum(shared[twice] * (2 * passed[twice] * shared[once] + passed[once] * shared[twice]), axis=1)

        a, b = model.first, model.second
        return np.array([cumulant(a, b), cumulant(b, a), cumulant(a, a), cumulant(b, b)])

    def of_skews(self, skews: np.ndarray) -> np.ndarray:
        """(2, links): E[y_a² y_b] and E[y_b² y_a]."""
        a, b = self.mixed[self.model.first], self.mixed[self.model.second]
        return np.array([a**2 * b @ skews, b**2 * a @ skews])

    def slopes(self, skews: np.ndarray) -> np.ndarray:
        """(contrasts, tilts). The weight from i to j moves B_ak by B_aj times the total effect of k on i."""
        first, second, total = self.model.first, self.model.second, self.model.total_effects

        def of_cumulant(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            crossed, squared = (skews * a * b) @ total, (skews * a * a) @ total
            forward = 2 * a[:, second] * crossed[:, first] + b[:, second] * squared[:, first]
            backward = 2 * a[:, first] * crossed[:, second] + b[:, first] * squared[:, second]
            return (forward - backward) / 2

        return of_cumulant(self.mixed[first], self.mixed[second]) - of_cumulant(self.mixed[second], self.mixed[first])

    def fitted(self) -> tuple[np.ndarray, float]:
        """κ, (regions,), and q. Each κ is drawn towards the common one, as far as they differ only by chance."""
        model, measured = self.model, self.moments.measured
        linked, places = np.unique(np.r_[model.first, model.second], return_index=True)
        by_link = measured.mean, measured.variance, self.saturated
        seen, variance, saturated = (each[[FIRST, SECOND]].ravel()[places] for each in by_link)
        cubes, noise = self.mixed[np.ix_(linked, linked)] ** 3, variance.mean() + 1e-12
        of_regions = np.column_stack([cubes.sum(axis=1), saturated, seen])
        common, saturation = self._common(of_regions / np.sqrt(max(noise, seen.var())))
        departures = of_regions @ [-common, -saturation, 1]
        spread = max(np.mean(departures**2) - 2 * noise, 0) / np.mean(np.diag(cubes) ** 2)
        own = spread * cubes.T @ np.linalg.solve(spread * cubes @ cubes.T + noise * np.eye(len(linked)), departures)
        skews = np.zeros(model.regions)
        skews[linked] = common + own
        return skews, saturation

    def _common(self, of_regions: np.ndarray) -> tuple[float, float]:
        """The likeliest common κ and q. `of_regions` holds each one's own skew by κ, by q and as seen, over its error.

        Those and the sums tell κ from q only roughly in a small graph. The contrasts' sizes then settle it, since no
        link leans by more than 1.
        """
        model, mean, variance = self.model, self.moments.measured.mean, self.moments.variance
        ones = np.ones(model.regions)
        by_skew, by_saturation = self.of_skews(ones), self.saturated[:2]
        of_links = np.column_stack([by_skew.sum(axis=0), by_saturation.sum(axis=0), mean[SUM]])
        rows = np.vstack([of_regions, (of_links / np.sqrt(variance[SUM])[:, None])[self.straight]])
        covariance = np.linalg.inv(rows[:, :2].T @ rows[:, :2] + np.diag(_PRIOR_SPREADS**-2))
        rough, error = covariance @ rows[:, :2].T @ rows[:, 2], np.sqrt(covariance[0, 0])

        skews = np.r_[0, rough[0] + error * np.linspace(-8, 8, 65)]
        saturations = np.minimum(rough[1] + (skews - rough[0]) * covariance[0, 1] / covariance[0, 0], 0)
        off = np.array([skews, saturations]).T - rough
        near = np.outer(skews, by_skew[0] - by_skew[1]) + np.outer(saturations, by_saturation[0] - by_saturation[1])
        slopes = np.outer(skews, np.diag(self.slopes(ones)))
        expected = near + slopes * (_LEANS[:, None, None] * model.strength - model.tilt)
        errors = np.sqrt(variance[CONTRAST] + (_LEAN_ERROR * slopes * model.strength) ** 2)
        by_link = special.logsumexp(stats.norm.logpdf(mean[CONTRAST], expected, errors), axis=0)
        prior = -np.sum(off @ np.linalg.inv(covariance) * off, axis=1) / 2
        prior -= _AGAINST_ANY * (skews != 0) + _AGAINST_NEGATIVE * (skews < 0)
        best = np.argmax(prior + by_link @ self.straight)
        return skews[best], saturations[best]
