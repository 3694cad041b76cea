"""Each scan's own link strengths: one step of Fisher scoring from the cohort's generators.

The step is the same linear map for every scan, so a short scan is noisier but no nearer to the cohort's mean. It lets
the scan's gains, noise and factors differ from the cohort's too, so that those do not pass for changed links.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from neurocause.connectivity.braingan_cohort.derivatives import Derivatives
from neurocause.connectivity.braingan_cohort.generators import FACTORS, Generators
from neurocause.connectivity.braingan_cohort.spectra import BandedScan

# How far people may differ, as standard deviations: in log gain, phase, log noise and loading, and in strength.
_REGIONAL_SPREADS = np.array([4.0, 1.0, 10.0, 0.15])
_STRENGTH_SPREAD = 1.0


@dataclass(frozen=True)
class Strengths:
    """Of scans, near the cohort's `model`. `counts` are the (bands,) draws of a usual scan."""

    model: Generators
    counts: np.ndarray

    def of(self, scan: BandedScan) -> np.ndarray:
        """(links,), with NaN where the scan lacks a region."""
        model = self.model
        strengths = model.strength + np.einsum("blp,bp->l", self._step, self.scores(scan) / scan.counts[:, None])
        return np.where(scan.present[model.first] & scan.present[model.second], strengths, np.nan)

    def scores(self, scan: BandedScan) -> np.ndarray:
        """(bands, parameters): the slopes of the scan's log likelihood, in the order of `Derivatives`."""
        precisions = self.model.precisions_among(scan.present)
        expected = self._expected if scan.present.all() else self._expected_under(precisions)
        bands = zip(self._derivatives, precisions, scan.coefficients, strict=True)
        seen = np.array([each.slopes_of_draws(precision @ own.T) for each, precision, own in bands])
        return seen - scan.counts[:, None] * expected

    @cached_property
    def _derivatives(self) -> list[Derivatives]:
        return [Derivatives.of(self.model, band) for band in range(len(self.counts))]

    @cached_property
    def _expected(self) -> np.ndarray:
        return self._expected_under(self.model.precisions)

    def _expected_under(self, precisions: np.ndarray) -> np.ndarray:
        return np.array([each.slopes(precision) for each, precision in zip(self._derivatives, precisions, strict=True)])

    @cached_property
    def _step(self) -> np.ndarray:
        """(bands, links, parameters): from the scores of one draw to the change in the strengths."""
        model, links = self.model, self.model.links
        # A link keeps its lean as it grows.
        along = np.hstack([np.eye(links), np.diag(np.clip(model.tilt / model.strength, -1, 1))])
        rows = np.minimum(np.arange(model.regional.shape[1]), FACTORS)
        prior = np.diag(_REGIONAL_SPREADS[rows].repeat(model.regions) ** -2)
        information, maps = np.eye(links) / _STRENGTH_SPREAD**2, []
        for count, derivatives, precision in zip(self.counts, self._derivatives, model.precisions, strict=True):
            curvature = count * derivatives.information(precision)
            of_links = along @ curvature[: 2 * links]
            across = of_links[:, 2 * links :]
            follow = linalg.solve(curvature[2 * links :, 2 * links :] + prior, across.T, assume_a="pos")
            information += of_links[:, : 2 * links] @ along.T - across @ follow
            maps.append(count * np.hstack([along, -follow.T]))
        return np.linalg.inv(information) @ np.array(maps)
