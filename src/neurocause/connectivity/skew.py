"""Partial correlation, oriented by skewness (Hyvärinen and Smith 2013).

x → y if r(x, y) · (E[g(x) y] − E[x g(y)]) > 0, with g(u) = log cosh(max(u, 0)).
This assumes that the regions' own inputs are positively skewed.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import stats

from neurocause.connectivity.base import Connectivity, Network, correlation, frames
from neurocause.connectivity.significance import effective_length, partial_scores
from neurocause.settings import Share


@dataclass(eq=False, repr=False)
class Skew(Connectivity):
    """Partial correlation, which each pair shares between its two arrows by their confidence.

    Parameters
    ----------
    alpha : float
        A link's p-value is below this, uncorrected.
    floor : float
        The least partial correlation of a link, as long scans make trifles significant.
    """

    directed: ClassVar[bool] = True
    alpha: Share = 0.05
    floor: Share = 0.15

    def _estimate(self, series: np.ndarray) -> Network:
        series = frames(series)
        positive = np.maximum(series, 0)
        contrast = np.logaddexp(positive, -positive) - np.log(2)  # log cosh
        moments = contrast.T @ series / len(series)
        lean = np.sign(correlation(series)) * (moments - moments.T)
        error = np.sqrt(2 * contrast.var() / effective_length(series))
        confidence = stats.norm.cdf(lean / error)

        association, z = partial_scores(series)
        links = (2 * stats.norm.sf(np.abs(z)) < self.alpha) & (np.abs(association) > self.floor)
        return Network(association * confidence, links & (lean > 0), confidence)
