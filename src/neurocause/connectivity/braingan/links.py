"""Which pairs of regions are linked, and which links bend. Matrices are (scans, source, target)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from neurocause.connectivity.braingan.generators import Generators

# Sizes on the scale of a correlation. A pair with no link still shows a trace, through shared inputs and
# noise in the regions between them; without that allowance a long scan would link everything.
TRACE = 0.055
LINK_SIZE, LINK_SPREAD = 0.33, 0.1
BEND_TRACE, BEND_SPREAD = 0.06, 0.17
BENT_LINEAR_SPREAD = 0.15
# Prior counts of pairs: unlinked, positive, negative, bent.
PRIOR_COUNTS = (1.0, 0.5, 0.1, 0.05)


def log_normal(value: Tensor, mean: Tensor | float, variance: Tensor) -> Tensor:
    return -((value - mean).square() / variance + variance.log()) / 2


@dataclass(frozen=True)
class Gains:
    """What opening each gate would give its generator, with the other gates as they are."""

    linear_share: Tensor  # of the variance that is left without this link
    bend_evidence: Tensor  # log Bayes factor
    bend_size: Tensor  # root mean square


def measure_gains(generators: Generators, length: Tensor, alone: bool = False) -> Gains:
    """`length` is each pair's effective number of time points. With `alone`, all other gates are shut."""
    units, weights = generators.units, generators.weights.detach()
    gates = torch.zeros_like(weights) if alone else generators.gates
    effects, count = gates * weights, units.shape[1]
    residuals = generators.series - units @ effects.flatten(1, 2)
    error = residuals.square().mean(dim=1)[:, None]
    best = (units.mT @ residuals / count).view_as(weights) + effects
    doubt = (gates * (1 - gates) * weights.square()).sum(dim=2)
    without = error + doubt.sum(dim=1, keepdim=True) - doubt + (2 * effects * best - effects.square()).sum(dim=2)
    linear_share = (best[:, :, 0].square() / without).clamp(max=0.999)

    # A spike that hits two regions at once looks like a bend; a sandwich variance discounts it.
    inflation = (units.square().mT @ residuals.square() / count).view_as(weights) / error[:, None]
    noise = inflation[:, :, 1:].clamp(min=1) / (length**0.7 * count**0.3)[:, :, None]
    bend = best[:, :, 1:] / (without * (1 - linear_share)).sqrt()[:, :, None]
    evidence = log_normal(bend, 0, noise + BEND_SPREAD**2) - log_normal(bend, 0, noise + BEND_TRACE**2)
    if not bend.shape[2]:  # linear generators rule every bend out
        evidence = torch.full_like(best, -50)
    return Gains(linear_share, evidence.sum(dim=2), best[:, :, 1:].square().sum(dim=2).sqrt())


def conditional_association(generators: Generators) -> Tensor:
    """Each pair's partial correlation given its linked neighbours, whether or not its own gates are open.

    Two generators' residuals correlate by ρ if their link is left out and by −ρ if it is fitted; adding
    both weights back gives ρ either way (Liu 2013).
    """
    residuals = generators.residuals()
    spread = residuals.std(dim=1, correction=0).clamp(min=1e-4)
    residuals = residuals / spread[:, None]
    fitted = generators.effects[:, :, 0] * spread[:, :, None] / spread[:, None]
    return (residuals.mT @ residuals / residuals.shape[1] + fitted + fitted.mT).clamp(-1, 1) * generators.others


def link_probabilities(association: Tensor, length: Tensor, bend_evidence: Tensor) -> tuple[Tensor, Tensor]:
    """For each pair, the probability that it is linked, and that it is linked by a bend.

    A mixture of unlinked, positive, negative and bent pairs, whose shares are fitted to the scan by EM.
    So the threshold follows the scan: strict where little is linked, lenient where much is.
    """
    noise = 1 / length
    likelihood = (
        torch.stack(
            [
                log_normal(association, 0, noise + TRACE**2),
                log_normal(association, LINK_SIZE, noise + LINK_SPREAD**2),
                log_normal(association, -LINK_SIZE, noise + LINK_SPREAD**2),
                log_normal(association, 0, noise + BENT_LINEAR_SPREAD**2) + bend_evidence,
            ],
            dim=1,
        )
        .softmax(dim=1)
        .clamp(min=1e-12)
    )
    others = 1 - torch.eye(association.shape[-1], device=association.device)
    prior = association.new_tensor(PRIOR_COUNTS)[:, None, None]
    counts = association.new_tensor([7.0, 1, 1, 1])[:, None, None]
    for _ in range(30):
        joint = likelihood * counts
        posterior = joint / joint.sum(dim=1, keepdim=True) * others
        counts = posterior.sum(dim=(2, 3), keepdim=True) / 2 + prior
    return posterior[:, 1:].sum(dim=1), posterior[:, 3]
