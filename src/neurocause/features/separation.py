"""Whether columns set a class apart more cleanly than a measurement of a disease can.

The best biomarkers overlap between classes in the way that their spread implies. A column that was computed from the
diagnosis, or the diagnosis from it, does not: it leaves a wide gap, or a sharp edge.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

MIN_CLASS = 10
MAX_ERROR = 0.01
_WIDE_GAP = 6.0  # deviations; the best blood and imaging markers reach about 3
_CHANCE = 0.02


class Separation(NamedTuple):
    """Of two sides by a score: the balanced `error` at the best threshold, the `distance` between the sides' means in
    deviations, and for a nearly flawless score the error that is `expected` from its spread."""

    error: float = 0.5
    distance: float = 0
    expected: float = 0.5
    people: float = 0

    @classmethod
    def of(cls, score: np.ndarray, inside: np.ndarray, weights: np.ndarray) -> "Separation":
        """All are (rows,). `inside` masks one of the sides."""
        sides = np.where([inside, ~inside], weights, 0)
        sizes = sides.sum(axis=1)
        if sizes.min() < MIN_CLASS:
            return cls()
        means = sides @ score / sizes
        variance = ((sides * (score - means[:, None]) ** 2).sum(axis=1) / sizes).mean()
        place = np.unique(score, return_inverse=True)[1]
        lead = np.abs(np.bincount(place, sides[0] / sizes[0] - sides[1] / sizes[1]).cumsum()).max()
        distance = abs(means[0] - means[1]) / max(variance, 1e-30) ** 0.5
        if (1 - lead) / 2 > MAX_ERROR:
            return cls((1 - lead) / 2, distance)
        # Skew widens the far tails, which cause no error. So the spread towards the other side is judged as well.
        low, high = (score[side] for side in ((inside, ~inside) if means[0] < means[1] else (~inside, inside)))
        (low_centre, low_edge), (high_centre, high_edge) = np.quantile(low, [0.5, 0.9]), np.quantile(high, [0.5, 0.1])
        spreads = (low_edge - low_centre + high_centre - high_edge) / stats.norm.ppf(0.9)
        reach = max(distance / 2, (high_centre - low_centre) / max(spreads, 1e-30))
        return cls((1 - lead) / 2, distance, stats.norm.sf(reach), 4 / (1 / sizes).sum())

    @property
    def has_wide_gap(self) -> bool:
        return self.error <= MAX_ERROR and self.distance >= _WIDE_GAP

    def has_sharp_edge(self, columns: int = 1) -> bool:
        """Far fewer people lie on the wrong side than their spread implies. Each of the columns can be tuned to
        put one or two of them right."""
        mistakes = self.error * self.people + 1.5 * columns
        return self.error <= MAX_ERROR and stats.poisson.cdf(mistakes, self.expected * self.people) < _CHANCE


def two_sides(labels: np.ndarray) -> list[np.ndarray]:
    """Each class against the rest. Two classes are one such split."""
    classes = np.unique(labels)
    return [labels == label for label in (classes[1:] if len(classes) <= 2 else classes)]


def is_commonest(codes: np.ndarray) -> np.ndarray:
    """Which cells hold the commonest value, such as the 0 of those who take no drug."""
    return codes == np.bincount(codes).argmax()
