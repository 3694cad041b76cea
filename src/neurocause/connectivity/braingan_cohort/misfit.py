"""How far the likelihood overstates what the covariance says, since no model of a real brain is exact.

An error of the model repeats in every half of a cohort, so resampling cannot show it. Pairs that are not linked can:
the scores for linking them are chance if the model is right. Those that share a neighbour are the most like real links.
"""

import numpy as np

from neurocause.connectivity.braingan_cohort.fitting import STRENGTH_SPREAD, Quadratic
from neurocause.connectivity.braingan_cohort.generators import Generators
from neurocause.connectivity.braingan_cohort.spectra import Spectra

_CONTROLS = 150  # pairs, at most
_PLAINLY_WRONG = 3.0


def misfit(model: Generators, spectra: Spectra) -> float:
    """A factor on the variances: 1 if the model is right, and more as far as it is not."""
    return max(1.0, _overall(model, spectra), _of_controls(model, spectra))


def distrust(misfit: float) -> float:
    """A further factor on all that rests on a model which is plainly wrong.

    Its errors then have long tails. Arrows that allow only for their mean size do not repeat between sites.
    """
    return max(1.0, misfit / _PLAINLY_WRONG)


def _overall(model: Generators, spectra: Spectra) -> float:
    """The deviance per degree of freedom."""
    whitened = model.precisions @ (spectra.matrices - model.spectra)
    deviance = spectra.counts @ np.einsum("bij,bji->b", whitened, whitened).real
    freedom = spectra.matrices.size - model.regional.size - 2 * model.links
    return float(deviance) / max(freedom, spectra.matrices.size / 2)


def _of_controls(model: Generators, spectra: Spectra) -> float:
    """The mean χ² of their strengths and tilts, beyond what the model's own parameters could explain."""
    first, second = np.nonzero(np.triu(model.share_a_neighbour & ~model.linked, 1))
    if not len(first):
        return 1.0
    some = slice(None, None, -(-len(first) // _CONTROLS))
    local = Quadratic.at(model.adding(first[some], second[some], np.zeros(len(first[some]))), spectra)
    is_own = np.tile(np.arange(local.model.links) < model.links, 2)
    own, across = local.information[is_own][:, is_own], local.information[is_own][:, ~is_own]
    follow = np.linalg.solve(own + np.eye(len(own)) / STRENGTH_SPREAD**2, across)
    scores = local.score[~is_own] - local.score[is_own] @ follow
    return float(np.mean(scores**2 / (np.diag(local.information)[~is_own] - np.sum(across * follow, axis=0))))
