"""Direction from nonlinearity: if b is a bent function of a, a's square or cube goes with b, but not the reverse."""

import numpy as np

from neurocause.connectivity.braingan_cohort.fitting import Belief
from neurocause.connectivity.braingan_cohort.generators import Generators
from neurocause.connectivity.braingan_cohort.moments import BACKWARD, FORWARD, FOURTH, THIRD, Moments

_LEAST_Z = 4.0
_LEAST_CUMULANT = 0.12  # saturation of the BOLD signal alone makes smaller ones
_LEAN_ERROR = 0.25


def bends(moments: Moments) -> np.ndarray:
    """(links,): 1 where the second region is a bent function of the first, −1 for the reverse, and else 0.

    Inputs that are not normal make such cumulants too, but in proportion to their own.
    """
    size, variance = np.abs(moments.measured.mean), moments.variance
    votes = np.zeros(size.shape[1])
    for order in (THIRD, FOURTH):
        forward, backward, first, second = size[order : order + 4]
        margin = _LEAST_Z * np.sqrt(variance[order + FORWARD] + variance[order + BACKWARD])
        votes += forward > np.maximum(first / 2 + second / 4, 1.5 * backward).clip(_LEAST_CUMULANT) + margin
        votes -= backward > np.maximum(second / 2 + first / 4, 1.5 * forward).clip(_LEAST_CUMULANT) + margin
    return np.sign(votes)


def bend_evidence(moments: Moments, model: Generators) -> tuple[Belief, np.ndarray]:
    """Of the tilts; and (parts, links), how far each part pulls its shift, by its share in the clearest cumulant."""
    towards, mean, links = bends(moments), moments.measured.mean, np.arange(model.links)
    belief = Belief.independent(np.abs(towards) / (_LEAN_ERROR * model.strength) ** 2, towards * model.strength)
    rows = np.where(towards > 0, FORWARD, BACKWARD) + np.array([[THIRD], [FOURTH]])
    row = rows[(mean**2 / moments.variance)[rows, links].argmax(axis=0), links]
    return belief, belief.shift * moments.measured.influences[:, row, links] / np.where(towards, mean[row, links], 1)
